"""Bringing old copies of a source into its history."""

import json
import os
import subprocess

import pytest

from civicflow.cli import main
from civicflow.storage.history import records
from tests.pdfs import NOTICE_HEADER, listing, notices

STUDY = """name = "study"
[sources.source]
kind = "json"
url = "{url}"
rows = "fires"
key = "id"
"""
SOURCE = 'kind = "json"\nrows = "fires"\nkey = "id"'


def fires(**acres):
    return {"fires": [{"id": name, "acres": size} for name, size in acres.items()]}


def stored(when):
    return dict(records("study", "source", when).to_numpy().tolist())


@pytest.fixture
def import_(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(STUDY.format(url=server.url))
    return lambda *arguments: main(["import", "study.toml", "source", *arguments])


@pytest.fixture
def commit(tmp_path):
    def git(*arguments, **environment):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *arguments], cwd=tmp_path, env=os.environ | environment, check=True)

    def commit(day, name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        git("add", "-A", "*.json")
        git("commit", "-qm", day, GIT_AUTHOR_DATE=f"{day}T12:00:00")

    git("init", "-q")
    return commit


def test_every_version_in_git_is_stored_under_its_own_date_and_marked(
    db, import_, commit, server, tmp_path, capsys
):
    commit("2021-06-01", "old.json", fires(a=1, b=2))
    (tmp_path / "old.json").unlink()
    commit("2021-06-02", "fires.json", fires(a=1, b=2))
    commit("2021-06-03", "fires.json", "<h1>Service unavailable</h1>")
    commit("2021-06-04", "fires.json", fires(a=5, c=3))
    assert import_("fires.json", "--git") == 0
    said = capsys.readouterr().out
    assert "Imported 3 versions" in said
    assert "Cannot read fires.json at commit" in said
    assert [stored(f"2021-06-0{day}") for day in (1, 3, 4)] == [{"a": 1, "b": 2}] * 2 + [{"a": 5, "c": 3}]
    assert server.log == []

    main(["trace", "study", "source", "a"])
    assert "Changed in the import of fires.json at commit" in capsys.readouterr().out
    assert import_("fires.json", "--git") == 0
    assert "Imported before, and so left out: 3 versions" in capsys.readouterr().out


def test_an_old_copy_goes_before_what_was_collected_and_leaves_that_as_it_was(
    db, import_, gather, server, tmp_path
):
    for state in fires(a=5, c=3), fires(a=6, c=3):
        server.pages["/"] = state
        gather(server.url, SOURCE)
    (tmp_path / "2020.csv").write_text("id,acres\na,1\nb,2\nc,3\n")
    assert import_("2020.csv", "--as-of", "2020-01-31") == 0
    assert stored("2020-01-31") == {"a": 1, "b": 2, "c": 3}
    assert [stored(run) for run in (1, 2, None)] == [{"a": 5, "c": 3}, {"a": 6, "c": 3}, {"a": 6, "c": 3}]
    assert gather(server.url, SOURCE).load.changes == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv"], "either --as-of WHEN"),
        (["a.csv", "--as-of", "2999-01-01"], "in the future"),
        (["a.csv", "--as-of", "12"], "is no day"),
        (["none.csv", "--as-of", "2020-01-01"], "Cannot read none.csv"),
        (["a.csv", "--as-of", "2020-01-01"], "Nothing was imported"),
        (["a.csv", "--git"], "Git cannot read"),
    ],
)
def test_a_wrong_import_is_refused_with_its_cause(import_, tmp_path, capsys, arguments, message):
    (tmp_path / "a.csv").write_text("name,size\nx,1\n")
    assert import_(*arguments) == 2
    assert message in capsys.readouterr().err


def test_a_row_of_an_imported_pdf_cites_its_page(import_, tmp_path, capsys):
    study = (
        f'name = "study"\nsources.source = {{ kind = "file", path = "a.pdf", key = "{NOTICE_HEADER[0]}" }}'
    )
    (tmp_path / "study.toml").write_text(study)
    (tmp_path / "a.pdf").write_bytes(listing(notices(45)))
    assert import_("a.pdf", "--as-of", "2021-06-01") == 0
    main(["trace", "study", "source", "N-1040"])
    assert "a.pdf, page 2" in capsys.readouterr().out
