import json
import re
import tomllib

import pytest
from jsonschema import Draft7Validator

from civicflow.studies.load import built_in_studies
from civicflow.studies.model import Study
from civicflow.studies.parse import parse_study
from civicflow.studies.schema import schema_text
from tests.docs.manual import examples

SCHEMA = json.loads(schema_text())
FILE = 'kind = "file"\npath = "rows.csv"\n'
PAGE = 'kind = "html"\nurl = "https://example.org"\ntable = "table"\n'


def whole_study(fragment):
    """The fragment, with the least that makes it a study."""
    given = tomllib.loads(fragment)
    first = next(iter(given))
    if first not in Study.model_fields:
        fragment = (
            '[tables.it]\nsource = "rows"\n' if first == "steps" else f"[sources.it]\n{PAGE}"
        ) + fragment
    for name, table in given.get("tables", {}).items():
        fragment += "" if {"source", "sql"} & {*table} else f'\n[tables.{name}]\nsource = "rows"\n'
    given = tomllib.loads(fragment)
    known = {*given.get("sources", ()), *given.get("tables", ())}
    joined = {
        step.get("table") for table in given.get("tables", {}).values() for step in table.get("steps", [])
    }
    read = re.findall(r'(?:\b(?:source|tables) = \[?"|sql = ".*\bfrom )(\w+)', fragment)
    named = {*read, *filter(None, joined)} - known
    stand_ins = "".join(f"\n[sources.{name}]\n{FILE}" for name in named or ([] if known else ["rows"]))
    return ("" if "name" in given else 'name = "example"\n') + fragment + stand_ins


def mistakes(text):
    document = json.loads(json.dumps(tomllib.loads(text), default=str))
    return [f"{error.json_path}: {error.message}" for error in Draft7Validator(SCHEMA).iter_errors(document)]


@pytest.mark.parametrize("example", examples("toml"), ids=str)
def test_every_example_suits_both_the_model_and_the_schema(example):
    for fragment in example.text.split("# or\n"):
        parse_study(whole_study(fragment), str(example), {})
        assert not mistakes(whole_study(fragment))


@pytest.mark.parametrize("study", built_in_studies())
def test_every_built_in_study_suits_the_schema(study):
    assert not mistakes(built_in_studies()[study].read_text(encoding="utf-8"))


def test_the_schema_is_valid():
    Draft7Validator.check_schema(SCHEMA)


CLUSTER = '[analyses.groups]\nkind = "cluster"\nsource = "rows"\n'


@pytest.mark.parametrize(
    "fragment",
    [
        'key = "id"\ngaps = -999\npause = [0.5, 2]',
        'rate = "${rate}"\n[parameters]\nrate = 2',
        'fields = { a = "td", b = { css = "td", type = "date" } }',
        'json = { q = "{day.from}" }\neach.day = { from = 2024-01-01, to = 2024-02-01 }',
        CLUSTER + 'components = "80%"\ncutoffs = "25,50"\nmethods = "kmeans,ward"',
    ],
)
def test_the_schema_takes_the_short_forms_that_the_model_takes(fragment):
    parse_study(whole_study(fragment), "study.toml", {})
    assert not mistakes(whole_study(fragment))


@pytest.mark.parametrize(
    "fragment", ['kee = "id"', 'rate = "fast"', "rate = 0", 'types = { a = "int" }', CLUSTER + "k = 1"]
)
def test_the_schema_marks_mistakes(fragment):
    assert mistakes(whole_study(fragment))
