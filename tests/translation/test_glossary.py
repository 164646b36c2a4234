import pytest

from civicflow.errors import InputError
from civicflow.translation.glossary import Glossary, GlossaryEntry
from tests.translation.server import cells

GLOSSARY = """original,translation,category,kind
ИТХ,Khural,,
Шүүгч,Judge,justice,value
Эмч,Physician,,value
Малчин,,(none fits),value
"""


@pytest.mark.parametrize(
    ("value", "terms"),
    [
        ("Сумын итх-ын дарга", ["ИТХ", "дарг*"]),
        ("Багш", []),
        ("Дэд баг", ["баг"]),
        ("Орлогч засаг даргын туслах", ["засаг дарг*"]),
        ("Хударгалт", []),
        ("Ахлах шүүгч", []),
        ("ШҮҮГЧ", ["шүүгч"]),
        ("北京市长办公室", ["市长"]),
        ("C++ (баг)", ["c++", "баг"]),
    ],
)
def test_a_term_applies_as_a_whole_word_and_the_longest_wins(value, terms):
    entries = [
        GlossaryEntry(term, "x", "", "term") for term in ["ИТХ", "баг", "дарг*", "засаг дарг*", "市长", "c++"]
    ]
    glossary = Glossary([*entries, GlossaryEntry("шүүгч", "x", "", "value")])
    assert [entry.original for entry in glossary.terms(value)] == terms


def test_a_whole_value_wins_and_the_model_fills_in_only_what_it_lacks(server, run):
    result = run(["ШҮҮГЧ", "Эмч", "Малчин"], glossary=GLOSSARY, categories=["health", "justice"])
    assert sorted(server.sent) == ["Малчин", "Эмч"]
    assert result.table.to_numpy().tolist() == [
        ["Judge", "glossary", "justice", "glossary"],
        ["Physician", "glossary", "health", "model"],
        ["EN Малчин", "model", "(none fits)", "glossary"],
    ]


def test_a_term_goes_only_with_the_values_that_hold_it(server, run, settings):
    settings(batch_size=1)
    run(["ИТХ-ын дарга", "Нярав"], glossary=GLOSSARY)
    assert {asked.values[0]: "Khural" in asked.system for asked in server.log} == {
        "ИТХ-ын дарга": True,
        "Нярав": False,
    }


def test_a_changed_term_costs_only_the_values_that_hold_it(server, run):
    run(["ИТХ-ын дарга", "Нярав"], glossary=GLOSSARY)
    server.log.clear()
    run(["ИТХ-ын дарга", "Нярав"], glossary=GLOSSARY.replace("Khural", "council"))
    assert server.sent == ["ИТХ-ын дарга"]


def test_entries_that_look_like_numbers_or_gaps_stay_as_written(run):
    result = run(["007", "NA", "Үгүй"], glossary="Original,Translation\n007,1.50\nNA,Namibia\nҮгүй,None\n")
    assert cells(result.table["en"]) == ["1.50", "Namibia", "None"]


@pytest.mark.parametrize(
    ("glossary", "complaint"),
    [
        ("mn,en\nЭмч,Physician\n", "needs the columns original and translation"),
        ("original,translation\nШүүгч,Judge\nЭмч,\n", "'Эмч' is half empty"),
        ("original,translation\nЭмч,Physician\nэмч,Doctor\n", "twice"),
        ("original,translation,category\nЭмч,Physician,helth\n", "Did you mean 'health'"),
        ("original,translation,kind\nЭмч,Physician,valeu\n", "Did you mean 'value'"),
    ],
)
def test_a_faulty_glossary_is_refused_before_anything_is_sent(server, run, glossary, complaint):
    with pytest.raises(InputError, match=complaint):
        run(["Дарга"], glossary=glossary, categories=["health"])
    assert server.log == []
