"""Each analysis through each interface (Python call, command, flow), on a small and a large table."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import civicflow
from benchmarks import generated_tables
from benchmarks.targets import at_most
from benchmarks.timing import best, python
from civicflow.flows.prefect_server import server_process

SMALL, LARGE, SEED = 50, 30_000, 2027
OPTIONS = {
    "cluster": {},
    "relate": {},
    "classify": {"text": "item", "label": "kind"},
    "leads": {},
    "compare": {"by": "item"},
}


def generated(rows):
    random = np.random.default_rng(SEED)
    table = generated_tables.named(generated_tables.log_normal(random, rows, 12).round(2))
    table = table.mask(random.random(table.shape) < 0.01)
    words = ["".join(letters) for letters in random.choice([*"abdeiklmnorstu"], (400, 6))]
    first, second = random.integers(12, size=rows), random.integers(12, 12 + min(388, rows // 8), size=rows)
    kinds = pd.Series([f"kind {word % 4}" for word in first]).mask(random.random(rows) < 0.3)
    return table.assign(
        item=[f"{words[a]} {words[b]}" for a, b in zip(first, second, strict=True)], kind=kinds
    )


def compare(kind, table, times):
    options = OPTIONS[kind]
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    keys = "".join(f'{name} = "{value}"\n' for name, value in options.items())
    source = 'sources.rows = { kind = "file", path = "rows.csv" }'
    name = f"{kind}-{len(table)}"
    Path("study.toml").write_text(
        f'name = "{name}"\n{source}\n[analyses.it]\nkind = "{kind}"\nsource = "rows"\n{keys}'
    )
    verb = best(python("-m", "civicflow", kind, "rows.csv", *flags), times)
    call = best(lambda: getattr(civicflow, kind)(table, **options), times)
    flow = best(python("-m", "civicflow", "run", "study.toml", "--refresh", "it"), 1)
    print(
        f"{'':7}{kind}, {len(table):,} rows: call {call:.2f} s, command {verb:.2f} s, flow {flow:.2f} s",
        flush=True,
    )
    return verb


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["CIVICFLOW_HOME"] = str(Path(folder, "home"))
        with server_process("bench:mark") as (_, port):
            os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port()}/api"
            os.environ["PREFECT_API_AUTH_STRING"] = "bench:mark"
            imports = best(python("-c", "import pandas, sklearn"), 5)
            for rows in (SMALL, LARGE):
                (table := generated(rows)).to_csv("rows.csv", index=False)
                for kind in OPTIONS:
                    verb = compare(kind, table, 3 if rows == SMALL else 1)
                    if rows == SMALL:
                        what = f"{kind} on {rows} rows / importing pandas and sklearn"
                        at_most(what, verb / imports, 4, f"{verb:.2f} s, {imports:.2f} s")


if __name__ == "__main__":
    main()
