import re
from pathlib import Path

import pytest

from civicflow.errors import InputError
from civicflow.options import Options
from civicflow.scrapers import fields, options
from civicflow.studies.parse import parse_study

HTML = 'kind = "html"\nurl = "https://example.org/"\ntable = "table"\n'
DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "sources.md").read_text() + (DOCS / "scrapers.md").read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (HTML + "rat = 2", "rat: unknown key. Did you mean 'rate'"),
        (HTML + "rate = 0", "rate: should be greater than 0"),
        (HTML + "rate = nan", "rate: should be"),
        (HTML + 'next = "a["', "next: 'a[' is not a CSS selector"),
        (HTML + 'fields.a = "td >"', "is not a CSS selector"),
        (HTML + 'fields.a = { css = "td", typ = "number" }', "Did you mean 'type'"),
        (HTML + 'fields.a = { pattern = "(" }', "not a regular expression"),
        (HTML + 'next = "a"\npage = "p"', "only one of: page, next"),
        (HTML + "each.ward = [1]", "each.ward is not used"),
        (HTML + 'each.ward = { source = "a", colum = "b" }', "Did you mean 'column'"),
        (HTML + 'headers.User-Agent = "Mozilla"', "says who it is"),
        (HTML + 'headers.X = "a\\nb"', "one line"),
        (HTML + 'headers.X = { evn = "A" }', "Did you mean 'env'"),
        (HTML + 'detail.fields.a = "p"', "either link or url"),
        (HTML + "browser = true\nform = {}", "browser.steps"),
        ('kind = "html"\nurl = "https://example.org/{ward}"\ntable = "t"', "each.ward"),
        ('kind = "html"\nurl = "example.org"\ntable = "t"', "starts with http"),
        ('kind = "html"\nurl = "https://example.org"', "rows and fields"),
        ('kind = "file"', "either path or url"),
        ('kind = "socrata"\nurl = "https://example.org/browse"', "data set's id"),
    ],
)
def test_a_mistake_in_a_source_gets_its_key_and_a_remedy(source, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_study(f'name = "s"\n[sources.a]\n{source}', "s.toml", {})


def test_the_manual_names_every_key():
    models = [
        m
        for module in (options, fields)
        for m in vars(module).values()
        if isinstance(m, type) and issubclass(m, Options) and m.__module__ == module.__name__
    ]
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert {key for key in keys if not re.search(rf"[`. ]{key}(`| =)", MANUAL)} == set()


def test_the_manuals_examples_are_valid_studies():
    examples = re.findall(r"```toml\n(\[sources.*?)```", MANUAL, re.S)
    assert len(parse_study('name = "s"\n' + "\n".join(examples), "manual", {}).sources) >= 6
