"""Any step reads any other, types are settled once, and only what is pure is cached."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import civicflow as api
from civicflow.practice.web import Response
from tests.translation.server import KEY, ModelServer

QUICK = 'methods = ["kmeans"], tsne = "none"'
GROUPS = f"""
name = "towns"
parameters.least = 0
sources.towns = {{ kind = "file", path = "towns.csv", key = "id" }}
tables.big = {{ source = "towns", steps = [{{ do = "filter", column = "x", min = "${{least}}" }}] }}
analyses.groups = {{ kind = "cluster", source = "big", id = "id", k = 2, {QUICK} }}
"""


def towns(path, moved=0):
    """Two far groups of 20. The first `moved` rows stand in the other one."""
    sides = [1 if n < moved else n // 20 for n in range(40)]
    rows = [f"t{n},{side * 50 + n % 5},{side * 50 + n % 7}" for n, side in enumerate(sides)]
    path.write_text("\n".join(["id,x,y", *rows]))


@pytest.fixture
def run(prefect_server, tmp_path):
    def run(text=None, folder=tmp_path, **options):
        if text:
            (folder / "study.toml").write_text(text, encoding="utf-8")
        return api.run(folder / "study.toml", out=tmp_path / "out", **options)

    return run


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def table(tmp_path, name):
    return pd.read_csv(tmp_path / f"out/tables/{name}.csv")


def test_a_study_crawls_from_a_cleaned_list_translates_a_filtered_table_and_groups_an_analysis(
    run, portal, model, tmp_path
):
    towns(tmp_path / "towns.csv")
    portal.routes[r"/town/(\w+)"] = lambda _, id: Response(
        json.dumps([{"id": id, "motto": f"Уриа {id}"}]).encode(), content_type="application/json"
    )
    (tmp_path / "own.py").write_text(
        "import plotly.express as px\n"
        "def sizes(rows, two):\n"
        "    figure = px.bar(rows, x='cluster', y='rows', title='Rows in each <group>')\n"
        "    return rows.head(1), [f'{len(two)} mottoes, such as {two.en[0]}.'], figure\n"
    )
    outcome = run(
        GROUPS
        + f"""
tables.three = {{ source = "towns", steps = [{{ do = "filter", column = "id", matches = "^t[123]$" }}] }}
tables.two = {{ source = "mottoes", steps = [{{ do = "filter", column = "id", excludes = "t3" }}] }}
tables.sizes = {{ source = "groups", steps = [{{ do = "group", by = "cluster" }}] }}
tables.joined = {{ source = "en", steps = [{{ do = "join", table = "groups", on = "id" }}] }}
translations.en = {{ source = "two", column = "motto", to = "en" }}
analyses.own = {{ kind = "python", source = "sizes", function = "own.py:sizes", tables = "two" }}
[sources.mottoes]
kind = "json"
url = "{portal.url}/town/{{id}}"
rate = 200
each.id = {{ source = "three", column = "id" }}
"""
    )
    assert sorted(portal.paths("/town/")) == ["/town/t1", "/town/t2", "/town/t3"]
    assert table(tmp_path, "joined")["en"].tolist() == ["EN Уриа t1", "EN Уриа t2"]
    assert table(tmp_path, "joined")["cluster"].nunique() == 1
    assert table(tmp_path, "sizes")["rows"].tolist() == [20, 20]
    assert outcome.findings["own"][0] == "2 mottoes, such as EN Уриа t1."
    assert outcome.results["analyses"]["own"]["charts"][0]["data"][0]["y"] == [20, 20]
    assert len(table(tmp_path, "own")) == 1
    assert "Rows in each &lt;group&gt;" in outcome.report.read_text(encoding="utf-8")


def test_a_cycle_is_refused_by_name(run, tmp_path):
    towns(tmp_path / "towns.csv")
    with pytest.raises(
        api.InputError, match=r"needs itself \((big -> groups -> big|groups -> big -> groups)\)"
    ):
        run(GROUPS.replace('source = "towns"', 'source = "groups"'))


def test_a_code_that_is_declared_as_text_makes_no_groups(run, tmp_path):
    dice = np.random.default_rng(0)
    rows = pd.DataFrame({"x": dice.normal(size=300), "y": dice.normal(size=300)}).round(3)
    rows.assign(beat=dice.choice([111, 112, 2531, 2532], 300)).to_csv(tmp_path / "stops.csv", index=False)
    found = run(f"""name = "stops"
sources.stops = {{ kind = "file", path = "stops.csv", types = {{ beat = "text" }} }}
analyses.groups = {{ kind = "cluster", source = "stops", {QUICK} }}""").results["analyses"]["groups"]
    assert (found["verdict"], found["columns"]) == ("none", ["x", "y"])


def test_scraped_numbers_are_read_with_the_sources_options_and_stored_as_written(run, portal, tmp_path):
    cells = [("2.530", "1,5", "7"), ("1.200", "2,25", "8"), ("980", "0,5", "9"), ("3.000", "4", "TBA")]
    page = "".join(f"<tr><td>r{n}<td>{'<td>'.join(row)}" for n, row in enumerate(cells))
    portal.routes["/prices"] = lambda _: Response(f"<table><tr><th>id<th>a<th>b<th>c{page}</table>".encode())
    run(f"""name = "prices"
sources.prices = {{ kind = "html", url = "{portal.url}/prices", table = "table", rate = 200, decimal = "," }}
tables.known = {{ source = "prices", steps = [{{ do = "filter", column = "c", excludes = "TBA" }}] }}
tables.sums = {{ source = "known", steps = [{{ do = "group", by = "id", sum = ["a", "b", "c"] }}] }}
analyses.groups = {{ kind = "cluster", source = "prices", columns = "a,b", k = 2, {QUICK} }}""")
    assert table(tmp_path, "sums").iloc[0][["sum_a", "sum_b", "sum_c"]].tolist() == [2530, 1.5, 7]
    assert api.records("prices", "prices")["a"].tolist() == ["2.530", "1.200", "980", "3.000"]


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 99), st.sampled_from([".", ","]), st.sampled_from(["withheld", "-999"]), st.booleans())
def test_the_command_the_python_call_and_the_study_agree(civicflow, run, tmp_path, seed, mark, gap, is_text):
    dice = np.random.default_rng(seed)
    numbers = {name: dice.normal(40 * dice.integers(0, 2, 40), 6).round(2) for name in "xy"}
    rows = pd.DataFrame({"id": [f"r{n}" for n in range(40)], **numbers, "size": dice.integers(100, 900, 40)})
    rows = rows.astype("str").replace(r"\.", mark, regex=True)
    rows.loc[dice.choice(40, 3), "x"] = gap
    rows.to_csv(tmp_path / "rows.csv", sep=";", index=False)
    kind = "text" if is_text else "integer"

    options = [
        "--methods",
        "kmeans",
        "--tsne",
        "none",
        "--decimal",
        mark,
        f"--gaps={gap}",
        "--types.size",
        kind,
    ]
    assert civicflow("cluster", "rows.csv", *options, "--out", "verb").status == 0
    by_command = json.loads((tmp_path / "verb/results.json").read_text())["analyses"]["cluster"]
    by_call = api.cluster(rows, methods="kmeans", tsne="none", decimal=mark, gaps=gap, types={"size": kind})
    reading = f'decimal = "{mark}", gaps = "{gap}", types = {{ size = "{kind}" }}'
    by_study = run(f"""name = "agree-{seed}-{ord(mark)}-{gap}-{kind}"
sources.rows = {{ kind = "file", path = "rows.csv", {reading} }}
analyses.cluster = {{ kind = "cluster", source = "rows", {QUICK} }}""").results["analyses"]["cluster"]
    assert by_command == by_study
    assert by_command.items() >= json.loads(json.dumps(by_call.figures())).items()
    assert by_command["columns"] == ["x", "y", "size"][: 3 - is_text]


def test_a_run_is_compared_only_with_its_own_study_origins_and_parameters(run, tmp_path):
    def changes(text=None, **options):
        return run(text, **options).results["analyses"]["groups"]["changes"]

    towns(tmp_path / "towns.csv")
    assert changes(GROUPS) is None
    towns(tmp_path / "towns.csv", moved=3)
    assert len(changes()["moved"]) == 3
    towns(tmp_path / "trial.csv", moved=15)
    assert changes(inputs={"towns": tmp_path / "trial.csv"}) is None
    assert changes(parameters={"least": 2}) is None
    assert [changes()[what] for what in ("moved", "added", "removed")] == [[], 0, 0]
    assert changes(GROUPS.replace('name = "towns"', 'name = "copy"')) is None


def test_a_name_belongs_to_one_file_which_may_move(run, tmp_path):
    study = 'name = "payments"\nsources.{0} = {{ kind = "file", path = "{0}.csv", key = "id" }}'
    for folder, source in (("city", "towns"), ("county", "towns"), ("state", "other")):
        (tmp_path / folder).mkdir()
        towns(tmp_path / folder / f"{source}.csv")
        (tmp_path / folder / "study.toml").write_text(study.format(source))
    run(folder=tmp_path / "city")
    with pytest.raises(api.InputError, match=r"(?s)belongs to another study, .*city.*another name"):
        run(folder=tmp_path / "county")
    shutil.move(tmp_path / "city", tmp_path / "archive")
    with pytest.raises(api.InputError, match="belongs to another study"):
        run(folder=tmp_path / "state")
    assert run(folder=tmp_path / "archive").results["sources"]["towns"]["added"] == 0
    assert run(folder=tmp_path / "county", moved=True).results["sources"]["towns"]["added"] == 0


def test_a_correction_imported_before_a_retry_is_used(civicflow, model, tmp_path):
    (tmp_path / "people.csv").write_text("id,title\n1,Эмч\n", encoding="utf-8")
    text = """name = "posts"
sources.people = { kind = "file", path = "people.csv" }
translations.en = { source = "people", column = "title", to = "en" }
tables.few = { source = "people", steps = [{ do = "select", columns = "english" }] }"""
    (tmp_path / "study.toml").write_text(text)
    assert civicflow("run", "study.toml", "--out", "out").status == 1
    assert civicflow("translations", "review", "study.toml", "--to", "sheet.csv").status == 0
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(sheet.read_text("utf-8").replace("EN Эмч", "Physician", 1), "utf-8")
    assert civicflow("translations", "correct", "study.toml", sheet).status == 0
    (tmp_path / "study.toml").write_text(text.replace("english", "en"))
    assert civicflow("retry").status == 0
    assert table(tmp_path, "few")["en"].tolist() == ["Physician"]


def test_what_a_preparation_did_reaches_the_findings_that_rest_on_it(run, tmp_path):
    towns(tmp_path / "towns.csv")
    (tmp_path / "towns.csv").write_text((tmp_path / "towns.csv").read_text() + "\nt40,3,\nt41,4,")
    outcome = run(GROUPS.replace("}] }", '}, { do = "fill", columns = "y", method = "median" }] }'))
    assert any("2 missing values of y were filled" in sentence for sentence in outcome.findings["groups"])
