import pytest
import sqlalchemy as sa

from civicflow.cli import main
from civicflow.errors import CivicflowError
from civicflow.practice.trouble import Trouble
from civicflow.storage.database import metadata, open_database
from tests.scrapers.scripted import DETAILS, PLACES


@pytest.fixture
def study(tmp_path, portal):
    path = tmp_path / "any.toml"
    path.write_text(f"""name = "study"
    [sources.source]
    kind = "html"
    url = "{portal.url}/places"
    rate = inf
    expect = {{ min_rows = 40, total = "#total" }}
    {DETAILS}
    [sources.owners]
    kind = "json"
    url = "{portal.url}/api/places/{{id}}"
    rate = inf
    each.id = {{ source = "source", column = "id" }}
    fields.owner = "owner"
    [sources.people]
    kind = "python"
    function = "civicflow.scrapers.sites.declarations:crawl"
    url = "{portal.url}"
    rate = inf
    """)
    return str(path)


def test_check_shows_sample_rows_from_a_few_requests_and_stores_nothing(study, portal, capsys):
    assert main(["check", study]) == 0
    shown = capsys.readouterr().out
    assert all(f"{name}: ok" in shown for name in ("source", "owners", "people"))
    assert portal.places.rows[0]["owner"] in shown
    assert len(portal.log) < 20
    with open_database().connect() as connection:
        assert not any(
            connection.scalar(sa.select(sa.func.count()).select_from(table))
            for table in metadata.tables.values()
            if table.name != "hosts"
        )


def test_check_says_what_no_longer_matches(study, portal, capsys):
    portal.trouble = Trouble("redesign", where="^/places/")
    assert main(["check", study]) == 1
    shown = capsys.readouterr()
    assert "source: FAILED" in shown.out
    assert "/places/00001: nothing matches the field 'owner' (#owner)" in shown.err
    assert "people: ok" in shown.out


def test_a_drift_is_accepted_and_the_archive_exported_from_the_command_line(
    gather, study, portal, tmp_path, capsys
):
    gather(portal.url + "/places", PLACES)
    del portal.places.rows[9:]
    with pytest.raises(CivicflowError):
        gather(portal.url + "/places", PLACES)
    assert main(["accept", "study", "sorce", "--reason", "real"]) == 2
    assert main(["accept", study, "source", "--reason", " "]) == 2
    assert main(["accept", study, "source", "--reason", "real"]) == 0
    assert "Accepted run 2: 9 rows were found" in capsys.readouterr().out
    assert main(["archive", "study", "--to", str(tmp_path / "a.zip")]) == 2
    assert main(["archive", "study", "--to", str(tmp_path / "a.warc")]) == 0
    assert (tmp_path / "a.warc").read_bytes().startswith(b"WARC/1.1")
