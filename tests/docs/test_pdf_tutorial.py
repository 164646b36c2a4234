import pandas as pd
import requests

from civicflow.cli import main
from civicflow.practice.portal import Portal
from tests.docs.manual import ROOT, commands, examples

TUTORIAL = [ROOT / "docs" / "tutorials" / "pdfs.md"]


def test_the_tutorial_leads_from_an_index_of_pdfs_to_one_table(prefect_server, tmp_path, monkeypatch, capsys):
    """As written, but in this process and on a free port."""
    monkeypatch.chdir(tmp_path)
    _, tables, new, first_run, second_run, trace = commands(
        "".join(e.text for e in examples("sh", pages=TUTORIAL))
    )
    wrong_total, mismatch = (example.text.strip() for example in examples("text", pages=TUTORIAL))
    [addition], study = examples("toml", pages=TUTORIAL), tmp_path / "notices.toml"

    with Portal() as portal:

        def output_of(command):
            assert main([word.replace("8765", str(portal.port)) for word in command]) == 0
            return "".join(capsys.readouterr())

        february = requests.get(f"{portal.url}/notices/2025-02.pdf", timeout=10).content
        (tmp_path / "2025-02.pdf").write_bytes(february)
        assert wrong_total in output_of(tables)
        output_of(new)
        assert mismatch in output_of(first_run)
        study.write_text(study.read_text(encoding="utf-8") + addition.text, encoding="utf-8")
        output_of(second_run)
        assert [entry.status for entry in portal.log[-3:]] == [304] * 3
        assert "2025-02.pdf, page 2" in output_of(trace)

    found = pd.read_csv(tmp_path / "civicflow-out" / "notices" / "tables" / "notices.csv", dtype=str)
    printed = [[name, *map(str, row.values())] for name, rows in portal.notices.rows.items() for row in rows]
    assert (found.to_numpy().tolist(), len(found)) == (printed, 78)
    assert (tmp_path / "proof" / "2025-02.pdf").read_bytes() == february
