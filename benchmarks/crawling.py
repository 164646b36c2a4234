"""What the crawl benchmarks share: a crawl in a process of its own, and the source that it collects."""

import json
import os
import resource
import subprocess
import sys
import time
from typing import Any

FIELDS = {"id": "td:nth-child(1)", "title": "td:nth-child(2)", "score": "td.score"}


def places(url: str, **more: Any) -> dict[str, Any]:
    """The practice portal's paged list, with a detail page for each row."""
    detail = {"link": "td a", "fields": {"owner": "#owner"}}
    source = {"kind": "html", "url": f"{url}/places", "key": "id", "rows": "table#list tbody tr"}
    return source | {"next": "a[rel=next]", "fields": FIELDS, "detail": detail, "rate": float("inf")} | more


def start(home: str, source: dict[str, Any], name: str = "places") -> subprocess.Popen[str]:
    """A process that says when it has loaded, and crawls once it is sent a line."""
    command = [sys.executable, "-m", "benchmarks.crawling", name, json.dumps(source)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(command, env=os.environ | {"CIVICFLOW_HOME": home}, text=True, **pipes)
    process.stdout.readline()
    return process


def go(process: subprocess.Popen[str]) -> subprocess.Popen[str]:
    print(file=process.stdin, flush=True)
    return process


def outcome(process: subprocess.Popen[str]) -> dict[str, Any]:
    return json.loads(process.communicate()[0])


def _crawl(name: str, source: str) -> None:
    from pydantic import TypeAdapter

    from civicflow.scrapers.collect import collect
    from civicflow.scrapers.job import Job
    from civicflow.scrapers.options import Source
    from civicflow.storage import records
    from civicflow.storage.database import open_database

    db, job = open_database(), Job("bench", name, TypeAdapter(Source).validate_python(json.loads(source)))
    print("ready", flush=True)
    input()
    started, began = time.process_time(), time.perf_counter()
    collected = collect(db, job)
    seconds, megabytes = time.process_time() - started, resource.getrusage(0).ru_maxrss / 1024
    figures = {"seconds": seconds, "clock": time.perf_counter() - began, "megabytes": megabytes}
    rows = records.read(db, collected.load.id).to_dict("records")
    json.dump(figures | {"rows": rows}, sys.stdout, default=str)


if __name__ == "__main__":
    _crawl(*sys.argv[1:])
