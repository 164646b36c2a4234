"""A source keeps a file's odd cells, the report lists them, and only an analysis refuses a column."""

import json

import pandas as pd
import pytest

import civicflow as api
from civicflow.errors import CivicflowError

STUDY = """
name = "notices"
tables.sums = { source = "notices", steps = [{ do = "group", by = "town", sum = "jobs" }] }
tables.paid = { source = "notices", steps = [{ do = "filter", column = "pay", excludes = "ask" }] }
analyses.refused = { kind = "relate", source = "notices", columns = ["pay", "size", "jobs"] }
[sources.notices]
kind = "file"
path = "notices.csv"
key = "id"
types = { jobs = "integer" }
values.jobs."Up to 300" = { value = 300, reason = "The notice's upper limit" }
"""


def test_a_file_with_odd_cells_is_stored_and_one_run_lists_them_all(prefect_server, tmp_path):
    rows = [[n, "Nome", 10, n + 1, n % 7] for n in range(100)]
    rows[1][2], rows[2][2], rows[3][3], rows[5][0], rows[6][1] = "TBA", "Up to 300", "ask", 4, "Nome, AK"
    lines = ["id,town,jobs,pay,size", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "notices.csv").write_text("\n".join(lines) + "\n")
    (tmp_path / "study.toml").write_text(STUDY)
    with pytest.raises(CivicflowError, match="line 5, column 'pay': 'ask' is not a number"):
        api.run(tmp_path / "study.toml", out=tmp_path / "out")

    results = json.loads((tmp_path / "out/results.json").read_text())
    problems = pd.read_csv(tmp_path / "out/tables/notices-problems.csv", keep_default_na=False)
    assert results["sources"]["notices"]["rows"] == 100
    assert problems[["row", "column", "value"]].to_numpy().tolist() == [
        [2, "jobs", "TBA"],
        [4, "pay", "ask"],
        [5, "id", "4"],
        [6, "id", "4"],
        [7, "", "6,Nome, AK,10,7,6"],
    ]
    assert pd.read_csv(tmp_path / "out/tables/sums.csv")["sum_jobs"].sum() == 97 * 10 + 300
    assert list(results["failed"]) == ["refused"]
    assert "In jobs, 1 cell did not fit" in (tmp_path / "out/report.html").read_text()
