"""What old runs leave behind, and what they do not."""

import stat
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from civicflow.storage import archive, blobs, runs
from civicflow.storage.database import open_database
from civicflow.storage.trace import trace

STUDY = """
name = "study"
keep.runs = 1
sources.points = {{ kind = "json", url = "{url}", rows = "rows", key = "id", rate = inf }}
watches.large = {{ source = "points", where = "x > 100", show = ["id"] }}
analyses.groups = {{ kind = "cluster", source = "points", id = "id", k = 2, methods = ["kmeans"] }}
"""


def count(table):
    with open_database().connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def with_reports():
    return sorted(run.id for run in runs.find(open_database()) if run.outputs)


@pytest.fixture
def run(civicflow, server, tmp_path):
    """Runs a study whose site has a new time stamp in each reply. `last` is the x of its last record."""
    (tmp_path / "study.toml").write_text(STUDY.format(url=server.url))

    def run(last=21):
        rows = [{"id": f"p{n}", "x": n % 2 * 20 + n % 5, "y": n % 2 * 20 + n % 3} for n in range(30)]
        server.pages["/"] = {"at": str(datetime.now()), "rows": [*rows, {"id": "last", "x": last, "y": 20}]}
        called = civicflow("run", "study.toml", "--out", "out")
        assert called.status == 0, called.err
        return called

    return run


def test_an_unchanged_study_stops_growing_and_each_change_keeps_its_report_until_it_is_old(
    run, civicflow, home, tmp_path
):
    db, sizes = open_database(), []
    for _ in range(4):
        called = run()
        sizes.append([*map(count, [blobs.blobs, archive.pages, runs.cached_steps]), *home.glob("*-locks/*")])
    assert sizes[2] == sizes[3]
    assert "(reused)" in called.err
    assert (with_reports(), runs.why_dropped(db, 2)[:24]) == ([1, 3, 4], "This run found no change")

    run(last=22)
    with db.begin() as connection:
        connection.execute(runs.runs.update().values(started=datetime.now(UTC) - timedelta(days=40)))
    assert civicflow("prune").status == 0
    assert with_reports() == [1, 4, 5]
    assert "Dropped 2 reports" in civicflow("prune", "study", "--days", "30").out
    assert with_reports() == [5]
    [record] = trace(db, "study", "points", ["last"])
    assert all(b'"last"' in archive.page(db, version.pages[0]).content for version in record.versions)
    assert civicflow("run", "study.toml", "--out", "out", "--offline").status == 0

    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "out").rglob("[!.]*.*")}
    assert {name for name, mode in modes.items() if mode & 0o077} == {"public.html"}


def test_prune_deletes_what_nothing_refers_to_and_refuses_an_unknown_study(db, gather, server, civicflow):
    server.pages["/"] = [{"id": 1}]
    gather(server.url, 'kind = "json"')
    before = count(blobs.blobs)
    with db.begin() as connection:
        blobs.put(connection, b"left by a run that was killed")
    assert civicflow("prune").status == 0
    assert count(blobs.blobs) == before
    assert civicflow("prune", "nobody").status == 2
