"""The portal in place of a language model, through the real client."""

import pandas as pd
import pytest
import requests

from civicflow.errors import CivicflowError
from civicflow.practice.portal import Portal
from civicflow.storage.database import open_database
from civicflow.tables.pdf.plain_text import page_texts
from civicflow.translation.answers import ModelRun
from civicflow.translation.extraction.extractor import Extractor
from civicflow.translation.extraction.options import Extraction
from civicflow.translation.options import Translation
from civicflow.translation.translator import Translator
from tests.translation.server import ModelServer

TITLE = "Жишээ эмнэлэг 3"


@pytest.fixture
def standing_in(monkeypatch):
    with Portal(people=0) as portal:
        for name, value in portal.model_settings.items():
            monkeypatch.setenv(name, value)
        yield portal


def translated(*texts):
    options = Translation.checked({"source": "places", "column": "name", "to": "en"})
    return Translator(
        ModelRun(open_database(), "study", "en"), options, pd.DataFrame({"name": texts})
    ).complete()


def test_its_answers_are_marked_and_never_pass_for_a_real_models(standing_in, monkeypatch):
    result = translated(TITLE)
    assert result.table.iloc[0].tolist() == ["Example clinic 3", "practice stand-in"]
    assert "no language model" in result.notes[0] and "model-labelled" not in result.notes[0]
    monkeypatch.delenv("CIVICFLOW_MODEL")
    with pytest.raises(CivicflowError, match="answers only as the model practice-stand-in"):
        translated(TITLE)
    with ModelServer() as real:
        monkeypatch.setenv("OPENAI_BASE_URL", real.url)
        assert translated(TITLE).table.iloc[0].tolist() == [f"EN {TITLE}", "model"]


def test_it_refuses_text_that_is_not_the_portals(standing_in):
    with pytest.raises(CivicflowError, match="knows only the portal's own text"):
        translated("Conseil municipal")


def test_the_gifts_in_its_pdfs_are_extracted_and_each_planted_slip_is_withheld(standing_in):
    gifts = standing_in.filings.gifts
    texts = [
        "\f".join(page_texts(requests.get(f"{standing_in.url}/filings/{name}").content)[0]) for name in gifts
    ]
    fields = {"donor": "Who", "gift": "What", "amount": {"about": "Dollars", "type": "number"}}
    fields["received"] = {"about": "When", "type": "date"}
    options = Extraction.checked({"source": "filings", "column": "text", "many": True, "fields": fields})
    run = ModelRun(open_database(), "study", "gifts")
    table = Extractor(run, options, pd.DataFrame({"text": texts})).complete().table
    planted = pd.DataFrame([gift for listed in gifts.values() for gift in listed])
    told = ["donor", "gift", "received"]
    assert table[told].values.tolist() == planted[told].values.tolist()
    kept = table["amount"].notna()
    assert table["amount"][kept].tolist() == planted["amount"][kept].tolist()
    assert 0 < (~kept).sum() < len(table) / 4
    assert set(table["donor_page"]) == {1, 2}
    assert table["amount"].max() == planted["amount"].max()  # The demo's lead is not among the slips.
