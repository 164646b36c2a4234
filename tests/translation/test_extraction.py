"""Fields extracted from text, through the real client."""

import json
import random
import re
from datetime import date

import pandas as pd
import pytest

from civicflow.errors import InputError
from civicflow.storage.database import open_database
from civicflow.translation.answers import ModelRun
from civicflow.translation.extraction.extractor import Extractor
from civicflow.translation.extraction.options import Extraction
from tests.translation.server import cells, error

FIELDS = {"donor": "Who made the gift", "amount": {"about": "Its value in dollars", "type": "number"}}
NOTHING = {"quote": None, "value": None}


def cell(quote, value):
    return {"quote": quote, "value": value}


def gifts_in(text):
    return [
        {"donor": cell(f"{m[1]} gave", m[1]), "amount": cell(f"${m[2]}", int(m[2].replace(",", "")))}
        for m in re.finditer(r"(Donor \w+) gave \$([\d,]+)\.", text)
    ]


@pytest.fixture
def job(server):
    """The model's rows for a text are what `read` gives."""

    def make(texts, read=gifts_in, names=None, **options):
        options = Extraction.checked({"source": "filings", "column": "text", "fields": FIELDS, **options})

        def answer(number, text):
            rows = read(text)
            row = rows[0] if rows else dict.fromkeys(options.fields, NOTHING)
            return {"number": number} | ({"rows": rows} if options.many else {"row": row})

        server.behave = lambda asked: asked.reply([answer(**text) for text in json.loads(asked.user)])
        rows = pd.DataFrame(
            {"name": names or [f"never-sent-{n}.pdf" for n in range(len(texts))], "text": texts}
        )
        return Extractor(ModelRun(open_database(), "study", "gifts"), options, rows)

    return make


def values(column):
    return [None if pd.isna(value) else value for value in column]


def test_each_row_gets_its_fields_with_their_quotations_and_pages(db, server, job):
    texts = ["A cover page.\fDonor A gave $1,500.", None, "No gifts.", "Donor B gave $20."]
    result = job([*texts, texts[0]]).complete()
    assert {name: values(column) for name, column in result.table.iloc[:4, 2:].items()} == {
        "donor": ["Donor A", None, None, "Donor B"],
        "donor_quote": ["Donor A gave", None, None, "Donor B gave"],
        "donor_page": [2, None, None, 1],
        "amount": [1500, None, None, 20],
        "amount_quote": ["$1,500", None, None, "$20"],
        "amount_page": [2, None, None, 1],
        "gifts_origin": ["model", None, "model", "model"],
    }
    assert result.table["amount"].sum() == 3020
    assert sorted(server.sent) == sorted(filter(None, texts))
    assert "never-sent" not in json.dumps(server.log[0].body)
    assert job(texts).complete().figures["requests"] == 0


@pytest.mark.parametrize(
    ("given", "doubt"),
    [
        (cell("gave $9,000", 9000), "the quotation is not in the text"),
        (cell("gave $1,500", 15000), "the quotation does not hold the value"),
        (cell("500", 500), "the quotation does not hold the value"),
        (cell(None, 1500), "no quotation"),
        (cell("$1,500", "a lot"), "the value is not of the field's type"),
        (cell("$1,500", float("nan")), "the value is not of the field's type"),
    ],
)
def test_a_value_that_is_not_borne_out_stays_empty_and_goes_on_the_sheet(job, given, doubt):
    extractor = job(["Donor A gave $1,500."], lambda text: [gifts_in(text)[0] | {"amount": given}])
    result = extractor.complete()
    assert values(result.table.loc[0, ["donor", "amount", "amount_quote"]]) == ["Donor A", None, None]
    assert result.figures["doubts"] == {doubt: 1}
    assert "1 value failed the check" in result.notes[0]
    [line] = extractor.review_rows().to_dict("records")
    assert line["doubts"].startswith(f"amount: {doubt} ({given['value']!r}")


def test_an_answer_about_another_text_of_the_batch_is_not_kept(job):
    texts = ["Donor A gave $10.", "Donor B gave $20."]
    table = job(texts, lambda text: gifts_in(texts[1 - texts.index(text)])).complete().table
    assert table[["donor", "amount"]].isna().all(axis=None)


@pytest.mark.parametrize("many", [False, True])
def test_answers_that_slip_are_asked_again_even_if_their_quotations_fit(server, job, many):
    def fine(text):
        return [{"number": cell(text[6:10], int(text[7:10]))}]

    texts = ["Fined $500, with costs of $50.", "Fined $900, with costs of $500."]
    extractor = job(texts, fine, many=many, fields={"number": {"about": "The fine", "type": "number"}})
    in_order = server.behave

    def slipped(asked):
        content = json.loads(in_order(asked).body["choices"][0]["message"]["content"])
        return asked.reply(content["answers"][::-1])

    server.behave = slipped
    assert values(extractor.complete().table["number"]) == [500, 900]
    assert [len(asked.values) for asked in server.log] == [2, 1, 1]


def test_every_type_comes_out_typed_and_a_judgement_is_named_as_one(server, job):
    fields = {
        "day": {"about": "When", "type": "date"},
        "seats": {"about": "How many", "type": "integer"},
        "kept": {"about": "Whether it was kept", "type": "boolean"},
        "kind": {"about": "What it was", "categories": ['"free" tickets', "cash"]},
    }
    row = {
        "day": cell("4 March 2024", "2024-03-04"),
        "seats": cell("1,200 tickets", "1,200"),
        "kept": cell("I returned", False),
        "kind": cell("tickets", "'free' tickets"),
    }
    result = job(["On 4 March 2024 I returned 1,200 tickets."], lambda _: [row], fields=fields).complete()
    assert result.table.loc[0, list(fields)].tolist() == [date(2024, 3, 4), 1200, False, '"free" tickets']
    assert [str(result.table[name].dtype) for name in ("seats", "kept")] == ["Int64", "boolean"]
    assert any("For kept and kind only the quotation is checked" in note for note in result.notes)
    assert '\\"' not in json.dumps(server.log[0].schema)


def long_list(gifts, on_a_page):
    lines = [
        f"Donor N{n % 7} gave ${100 + n % 5}." + "\n\f"[n % on_a_page == on_a_page - 1] for n in range(gifts)
    ]
    return "".join(lines), [(f"Donor N{n % 7}", 100 + n % 5, 1 + n // on_a_page) for n in range(gifts)]


@pytest.mark.parametrize("on_a_page", [40, 1000])
def test_a_long_list_gives_each_row_once_with_its_page_though_rows_repeat(server, job, on_a_page):
    text, expected = long_list(650, on_a_page)
    result = job([text], many=True).complete()
    assert list(result.table[["donor", "amount", "amount_page"]].itertuples(index=False)) == expected
    assert "text" not in result.table and result.figures["doubtful"] == 0
    assert len(server.sent) >= 3 and sum(map(len, server.sent)) > len(text)


@pytest.mark.parametrize("seed", range(2))
def test_look_alike_rows_with_bare_quotations_count_once_and_keep_their_pages(job, seed):
    dice = random.Random(seed)
    notices = [
        (dice.choice(["Acme", "Binder", "Corvo"]), dice.randint(1, 30), 1 + n // 15) for n in range(450)
    ]
    lines = [
        f"{dice.randint(1, 12)}/{dice.randint(1, 28)}/2015 | {firm} & {firm}, L.P. | Taft | {jobs} | Closure"
        + "\n\f"[n % 15 == 14]
        for n, (firm, jobs, _) in enumerate(notices)
    ]

    def read(text):
        found = re.findall(r"(\w+), L.P. \| Taft \| (\d+)", text)
        return [{"donor": cell(firm, firm), "amount": cell(jobs, int(jobs))} for firm, jobs in found]

    table = job(["".join(lines)], read, many=True).complete().table
    assert list(table[["donor", "amount", "amount_page"]].itertuples(index=False)) == notices


def test_rows_that_the_model_gives_out_of_order_count_once_and_keep_their_pages(job):
    text = "".join(f"Donor N{n} gave ${n % 9}." + "\n\f"[n % 40 == 39] for n in range(500))
    table = job([text], lambda part: gifts_in(part)[::-1], many=True).complete().table
    assert sorted(table[["donor", "amount", "amount_page"]].itertuples(index=False)) == sorted(
        (f"Donor N{n}", n % 9, 1 + n // 40) for n in range(500)
    )


def test_the_month_of_a_date_is_no_amount(job):
    result = job(
        ["Donor A gave $5. Filed 10/30/2015."], lambda t: [gifts_in(t)[0] | {"amount": cell("10", 10)}]
    )
    assert result.complete().figures["doubts"] == {"the quotation does not hold the value": 1}


@pytest.mark.parametrize("complaint", ["length", "context"])
def test_a_passage_that_is_too_long_for_the_model_is_divided_and_not_sent_again(server, job, complaint):
    text, expected = long_list(400, 40)
    extractor = job([text], many=True)
    answer = server.behave

    def behave(asked):
        if len(asked.user) < 2000:
            return answer(asked)
        too_long = error(400, "The request exceeds the available context size.")
        return too_long if complaint == "context" else asked.reply("{", finish_reason="length")

    server.behave = behave
    table = extractor.complete().table
    assert list(table[["donor", "amount", "amount_page"]].itertuples(index=False)) == expected
    again = job([text], many=True).complete()
    assert again.figures["requests"] == 0 and again.table.equals(table)


def test_a_row_that_the_model_repeats_is_not_counted_twice(job):
    result = job(
        ["Donor A gave $10. Donor A gave $20."], lambda text: gifts_in(text) * 2, many=True
    ).complete()
    assert result.table["amount"].tolist() == [10, 20]
    assert result.figures["doubts"] == {"it repeats another row": 4}


def test_parts_of_a_text_that_disagree_leave_the_one_cell_empty(job):
    filler = "Nothing to report here.\n" * 300
    result = job([f"Donor A gave $10.\f{filler}\fDonor A gave $20."]).complete()
    assert values(result.table.loc[0, ["donor", "donor_page", "amount"]]) == ["Donor A", 1, None]
    assert result.figures["doubts"] == {"parts of the text disagree": 1}


def test_a_refused_text_is_listed_and_does_not_pass_for_one_without_gifts(job):
    refusal = [{"donor": cell(None, "I'm sorry, but I can't help with that."), "amount": NOTHING}]
    texts = ["Donor A gave $10.", "Something else."]
    result = job(texts, lambda text: gifts_in(text) or refusal, ["a.pdf", "b.pdf"], many=True).complete()
    assert result.figures["failed"] == [{"value": "b.pdf", "rows": 1, "reason": "the model refused"}]
    assert (result.figures["remaining"], result.figures["texts_without_values"]) == (1, 0)
    assert "1 of 2 texts" in result.notes[0] and "too low" in result.notes[0]


@pytest.mark.parametrize("many", [False, True])
def test_without_a_model_the_table_has_its_columns_and_says_what_is_left(job, monkeypatch, many):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    result = job(["Donor A gave $10."], many=many).complete()
    assert (len(result.table), result.table["amount"].dtype) == (int(not many), float)
    assert "No language model is configured, so 1 text is not read in full" in result.notes[1]


def test_a_person_fills_empties_and_adds_rows_on_the_sheet(db, job, tmp_path):
    text = "Donor A gave $10. Donor B gave $20. Donor C gave $30. A friend sent five dollars."

    def slipping(text):
        a, b, c = gifts_in(text)
        return [a, b | {"amount": cell("$20", 200)}, c]

    extractor, path = job([text], slipping, many=True), tmp_path / "sheet.csv"
    assert values(extractor.complete().table["amount"]) == [10, None, 30]
    extractor.sheet.export(db, extractor.review_rows(), path)
    sheet = pd.read_csv(path, dtype=str)
    assert cells(sheet["donor"]) == ["Donor B", "Donor A", "Donor C", None]
    sheet.loc[0, "amount"] = "twenty"
    sheet.to_csv(path, index=False)
    with pytest.raises(InputError, match="amount cannot be read from 'twenty'"):
        extractor.sheet.store(db, path)
    sheet.loc[0, "amount"] = "$20.00"
    sheet.loc[2, ["donor", "amount"]] = "(none)"
    sheet.loc[3, ["donor", "amount"]] = "A friend", "5"
    sheet.to_csv(path, index=False)
    extractor.sheet.store(db, path)

    extractor = job([text], slipping, many=True)
    result = extractor.complete()
    assert [
        values(row) for row in result.table[["donor", "amount", "amount_quote", "gifts_origin"]].to_numpy()
    ] == [
        ["Donor A", 10, "$10", "model"],
        ["Donor B", 20, None, "correction, model"],
        ["A friend", 5, None, "correction"],
    ]
    assert result.figures["doubtful"] == 0
    extractor.sheet.export(db, extractor.review_rows(), path)
    assert extractor.sheet.edits(path) == []
    replaced = job([text.replace("$10", "$11")], many=True).complete()
    assert values(replaced.table["amount"]) == [11, 20, 30]
    assert any("Not applied: the corrections of 3 rows" in note for note in replaced.notes)


def test_a_trial_shows_values_with_their_quotations_and_is_not_paid_for_again(server, job):
    texts = [f"Donor A gave ${n}." for n in range(1, 30)]
    lines = job(texts).trial(3)
    assert lines[:3] == [
        "never-sent-0.pdf",
        "  - donor: Donor A  (page 1: 'Donor A gave')",
        "    amount: 1  (page 1: '$1')",
    ]
    assert len(server.sent) == 3
    job(texts).complete()
    assert sorted(server.sent) == sorted(texts)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "at least 1"),
        ({"name": "Who"}, "already has a column 'name'"),
        ({"id": "Its number"}, "review sheet"),
        ({'a"b': "What"}, "letters, digits"),
        ({"donor": "Who", "donor_quote": "What"}, "donor_quote"),
        ({"amount": {"about": "How much", "type": "money"}}, "amount.type"),
        ({"amount": {"about": "How much", "type": "number", "categories": ["a"]}}, "categories"),
    ],
)
def test_fields_that_cannot_work_are_refused(job, fields, complaint):
    with pytest.raises(InputError, match=complaint):
        job(["text"], fields=fields)
