"""Opening a database, sharing it, and getting it back."""

import os
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import civicflow
from civicflow.cli import main
from civicflow.errors import CivicflowError, InputError, PassingFault
from civicflow.settings import Settings
from civicflow.storage import blobs, database
from civicflow.storage.batch import Batch
from civicflow.storage.database import (
    FORMAT,
    FORMAT_TABLE,
    MIGRATIONS,
    declared_tables,
    open_database,
    writing,
)
from civicflow.storage.dataset import Dataset
from civicflow.storage.records import load, read
from tests.databases import free_port, postgres_programs


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def opened_afresh(url):
    database._open.cache_clear()
    return open_database(Settings(database_url=url))


def test_the_revisions_make_exactly_the_declared_tables(db):
    with db.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": FORMAT_TABLE})
        differences = compare_metadata(context, declared_tables())
    assert not differences, "Write a revision: python -m civicflow.storage.migrations MESSAGE"
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [str(FORMAT)]


def test_opening_a_current_database_imports_neither_alembic_nor_pandas(db):
    code = "import sys, civicflow.storage.database as d; d.open_database(); print(*sys.modules)"
    modules = set(python(code).communicate()[0].split())
    assert "sqlalchemy" in modules
    assert not {"alembic", "pandas"} & modules


def test_a_database_from_a_newer_version_is_refused(database_url, sql):
    sql(f"UPDATE {FORMAT_TABLE} SET version_num = '{FORMAT + 1}'")
    with pytest.raises(InputError, match=f"has format {FORMAT + 1}, from a newer civicflow"):
        opened_afresh(database_url)
    assert sql(f"SELECT * FROM {FORMAT_TABLE}") == [(str(FORMAT + 1),)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"CREATE TABLE {FORMAT_TABLE} AS SELECT '99' AS version_num", "Upgrade civicflow"),
        ("CREATE TABLE runs (miles REAL)", "another program's tables"),
    ],
)
def test_a_file_that_is_refused_is_left_byte_for_byte(tmp_path, content, message):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(content)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        opened_afresh(f"sqlite:///{path}")
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_gets_a_plain_message(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    with pytest.raises(InputError, match=r"notes\.txt: file is not a database"):
        opened_afresh(f"sqlite:///{tmp_path}/notes.txt")
    with pytest.raises(InputError, match="Cannot make the database"):
        opened_afresh(f"sqlite:///{tmp_path}/notes.txt/below.db")


def test_a_home_that_cannot_be_made_gets_a_plain_message(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Set CIVICFLOW_HOME"):
        open_database(Settings(home=tmp_path / "file" / "home"))


def test_only_its_owner_may_read_a_sqlite_database(tmp_path):
    with opened_afresh(f"sqlite:///{tmp_path}/new/a.db").begin() as connection:
        blobs.put(connection, b"personal")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").iterdir()}
    assert modes == {"a.db": 0o600, "a.db-wal": 0o600, "a.db-shm": 0o600}


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg2", "postgresql+asyncpg"])
def test_any_spelling_of_postgres_means_psycopg_3(postgres, scheme):
    with postgres.database() as url:
        engine = opened_afresh(url.replace("postgresql", scheme))
        engine.dispose()
    assert engine.driver == "psycopg"


@pytest.mark.parametrize(
    "url",
    [
        "secret",
        "mysql://me:secret@host/db",
        "sqlite://",
        "postgresql://me:a@secret@host/db",
        "postgres://me:secret",
    ],
)
def test_an_address_that_cannot_be_used_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="Write sqlite:///FILE or postgresql://") as refusal:
        opened_afresh(url)
    assert "secret" not in str(refusal.value)


def test_a_server_that_cannot_be_used_gets_two_lines_and_no_password(postgres):
    for url, fault, cause in [
        (postgres.url().replace(str(postgres.port), str(free_port())), PassingFault, "Connection refused"),
        (postgres.url().replace(postgres.password, postgres.password + "x"), InputError, "authentication"),
        (postgres.url(f"absent?password={postgres.password}"), InputError, '"absent" does not exist'),
        (postgres.url("postgres?colour=red"), InputError, "colour"),
    ]:
        with pytest.raises(fault, match=cause) as failure:
            opened_afresh(url)
        assert len(str(failure.value).splitlines()) == 2
        assert postgres.password not in str(failure.value)


def test_a_read_only_database_can_be_read_and_says_why_it_cannot_be_written(db, store):
    first = store({"id": [1]})
    setting = "PRAGMA query_only = ON" if db.name == "sqlite" else "SET default_transaction_read_only = on"
    db.dispose()
    sa.event.listen(db, "connect", lambda driver, _: (driver.execute(setting), driver.commit()))
    assert list(read(db, first.id).id) == [1]
    with pytest.raises(CivicflowError, match=r"Cannot use the database .*read-?only"):
        store({"id": [2]})


def test_a_full_disk_loses_nothing_that_was_stored(home):
    db, dataset = open_database(), Dataset("city", "places")
    first = load(db, dataset, Batch.of(pd.DataFrame({"id": [1]}), key=["id"], run=1))
    sa.event.listen(db, "checkout", lambda driver, *_: driver.execute("PRAGMA max_page_count = 100"))
    with pytest.raises(CivicflowError, match="Free some space"):
        load(db, dataset, Batch.of(pd.DataFrame({"id": range(50_000)}), key=["id"], run=2))
    assert civicflow.records("city", "places").equals(read(db, first.id))


def test_a_servers_own_settings_change_no_value(postgres):
    rows = pd.DataFrame({"n": [0.1 + 0.2], "at": pd.to_datetime(["2024-03-04 05:06Z"]).as_unit("us")})
    with postgres.database() as url:
        for setting in "TimeZone = 'Asia/Kolkata'", "DateStyle = 'SQL, DMY'", "extra_float_digits = -3":
            postgres.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET {setting}")
        db = opened_afresh(url)
        stored = read(db, load(db, Dataset("a", "b"), Batch.of(rows, key=None, run=1)).id)
        db.dispose()
    pd.testing.assert_frame_equal(stored, rows, check_exact=True)


def test_damaged_evidence_is_never_handed_out(db):
    with db.begin() as connection:
        page, other = blobs.put(connection, b"the page"), blobs.put(connection, b"another")
        body = connection.scalar(sa.select(blobs.blobs.c.body).where(blobs.blobs.c.digest == other))
        assert blobs.get(connection, page) == b"the page"
        connection.execute(blobs.blobs.update().values(body=body))
        with pytest.raises(CivicflowError, match="damaged"):
            blobs.get(connection, page)


def test_transactions_that_read_and_then_write_take_turns(db, sql):
    sql("CREATE TABLE tally AS SELECT 0 AS n")

    def count(_):
        with writing(db, "tally") as connection:
            seen = connection.exec_driver_sql("SELECT n FROM tally").scalar()
            connection.exec_driver_sql(f"UPDATE tally SET n = {seen + 1}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(80)))
    assert sql("SELECT n FROM tally") == [(80,)]


def test_a_reader_sees_the_old_rows_until_a_load_is_whole(db, store, sql):
    store({"id": [1, 2]})
    seen = []

    @sa.event.listens_for(db, "commit")
    def look(_):
        if threading.current_thread() is threading.main_thread():
            with ThreadPoolExecutor(1) as pool:
                seen.append(pool.submit(sql, "SELECT id FROM city__places ORDER BY id").result())

    store({"id": [2, 3]})
    assert seen[-1] == [(1,), (2,)]


RACER = """
import sys, pandas as pd, alembic.command
from civicflow.storage.database import open_database
from civicflow.storage.batch import Batch
from civicflow.storage.dataset import Dataset
from civicflow.storage.records import load
me = int(sys.argv[1])
print("ready", flush=True)
input()
for turn in range(6):
    rows = pd.DataFrame({"id": range(turn, turn + 50), "by": me, f"column {me}": turn})
    load(open_database(), Dataset("city", "places"), Batch.of(rows, key=["id"], run=10 * me + turn))
"""


def test_processes_may_open_a_new_database_and_load_one_source_at_once(database_url):
    racers = [python(RACER, me) for me in (1, 2, 3)]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 3
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert [(racer.communicate(), racer.returncode)[1] for racer in racers] == [0, 0, 0]

    db = open_database()
    done = pd.read_sql("SELECT * FROM loads ORDER BY id", db)
    assert list((done.added - done.removed).cumsum()) == [50] * 18
    for id, (me, turn) in zip(done.id, (divmod(run, 10) for run in done.run), strict=True):
        expected = pd.DataFrame({"id": range(turn, turn + 50), "by": me, f"column {me}": turn}, dtype="Int64")
        pd.testing.assert_frame_equal(read(db, id), expected)
    assert len(pd.read_sql("SELECT * FROM city__places", db)) == 50
    db.dispose()


VICTIM = """
import os, pandas as pd
from civicflow.storage import blobs, records
from civicflow.storage.database import open_database
from civicflow.storage.batch import Batch
from civicflow.storage.dataset import Dataset
from civicflow.storage.records import load
with open_database().begin() as connection:
    print(blobs.put(connection, b"committed"), flush=True)
records.show_in_view = lambda *_: os.kill(os.getpid(), 9)
rows = pd.DataFrame({"id": range(30_000), "n": "x" * 99})
load(open_database(), Dataset("city", "places"), Batch.of(rows, key=["id"], run=2))
"""


def test_a_process_killed_in_a_load_keeps_what_it_committed_and_nothing_else(db, store, sql):
    store({"id": [1]})
    victim = python(VICTIM)
    digest = victim.communicate()[0].strip()
    assert victim.returncode == -9
    with db.connect() as connection:
        assert blobs.get(connection, digest) == b"committed"
    assert sql("SELECT * FROM city__places") == [(1,)]
    assert (store({"id": [1, 2]}).added, sql("SELECT count(*) FROM versions_1")) == (1, [(2,)])


def documented(heading):
    """The commands under a heading of the manual."""
    manual = (Path(__file__).parents[2] / "docs" / "storage.md").read_text()
    return manual.partition(f"### {heading}\n")[2].partition("```sh\n")[2].partition("```")[0]


def test_the_manuals_backup_restores_the_history_and_takes_new_runs(
    db, store, request, tmp_path, monkeypatch
):
    store({"id": [1, 2], "name": ["Нэр\0", "b"]})
    store({"id": [1], "name": ["c"]})
    programs = [Path(sys.executable).parent, postgres_programs(), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, programs)))
    monkeypatch.setenv("HOME", str(tmp_path))
    with ExitStack() as stack:
        if db.name != "sqlite":
            monkeypatch.setenv("NEW_URL", stack.enter_context(request.getfixturevalue("postgres").database()))
        script = documented("SQLite" if db.name == "sqlite" else "Postgres") + "printenv"
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True, text=True)
        for line in done.stdout.splitlines():
            if line.startswith("CIVICFLOW_"):
                monkeypatch.setenv(*line.split("=", 1))

        restored = open_database()
        stack.callback(restored.dispose)
        assert restored.url != db.url
        assert list(civicflow.records("city", "places", as_of=1).name) == ["Нэр\0", "b"]
        later = load(
            restored, Dataset("city", "places"), Batch.of(pd.DataFrame({"id": [3]}), key=["id"], run=3)
        )
        assert (later.id, later.added, later.removed) == (3, 1, 1)
        assert list(pd.read_sql("SELECT id FROM city__places", restored).id) == [3]


def test_a_backup_is_private_and_replaces_nothing(tmp_path, capsys):
    path = tmp_path / "copy.db"
    assert [main(["backup", str(path)]) for _ in range(2)] == [0, 2]
    assert "replaces nothing" in capsys.readouterr().err
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
