import shutil
import sys

import pytest

from civicflow.errors import InputError
from civicflow.studies import stored
from civicflow.studies.load import built_in_studies, load_study

DESIGNED = """
name = "inspections"
schedule = { cron = "0 6 * * 1", timezone = "America/Chicago" }

[sources.places]
kind = "html"
url = "https://example.org/places"
key = ["id"]
rate = 1.0
browser = false
rows = "table#list tbody tr"
next = "a[rel=next]"
expect = { min_rows = 500 }

[sources.places.fields]
id = "td:nth-child(1)"
title = "td:nth-child(2)"
score = { css = "td.score", type = "number" }

[sources.places.detail]
link = "td a"
fields = { owner = "#owner" }

[translations.title_en]
source = "places"
column = "title"
from = "mn"
to = "en"
categories = ["health", "education", "justice"]

[analyses.groups]
kind = "cluster"
source = "places"
id = "id"
columns = ["score"]
"""
WITH_CODE = """
name = "coded"
parameters = { year = 2018 }
sources.rows = { kind = "file", path = "rows ${year}.csv" }
[tables.tidy]
source = "rows"
steps = [{ do = "python", function = "FUNCTION" }, { do = "filter", column = "year", equals = "${year}" }]
"""


def write(folder, text, **files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.py").write_text(content)
    (folder / "rows 2018.csv").write_text("year\n2018\n")
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def coded(folder, function="clean.py:tidy", factor=2):
    return write(
        folder,
        WITH_CODE.replace("FUNCTION", function),
        clean="import factors\ndef tidy(x): return x * factors.FACTOR\n",
        factors=f"FACTOR = {factor}\n",
    )


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_steps_come_after_what_they_need(tmp_path):
    study = load_study(write(tmp_path, DESIGNED)).study
    assert study.in_order() == ["places", "title_en", "groups"]
    assert study.following(["title_en"]) == ["title_en", "groups"]


@pytest.mark.parametrize("name", built_in_studies())
def test_a_built_in_study_is_found_by_its_name(name):
    assert load_study(name).study.name == name


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("rate =", "rat =", "sources.places.rat: unknown key. Did you mean 'rate'?"),
        ("min_rows", "min_row", "sources.places.expect.min_row: unknown key. Did you mean 'min_rows'?"),
        ('css = "td', 'cs = "td', "sources.places.fields.score.cs: unknown key. Did you mean 'css'?"),
        ("[analyses.", "[analysis.", "analysis: unknown key. Did you mean 'analyses'?"),
        ('"html"', '"htm"', "sources.places.kind: 'htm' is not known. Did you mean 'html'?"),
        ('kind = "cluster"', "", "analyses.groups.kind: this key is required."),
        ('url = "https://example.org/places"', "", "sources.places.url: this key is required."),
        ("rate = 1.0", "rate = -1", "sources.places.rate: should be greater than 0, not -1."),
        (
            '"places"\nid',
            '"place"\nid',
            "analyses.groups.source: 'place' is not a table that it can read. Did",
        ),
        ("analyses.groups", "analyses.Places", "analyses.Places: sources.places has the same name."),
        ("analyses.groups", 'analyses."../up"', "analyses.../up: a name has up to 60 letters"),
        (
            "America/Chicago",
            "America/Chigago",
            "schedule.timezone: 'America/Chigago' is no time zone. Did you",
        ),
        ("0 6 * * 1", "Mondays", "schedule.cron: "),
        ('"inspections"', "inspections", "(at line 2, column 8)"),
        ('/places"', '/${yaer}"', "sources.places.url: ${yaer} is not under [parameters]."),
    ],
)
def test_a_mistake_gets_file_key_and_remedy(tmp_path, right, wrong, message):
    path = write(tmp_path, DESIGNED.replace(right, wrong))
    with pytest.raises(InputError) as caught:
        load_study(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_tables_that_need_each_other_are_refused(tmp_path):
    circle = '[tables]\na = { source = "b", steps = [] }\nb = { source = "a", steps = [] }'
    with pytest.raises(InputError, match=r"needs itself \(a -> b -> a\)"):
        load_study(write(tmp_path, DESIGNED + circle))


def test_a_study_saved_by_notepad_is_read(tmp_path):
    (tmp_path / "study.toml").write_text(DESIGNED, encoding="utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "study.toml").study.name == "inspections"


def test_a_parameter_keeps_its_type_alone_and_is_text_within_text(tmp_path):
    path = coded(tmp_path)
    shutil.copy(tmp_path / "rows 2018.csv", tmp_path / "rows 2019.csv")
    study = load_study(path, parameters={"year": "2019"}).study
    assert study.sources["rows"].path == "rows 2019.csv"
    assert study.tables["tidy"].steps[1].equals == [2019]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"yaer": 1}}, "no parameter 'yaer'. Did you mean 'year'"),
        ({"parameters": {"year": "last"}}, "should be like 2018, not 'last'"),
        (
            {"parameters": {"year": 2017}},
            "sources.rows.path: there is no file .*Did you mean 'rows 2018.csv'",
        ),
        ({"inputs": {"row": "x.csv"}}, "no source 'row'. Did you mean 'rows'"),
        ({"inputs": {"rows": "absent.csv"}}, "--input rows: there is no file absent.csv"),
    ],
)
def test_a_wrong_call_is_refused(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        load_study(coded(tmp_path), **arguments)


def test_a_file_that_an_input_replaces_need_not_exist(tmp_path):
    snapshot = load_study(coded(tmp_path), {"rows": tmp_path / "rows 2018.csv"}, {"year": 2017})
    assert snapshot.inputs["rows"].content == b"year\n2018\n"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("clean.py", "write it as file.py:function or module:function"),
        ("claen.py:tidy", "there is no file .*Did you mean 'clean.py'"),
        ("clean.py:tiddy", "clean.py has no function 'tiddy'. Did you mean 'tidy'"),
        ("nowhere:tidy", "No module named 'nowhere'"),
        ("broken.py:tidy", "broken.py, line 2: "),
    ],
)
def test_a_function_that_cannot_be_called_is_found_before_the_run(tmp_path, function, message):
    (tmp_path / "broken.py").write_text("import os\ndef tidy(:\n")
    with pytest.raises(InputError, match=rf"tables.tidy.steps\[1\].function: .*{message}"):
        load_study(coded(tmp_path, function))


@pytest.mark.parametrize("function", ["clean.py:tidy", "clean:tidy"])
def test_an_edit_to_a_module_that_a_function_imports_is_a_new_version(tmp_path, function):
    first = load_study(coded(tmp_path, function, factor=2))
    second = load_study(coded(tmp_path, function, factor=3))
    assert first.versions("tidy") != second.versions("tidy")
    assert (first.function(function)(1), second.function(function)(1)) == (2, 3)


def test_a_snapshot_runs_where_the_studys_folder_is_not(tmp_path, db):
    snapshot = load_study(coded(tmp_path / "desk", factor=7), {"rows": tmp_path / "desk/rows 2018.csv"})
    with db.begin() as connection:
        digest = stored.save(connection, snapshot)
        shutil.rmtree(tmp_path / "desk")
        restored = stored.restore(connection, digest)
    assert restored == snapshot
    assert restored.function("clean.py:tidy")(1) == 7
