"""Each Python example runs, among the tables and files that its page supposes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import civicflow
from tests.docs.manual import ROOT, examples
from tests.scrapers.scripted import Scripted


def generated_table():
    dice, rows = np.random.default_rng(0), 120
    side = np.arange(rows) % 2
    numbers = {
        name: (dice.normal(50 + 30 * side, 5)).round(1) for name in ("income", "area", "score", "amount")
    }
    numbers["amount"][7] = 412_000
    return pd.DataFrame(
        {
            "id": range(1, rows + 1),
            "year": 2023,
            "place": [f"place {n % 20}" for n in range(rows)],
            "zip": "60601",
            "cases": dice.poisson(30, rows),
            "population": [5000 + 100 * (n % 20) for n in range(rows)],
            "gender": np.where(side, "female", "male"),
            "department": "parks",
            "account_name": [
                f"{('wages', 'paper')[n % 2]} {'abcdefghijklmnopqrst'[n % 20] * 3}" for n in range(rows)
            ],
            "expense_type": [None if n > 100 else ("salaries", "supplies")[n % 2] for n in range(rows)],
            **numbers,
        }
    )


@pytest.mark.parametrize("example", examples("python"), ids=str)
def test_every_python_example_runs(example, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = generated_table()
    table.to_csv("visits.csv", index=False)
    table.to_excel("towns.xlsx", sheet_name="2024", index=False, engine="xlsxwriter")
    study = examples("toml", pages=[ROOT / "docs" / "study-file.md"])[0].text
    Path("inspections.toml").write_text(study + '[sources.places]\nkind = "file"\npath = "visits.csv"\n')
    if "civicflow.run(" in example.text or "civicflow.records(" in example.text:
        request.getfixturevalue("prefect_server")
        # Any other study would fetch from its real site.
        assert example.text.count("civicflow.run(") == example.text.count('civicflow.run("inspections.toml"')
        if "civicflow.run(" not in example.text:
            civicflow.run("inspections.toml", parameters={"year": 2023})

    if "from prefect" in example.text:
        request.getfixturevalue("own_prefect")

    names = {"civicflow": civicflow} | {name: table.copy() for name in ("df", "frame", "table", "payments")}
    exec(compile(example.text.replace("2026-03-02", "2999-03-02"), str(example), "exec"), names)

    if per_head := names.get("per_head"):
        areas = pd.DataFrame({"zip": ["60601"], "population": [2000]})
        assert per_head(table, areas, 1000)["per_head"][7] == 206_000
    if "crawl" in names:
        Path("incomes.py").write_text(example.text)
        monkeypatch.syspath_prepend(tmp_path)
        with Scripted() as site:
            site.pages = {
                "/": '<a class="zip" href="/60601">Loop</a>',
                "/60601": "<table><th>Income<td>$5</table>",
            }
            source = {"kind": "python", "function": "incomes:crawl", "options": {"label": "Income"}}
            rows, _ = request.getfixturevalue("scrape")("/", at=site, **source)
        assert rows.to_dict("records") == [{"zip": "60601", "median_income": "$5"}]
