"""The review sheet, out and back."""

import csv

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from civicflow.errors import InputError
from civicflow.review import ReviewSheet
from civicflow.storage.database import open_database
from civicflow.tables.write import write_table
from civicflow.text import normalise
from tests.translation.server import cells, titles

ANSWERS = {"Шүүгч": "Judge", "Эмч": "Healer", "Дарга": "Head"}
COLUMN = ["Дарга", "Эмч", "Эмч", "Шүүгч", "Эмч", "Шүүгч"]
OPTIONS = {"categories": ["justice", "health"]}


def write_sheet(translator, path):
    translator.sheet.export(open_database(), translator.review_rows(), path)


class Sheet:
    """A CSV review sheet in a person's hands."""

    def __init__(self, translator, path):
        self.sheet, self.path = translator.sheet, path
        write_sheet(translator, path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            self.rows = list(csv.DictReader(file))

    def __getitem__(self, original):
        return next(row for row in self.rows if row["original"] == original)

    def save(self, delimiter=","):
        with self.path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, self.rows[0], delimiter=delimiter)
            writer.writeheader()
            writer.writerows(self.rows)

    def hand_in(self, delimiter=","):
        self.save(delimiter)
        edits = self.sheet.edits(self.path)
        self.sheet.store(open_database(), self.path)
        return [edit.text for edit in edits]


@pytest.fixture
def sheet(server, run, job, tmp_path):
    def export(answers=ANSWERS, column=None, **options):
        server.behave = lambda asked: asked.reply(asked.answers(answers.get))
        column = column or list(answers)
        run(column, **OPTIONS | options)
        return Sheet(job(column, **OPTIONS | options), tmp_path / "review.csv")

    return export


def test_the_sheet_lists_each_value_once_and_the_most_frequent_first(sheet):
    assert [(row["original"], row["rows"], row["translation"]) for row in sheet(column=COLUMN).rows] == [
        ("Эмч", "3", "Healer"),
        ("Шүүгч", "2", "Judge"),
        ("Дарга", "1", "Head"),
    ]


def test_doubtful_answers_are_flagged_and_sound_ones_are_not(sheet):
    expected = {
        "Нярав": ("Нярав", "unchanged"),
        "Ахлах нярав": ("Senior нярав", "still in the source script"),
        "ИТХ-ын дарга": ("Council chair", "glossary term not used: Khural"),
        "3-р хэлтэс": ("Division 8", "numbers altered"),
        "Эрхлэгч": ("Head", "same translation as another value: Дарга"),
        "Дарга": ("head", "same translation as another value: Эрхлэгч"),
        "ИТХ-ын гишүүн": ("Member of the khural", ""),
        "итх ын гишүүн": ("Member of the Khural", ""),
        "05-р анги, 1 000 хүн": ("1,000 people of unit 5", ""),
        "2021": ("2021", ""),
        "Эмч": ("That is not something that I am willing to do", "much longer than the original"),
    }
    answers = {original: answer for original, (answer, _) in expected.items()}
    rows = sheet(answers, glossary="original,translation\nИТХ,Khural\n").rows
    assert {row["original"]: (row["translation"], row["doubts"]) for row in rows} == expected


def test_a_script_that_both_languages_use_is_no_doubt(sheet):
    assert sheet({"Шүүгч": "Судья"}, to="ru")["Шүүгч"]["doubts"] == ""


def test_corrections_win_over_any_model_and_the_glossary_in_later_runs(db, sheet, run, server, monkeypatch):
    review = sheet()
    review["Эмч"].update(translation=" Physician ", category="Health")
    review["Дарга"]["translation"] = "Chief"
    assert sorted(review.hand_in(delimiter=";")) == ["Chief", "Physician", "health"]
    monkeypatch.setenv("CIVICFLOW_MODEL", "another")
    server.log.clear()
    result = run(["Эмч ", "Дарга", "Шүүгч"], glossary="original,translation\nЭмч,Doctor\n", **OPTIONS)
    assert result.table.to_numpy().tolist() == [
        ["Physician", "correction", "health", "correction"],
        ["Chief", "correction", "justice", "model"],
        ["Judge", "model", "justice", "model"],
    ]
    assert "Эмч" not in server.sent


def test_corrections_apply_without_a_model_but_not_to_another_language(sheet, run, monkeypatch):
    review = sheet()
    review["Эмч"]["translation"] = "Physician"
    review.hand_in()
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert cells(run(["Эмч"], **OPTIONS).table["en"]) == ["Physician"]
    assert cells(run(["Эмч"], to="fr", **OPTIONS).table["en"]) == [None]


def test_an_old_sheets_untouched_rows_undo_no_later_correction(sheet, run):
    old, new = sheet(), sheet()
    new["Эмч"]["translation"] = "Physician"
    new.hand_in()
    assert old.hand_in() == []
    assert cells(run(["Эмч"], **OPTIONS).table["en"]) == ["Physician"]


def test_an_emptied_cell_withdraws_a_correction(sheet, run):
    for text in ["Physician", ""]:
        review = sheet()
        review["Эмч"]["translation"] = text
        review.hand_in()
    assert cells(run(["Эмч"], **OPTIONS).table["en"]) == ["Healer"]


def test_what_excel_converts_is_no_correction_and_its_row_can_still_be_corrected(sheet, run):
    review = sheet({"007": "007", "1-2": "1-2", "Үнэн": "True", "Өлгий": "Ölgii", "0012": "0012"})
    converted = {"007": "7", "1-2": "02-Jan", "True": "TRUE", "Ölgii": "?lgii", "0012": "12"}
    review.rows = [
        {name: converted.get(cell, cell) for name, cell in row.items()} for row in review.rows[::-1]
    ]
    review["12"]["translation"] = "Unit 12"
    assert review.hand_in() == ["Unit 12"]
    assert cells(run(["007", "0012"], **OPTIONS).table["en"]) == ["007", "Unit 12"]


def test_replace_all_is_an_edit_though_it_changes_the_copy_too(sheet):
    review = sheet()
    review.rows = [{name: cell.replace("Head", "Chief") for name, cell in row.items()} for row in review.rows]
    assert review.hand_in() == ["Chief"]


def test_no_cell_of_the_sheet_is_a_formula(sheet):
    review = sheet({"=1+1": "@SUM(A1)", "Эмч": "=HYPERLINK(B1)"})
    assert not [cell for row in review.rows for cell in row.values() if cell.startswith(("=", "@"))]
    assert review.hand_in() == []


def test_a_workbook_comes_back_with_only_its_changed_cells(sheet, job, tmp_path):
    sheet({**ANSWERS, "Нийт": "Total", "007": "=1+1"})
    translator = job([*ANSWERS, "Нийт", "007", "Шинэ"], **OPTIONS)
    write_sheet(translator, path := tmp_path / "review.xlsx")
    header, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    table = pd.DataFrame(rows, columns=header).set_index("original")
    assert (table.translation["007"], table.doubts["Шинэ"]) == ("=1+1", "not done")
    table.loc["Шинэ", "translation"] = "New"
    write_table(table.reset_index(), path)
    edits = translator.sheet.edits(path)
    assert [(edit.original, edit.text) for edit in edits] == [("Шинэ", "New")]


texts = st.one_of(
    st.text(max_size=12), st.text("=+-@'\";,1 .a", max_size=5), st.sampled_from(["NA", "Total"])
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(texts.map(normalise).filter(bool), texts.map(normalise), min_size=1, max_size=5),
    st.sampled_from(["sheet.csv", "sheet.xlsx"]),
)
def test_any_sheet_yields_exactly_the_cell_that_was_changed(tmp_path, answers, name):
    corrections = ReviewSheet("study", "en", {"translation": str})
    table = corrections.stamped(pd.DataFrame(answers.items(), columns=["original", "translation"]))
    table.loc[0, "translation"] = "A person's better answer"
    write_table(table, tmp_path / name)
    [edit] = corrections.edits(tmp_path / name)
    assert (edit.id, edit.text) == (corrections.id(next(iter(answers))), "A person's better answer")


def mistype_a_category(review):
    review["Шүүгч"]["category"] = "helth"


def sort_one_column(review):
    review.rows[0]["id"], review.rows[1]["id"] = review.rows[1]["id"], review.rows[0]["id"]


def drop_the_ids(review):
    for row in review.rows:
        del row["id"]


def correct_twice(review):
    review.rows.append(review["Эмч"] | {"translation": "Doctor"})


def take_it_for_another_translations(review):
    review.sheet = ReviewSheet("study", "other", review.sheet.fields)


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (mistype_a_category, "'Шүүгч': 'helth' is not one of .* Did you mean 'health'"),
        (sort_one_column, "only some columns were sorted"),
        (drop_the_ids, "has no column id"),
        (correct_twice, "corrected twice"),
        (take_it_for_another_translations, "is not other's"),
    ],
)
def test_a_sheet_with_a_slip_is_refused_whole(sheet, slip, complaint):
    review = sheet()
    review["Эмч"]["translation"] = "Physician"
    slip(review)
    with pytest.raises(InputError, match=complaint):
        review.hand_in()
    assert review.sheet.decisions(open_database(), ANSWERS) == {}


def test_a_plain_list_of_ones_own_is_all_corrections(sheet, run):
    review = sheet()
    review.rows = [{"Original": "Эмч", "Translation": "Physician"}, {"Original": "Дарга", "Translation": ""}]
    assert review.hand_in() == ["Physician"]
    assert cells(run(["Эмч", "Дарга"], **OPTIONS).table["en"]) == ["Physician", "Head"]


def test_a_correction_to_a_category_that_is_gone_is_not_applied(sheet, run):
    review = sheet()
    review["Эмч"]["category"] = "health"
    review.hand_in()
    result = run(["Эмч"], categories=["justice", "medicine"])
    assert cells(result.table["en_category_origin"]) == ["model"]
    assert any("no longer has, such as 'health'" in note for note in result.notes)


def test_an_export_does_not_write_over_corrections_that_are_not_imported(sheet):
    review = sheet()
    review["Эмч"]["translation"] = "Physician"
    review.save()
    with pytest.raises(InputError, match="not imported"):
        sheet()
    review.hand_in()
    assert sheet()["Эмч"]["origin"] == "correction, model"


def test_a_trial_pays_for_a_dozen_values_once_and_warns_of_a_shutdown(server, job, run):
    column, server.shutdown_date = titles(200) + ["Түгээмэл"] * 9, "2027-01-14"
    translator = job(column)
    first = translator.trial(12)
    assert sum(not line.startswith(" ") for line in first) == len(server.sent) == 12
    assert first[:2] == ["Түгээмэл (9 rows)", "    EN Түгээмэл"]
    assert "shuts down on 2027-01-14" in translator.warnings[0]
    assert job(column).trial(12) == first
    run(column)
    assert sorted(server.sent) == sorted(set(column))
