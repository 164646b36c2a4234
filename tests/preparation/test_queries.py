import sqlite3

import pandas as pd
import pytest

import civicflow
from civicflow.cli import main
from civicflow.errors import InputError
from civicflow.studies.parse import parse_study
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_table
from tests.steps import prepare

JOBS = pd.DataFrame({"town": ["a", "a", "b", "b"], "year": [2020, 2021] * 2, "jobs": [10, 15, 8, 0]})
STUDY = """
name = "towns"
parameters = { least = 1 }
[sources.Jobs]
kind = "file"
path = "jobs.csv"
key = "town"
[sources.people]
kind = "file"
path = "people.csv"
[tables.rates]
sql = "select town, 2 * jobs as twice from jobs where jobs >= ${least}"
steps = [{ do = "join", table = "people", on = "town", match = "similar" }]
"""


def test_lags_and_ranks_are_those_of_sqlite():
    sql = """select town, year, jobs - lag(jobs) over (partition by town order by year) as change,
        rank() over (partition by year order by jobs desc) as place from jobs order by 1, 2"""
    JOBS.to_sql("jobs", db := sqlite3.connect(":memory:"))
    ours = prepare({"sql": sql}, {"jobs": JOBS}).table
    pd.testing.assert_frame_equal(ours.astype({"change": float}), pd.read_sql(sql, db), check_dtype=False)
    db.close()


def test_a_pivot_finds_its_own_columns_and_steps_may_follow():
    options = {
        "sql": "with kept as (from jobs) pivot kept on year using sum(jobs) order by town",
        "steps": [{"do": "filter", "column": "2021", "min": 1}],
    }
    assert prepare(options, {"jobs": JOBS}).table.to_dict("records") == [
        {"town": "a", "2020": 10, "2021": 15}
    ]


def test_a_column_of_numbers_left_as_text_is_not_ranked_as_text():
    rows = read_table(b"town,jobs\na,9\nb,10\nc,11\nd,12\ne,about 5\n", "jobs.csv", ReadOptions(), needed=[])
    rows = rows.assign(jobs=["9", "10", "11", "12", "about 5"])[["town", "jobs"]]
    rows.attrs = {"doubts": {"jobs": "Declare its type."}}
    for sql in (
        "select town from t order by jobs desc",
        "select max(jobs) from t",
        "select sum(jobs) from t",
    ):
        with pytest.raises(InputError, match="Declare its type"):
            prepare({"sql": sql}, {"t": rows})
    mended = prepare({"sql": "select max(try_cast(jobs as int)) as jobs from t"}, {"t": rows})
    assert mended.table["jobs"].tolist() == [12]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('sql = "from jobz"', "'jobz' is not a table that it can read. Did you mean 'Jobs'"),
        ('sql = "drop table jobs"', "tables.t.sql: Write one SELECT"),
        ('sql = "create table x as pivot jobs on year"', "Write one SELECT"),
        ('sql = "from t"', "it needs itself"),
        ('sql = "from jobs"\nsource = "Jobs"', "either source"),
    ],
)
def test_a_wrong_query_is_refused_when_the_study_is_read(table, message):
    with pytest.raises(InputError, match=message):
        parse_study(f"{STUDY}[tables.t]\n{table}", "study.toml", {})


def test_a_study_is_queried_with_its_history_and_decisions_on_names_last(prefect_server, tmp_path, capsys):
    (study := tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "people.csv").write_text("town,people\nSaint Paul city,300\nJohnston,20\nAmes,60\n")
    (tmp_path / "jobs.csv").write_text("town,jobs\nSt. Paul,5\nJohnson,7\nAmes,1\n")
    civicflow.run(study, out=tmp_path / "out")
    assert civicflow.query(study, "from rates")["people"].fillna(0).tolist() == [300, 0, 60]

    sheet = tmp_path / "sheet.csv"
    assert main(["matches", "review", str(study), "--to", str(sheet)]) == 0
    rows = pd.read_csv(sheet)
    assert rows[["original", "guess"]].iloc[0].tolist() == ["people: Johnson", "Johnston"]
    rows.assign(match=["Jonston", "none"]).to_csv(sheet, index=False)
    assert main(["matches", "correct", str(study), str(sheet)]) == 2
    assert "no 'Jonston' there. Did you mean 'Johnston'" in capsys.readouterr().err
    rows.assign(match=["johnston", "none"]).to_csv(sheet, index=False)
    assert main(["matches", "correct", str(study), str(sheet)]) == 0
    (tmp_path / "jobs.csv").write_text("town,jobs\nSt. Paul,5\nJohnson,9\nAmes,1\n")
    civicflow.run(study, out=tmp_path / "out")
    assert civicflow.query(study, "from rates")["people"].fillna(0).tolist() == [0, 20, 60]

    capsys.readouterr()
    sql = "select jobs, valid_to is null as now from jobs_history where town = 'Johnson' order by valid_from"
    assert main(["query", "towns", sql]) == 0
    assert capsys.readouterr().out == "jobs,now\n7,false\n9,true\n"
    assert main(["query", "towns", "from job"]) == 2
