"""Against a real llama.cpp server: `pytest -m llama`. docs/model.md says how to set it up.

A model this small tests the protocol, and says nothing of the quality of translations.
"""

import os
import subprocess
import time
from contextlib import suppress

import pandas as pd
import pytest
import requests

from civicflow.storage.database import open_database
from civicflow.translation.answers import ModelRun
from civicflow.translation.extraction.extractor import Extractor
from civicflow.translation.extraction.options import Extraction
from tests.databases import free_port

pytestmark = pytest.mark.llama

TITLES = ["Nurse", "Judge", "Teacher", "Surgeon", "Prosecutor", "School principal"]
CATEGORIES = ["health", "justice", "education"]


@pytest.fixture
def llama(monkeypatch, settings):
    if "LLAMA_MODEL" not in os.environ:
        pytest.fail("Set LLAMA_MODEL to a .gguf file, and put llama-server on the PATH.")
    port = free_port()
    command = ["llama-server", "-m", os.environ["LLAMA_MODEL"], "--alias", "smol", "-c", "2048", "-np", "1"]
    address = ["--host", "127.0.0.1", "--port", str(port), "--temp", "0", "--threads", "1"]
    with subprocess.Popen(
        [*command, *address], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=10).ok:
                        break
                time.sleep(0.2)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            settings(model="smol", reasoning_tokens=0, requests_at_once=1)
            yield
        finally:
            process.kill()


def test_llama_cpp_keeps_to_the_schema_reports_its_use_and_is_asked_once(llama, run):
    options = {"from": "en", "to": "fr", "categories": CATEGORIES}
    too_long_for_the_context = " ".join(["Өөрийгөө"] * 300)
    column = [*TITLES, too_long_for_the_context]
    first = run(column, **options)
    answered = first.table.dropna()
    assert len(answered) == len(column) - len(first.figures["failed"]) >= len(TITLES) - 1
    assert set(answered["en_category"]) <= {*CATEGORIES, "(none fits)"}
    reasons = {failed["value"]: failed["reason"] for failed in first.figures["failed"]}
    assert "answered 400" in reasons[too_long_for_the_context]
    assert first.figures["models"] == {"smol": len(answered)}
    assert first.figures["output_tokens"] > 0
    assert (first.figures["dollars"], first.figures["unmetered_requests"]) == (None, 0)
    again = run([column[row] for row in answered.index], **options)
    assert again.figures["requests"] == 0
    assert list(again.table["en"]) == list(answered["en"])


def test_llama_cpp_keeps_to_an_extractions_schema_and_only_what_the_text_holds_is_kept(llama):
    texts = ["Acme Ltd gave the mayor a watch worth $1,250.", "A painting worth $300 came from Jane Roe."]
    fields = {"donor": "Who made the gift", "amount": {"about": "Its value in dollars", "type": "number"}}
    options = Extraction.checked({"source": "filings", "column": "text", "fields": fields})
    extractor = Extractor(ModelRun(open_database(), "study", "gifts"), options, pd.DataFrame({"text": texts}))
    result = extractor.complete()
    assert result.figures["models"] == {"smol": 2}
    for row, amount in zip(result.table.to_dict("records"), [1250, 300], strict=True):
        assert pd.isna(row["amount"]) or row["amount"] == amount
        assert (
            pd.isna(row["donor"]) or row["donor"].lower() in row["donor_quote"].lower() in row["text"].lower()
        )
