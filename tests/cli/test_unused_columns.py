"""What a column holds stops an analysis only if the analysis would use that column."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import civicflow as library
from civicflow.errors import InputError

ROWS = 40
LABELS = {"text": "item", "label": "kind"}
CHOOSING = [("cluster", {}), ("relate", {}), ("leads", {})]
NAMING = [*((kind, {"columns": "a,b,c"}) for kind, _ in CHOOSING), ("classify", LABELS)]


def generated(options):
    """Where the options name the columns, a column of amounts is unused too."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)).round(2), columns=[*"abc"])
    table["item"] = [f"{word} {n}" for n in range(ROWS // 2) for word in ("wages", "paper")]
    table["kind"] = ["staff", "goods"] * (ROWS // 2)
    table["due"] = ["01/02/2024", "03/04/2024"] * (ROWS // 2)
    table["paid"] = ["13/02/2024", "02/14/2024"] * (ROWS // 2)
    table["ward"] = [*map(str, range(1, ROWS)), "citywide"]
    return with_fees(table) if options else table


def with_fees(table):
    return table.assign(fee=[*range(1, ROWS), "tbd"])


@pytest.mark.parametrize(("kind", "options"), CHOOSING + NAMING)
def test_a_call_gives_the_same_with_doubtful_columns_as_without(kind, options):
    table, analyse = generated(options), getattr(library, kind)
    expected = analyse(table[["a", "b", "c", "item", "kind"]], **options).table
    pd.testing.assert_frame_equal(analyse(table, **options).table[expected.columns], expected)


@pytest.mark.parametrize(("kind", "options"), CHOOSING + NAMING)
def test_a_verb_passes_over_doubtful_columns(civicflow, kind, options):
    generated(options).to_csv("rows.csv", index=False)
    called = civicflow(kind, "rows.csv", *(f"--{name}={value}" for name, value in options.items()))
    assert called.status == 0, called


def test_a_study_passes_over_doubtful_columns_that_its_source_keeps_as_text(civicflow):
    generated({}).to_csv("rows.csv", index=False)
    Path("study.toml").write_text("""
name = "dues"
sources.rows = { kind = "file", path = "rows.csv", types = { due = "text", paid = "text", ward = "text" } }
analyses.groups = { kind = "cluster", source = "rows" }
analyses.links = { kind = "relate", source = "rows" }
analyses.odd = { kind = "leads", source = "rows" }
analyses.labels = { kind = "classify", source = "rows", text = "item", label = "kind" }
""")
    called = civicflow("run", "study.toml", "--out", "out")
    assert called.status == 0, called
    assert {"groups", "links", "odd", "labels"} <= {path.stem for path in Path("out/tables").iterdir()}


@pytest.mark.parametrize(
    ("kind", "options", "complaint"),
    [
        *((kind, {}, "'fee': 'tbd'") for kind in ("cluster", "relate")),
        ("leads", {"columns": "fee"}, "'fee': 'tbd'"),
        ("cluster", {"columns": "a,ward"}, "'ward': 'citywide'"),
        ("leads", {"columns": "a", "period": "due"}, "day or the month first"),
        ("classify", LABELS | {"time": "due"}, "day or the month first"),
    ],
)
def test_a_doubtful_column_that_would_be_used_is_refused(kind, options, complaint):
    with pytest.raises(InputError, match=complaint):
        getattr(library, kind)(with_fees(generated({})), **options)
