"""Write `desk.tar.xz`: what the first release (commit 8c268d2) stores for the generated desk.

    python -m tests.released.write PYTHON_OF_THAT_RELEASE /srv/desk

The archive holds a dump for SQLite and one for Postgres, and what the release printed about each. Its
reports have one comment in place of the chart library, which would be 95% of the archive.
"""

import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from hashlib import sha256
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.databases import postgres_programs, running_postgres
from tests.released import desk
from tests.scrapers.scripted import Answer, Scripted
from tests.translation.server import ModelServer

ARCHIVE = Path(__file__).with_name("desk.tar.xz")
RELEASE = """
import civicflow.cli, civicflow.report.page
civicflow.report.page.plotly = lambda: "/* The chart library is left out of this generated report. */"
civicflow.cli.command()
"""
QUESTIONS = [
    "changes inspections --until 2",
    "changes inspections --since 1 --until 3",
    "trace inspections places 001",
    "trace inspections places 002",
    "trace inspections places 003",
    "trace inspections payments zip=02134",
]


class SiteOnItsPort(Scripted):
    def server_bind(self):
        self.server_address = ("127.0.0.1", int(desk.SITE.rpartition(":")[2]))
        ThreadingHTTPServer.server_bind(self)


def work_at_the_desk(python, folder, **settings):
    """Make nine runs with the release, and return what it says of them."""
    folder.mkdir()
    desk.write_studies(folder)
    (folder / "trial.csv").write_text("".join(desk.PAYMENTS.splitlines(True)[:2]))
    reports = {}

    def civicflow(command, status=0):
        arguments = [python, "-P", "-c", RELEASE, *command.split()]
        done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    def run(study, options="", status=0):
        civicflow(f"run {study}.toml {options}", status)
        files = [folder / "civicflow-out" / study / name for name in ("report.html", "results.json")]
        reports[len(reports) + 1] = {file.name: sha256(file.read_bytes()).hexdigest() for file in files}

    def correct(verb, study, row):
        with (folder / "sheet.csv").open("w", encoding="utf-8") as file:
            csv.writer(file).writerows(zip(*row.items(), strict=True))
        civicflow(f"{verb} correct {study}.toml sheet.csv")

    with SiteOnItsPort() as site, ModelServer() as model:
        settings |= {"CIVICFLOW_HOME": str(folder / "home"), "OPENAI_BASE_URL": model.url, "TZ": "UTC"}
        environment = os.environ | settings | {"CIVICFLOW_MODEL": "generated"}
        for week in (1, 2, 3):
            site.pages = desk.pages(week)
            run("inspections")
            if week == 1:
                row = {"original": desk.CORRECTED_TITLE, "translation": desk.CORRECTION}
                correct("translations", "inspections", row)
        run("inspections", "--input payments=trial.csv")
        site.pages["/places?page=2"] = Answer("Not here", 404)
        run("inspections", status=1)
        for count, status in [(30, 0), (12, 1)]:
            site.pages["/notices"] = desk.notices(count)
            run("notices", status=status)
        run("ledger")
        correct("labels", "ledger", {"original": "Unheard of", "category": "goods"})
        run("ledger")
        return {"reports": reports, "printed": {question: civicflow(question) for question in QUESTIONS}}


def main(python, folder):
    said, files = {}, {}
    said["sqlite"] = work_at_the_desk(python, folder)
    with closing(sqlite3.connect(folder / "home/civicflow.db")) as connection:
        files["sqlite.sql"] = "\n".join(connection.iterdump())
    shutil.rmtree(folder)
    with running_postgres() as server, server.database() as url:
        said["postgresql"] = work_at_the_desk(python, folder, CIVICFLOW_DATABASE_URL=url)
        dump = [postgres_programs() / "pg_dump", "--no-owner", "--no-privileges", "--inserts", url]
        lines = subprocess.check_output(dump, text=True).splitlines()
        files["postgresql.sql"] = "\n".join(line for line in lines if not line.startswith(("\\", "--")))
    shutil.rmtree(folder)
    files["said.json"] = json.dumps(said, indent=1)
    files["README"] = "Generated records, as civicflow 8c268d2 stored them. See write.py.\n"
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
