"""Every figure in a lead's sentences is worked out again from the table, with pandas alone.

Each form of sentence has a reader here. A reader takes the sentence at its word: it selects the rows that
the sentence describes, and returns what each figure should be. A figure that no reader accounts for fails.
"""

import re

import numpy as np
import pandas as pd
import pytest

import civicflow
from civicflow.analysis.leads.section import section
from tests.leads import register, tables
from tests.real_tables import real_table

N = r"(-?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?)"
PEERS = r"rows( of the same (?:group and year|group|year))?"


class Reader:
    def __init__(self, frame, options, result):
        self.frame, self.options = frame.reset_index(drop=True), options
        self.errors = result.table.loc[result.table["status"] == "suspected unit error", "row"] - 1
        self.earlier = result.table.set_index("row").get("earlier_row")
        column = "|".join(map(re.escape, sorted(frame, key=len, reverse=True)))
        c, cs = f"({column})", f"((?:(?:{column})(?:, | and )?)+)"
        self.columns = re.compile(column)
        rest = r"(, suspected unit errors aside)?(?: \(too few in its own group\))?\."
        self.forms = {
            rf"{c} is {N}, against a median of {N} in (?:the )?{N} {PEERS}( where it is not zero)?"
            rf"(, minus signs ignored| \(minus signs ignored\))?{rest}"
            rf"(?: That is {N} times as large(?:, and {N}% of the column's total)?\.)?": self.median,
            rf"{c} is {N}, against a median of {N} for a row's largest amount of money, in the {N} rows that "
            r"have one\.": self.largest,
            rf"{c} is {N} where {c} is {N}(?: and {c} is {N}|, which makes {N} for (?:each|every {N}))?, "
            rf"against {N} over {N} {PEERS} taken together{rest}": self.rate,
            rf"{c} is {N}, (?:high|low) for a row whose {c} is {N}\.": self.beside,
            rf"{c} is {N}, against {N} in row {N}, its own for another period\.": self.own,
            rf"The largest is {c}, {N}\.": self.cell,
            rf"It is {N}% of that column's total\.": self.share,
            rf"(?:The sum of )?{cs}(?: for (each|every \S+) of {c})? went from {N} in (\S+) to {N} in (\S+?)"
            rf"(?:, {N} times as much)?\.(?= |$)": self.change,
            rf"Declared net worth rose by {N} from {N} to {N}, beside a household income of {N}\.": self.jump,
            rf"That income credits {N} years? without": self.skipped_years,
            rf"{c} went from {N} to {N}": self.went,
            rf"{c} is {N}, though it [^.]*\. It is from 0 to {N} in {N} of the {N} rows that give it\."
            rf"(?: {N} rows have this very value\.)?": self.percentage,
            rf"{cs} (?:is|add up to) {N}, more than {c}, which is {N}\. That is so in {N} of the {N} rows "
            r"that give both(, rounding aside)?\.": self.parts,
            rf"{c} is {N}, but {c} of {N} and {c} of {N} give {N}\.": self.mismatch,
            rf"{c} is {N} in {N} rows with this {c}(?: and one {c})? \(rows ([^)]*)\)(?:, dated ([^.]*))?\."
            rf"(?: The table has {N} such rows in all\.)?": self.repeat,
            rf"{c} is from {N} to just under {N} in {N} rows?(?: with this {c}|( of this group))?, "
            rf"against {N} just over it \(up to {N}\) and {N} from {N} to just under {N}\."
            rf"(?: (?:This|No) {c} has(?: more than)? {N} of the {N}\.)?": self.bunch,
            r"may be [\d,]+ times too (?:large|small)": lambda: [],  # This is a guess, and not a figure.
            r"It belongs with row \d+\.": lambda: [],
        }
        self.used = set()

    def check(self, row, why):
        self.at, self.row, left = row - 1, self.frame.iloc[row - 1], why
        self.column = self.columns.search(why) and self.columns.search(why)[0]
        if self.earlier is not None and pd.notna(self.earlier[row]):
            self.before = self.frame.iloc[self.earlier[row] - 1]
        for form, read in self.forms.items():
            for match in re.finditer(form, left):
                self.used.add(read.__name__)
                for written, true in read(*match.groups()):
                    if written is not None:
                        rounding = 0.5001 * 10.0 ** -len(written.partition(".")[2])
                        assert number(written) == pytest.approx(true, abs=rounding), (why, written)
            left = re.sub(form, "", left)
        assert not re.search(r"\d", self.columns.sub("", left)), (why, left)

    def peers(self, level, aside=None):
        rows = self.frame.drop(self.errors) if aside else self.frame
        for word, option in (("group", "group"), ("year", "period")):
            if word in (level or ""):
                rows = rows[rows[self.options[option]] == self.row[self.options[option]]]
        return rows

    def median(self, column, value, median, count, level, not_zero, unsigned, aside, times, share):
        values = self.peers(level, aside)[column].dropna()
        values = values[values != 0] if not_zero else values
        values, own = values.abs() if unsigned else values, self.row[column]
        percent = np.floor(100 * own / self.frame[column].sum())
        ratio = abs(own) / (values.median() or 1)
        return [
            (value, own),
            (median, values.median()),
            (count, len(values)),
            (times, ratio),
            (share, percent),
        ]

    def largest(self, column, value, median, count):
        money = [name for role in ("assets", "debts", "income") for name in listed(self.options.get(role))]
        largest = self.frame[money].max(axis=1).loc[lambda amounts: amounts > 0]
        return [(value, self.row[column]), (median, largest.median()), (count, len(largest))]

    def rate(self, column, value, base, size, counted, events, rate, per, usual, count, level, aside):
        rows = self.peers(level, aside).dropna(subset=[counted or column, base])
        rows, own = rows[rows[base] > 0], self.row
        if counted:
            scale = 10 ** round(np.log10((rows[column] * rows[base]).sum() / rows[counted].sum()))
            together = scale * rows[counted].sum() / rows[base].sum()
        elif rate:
            together = number(per or "1") * rows[column].sum() / rows[base].sum()
        else:
            together = np.average(rows[column], weights=rows[base])
        made = number(per or "1") * own[column] / own[base]
        cells = [(value, own[column]), (size, own[base]), (events, counted and own[counted])]
        return [*cells, (rate, made), (usual, together), (count, len(rows))]

    def beside(self, column, value, other, its):
        return [(value, self.row[column]), (its, self.row[other])]

    def own(self, column, value, usual, row):
        other = self.frame.iloc[int(number(row)) - 1]
        assert other[self.options["entity"]] == self.row[self.options["entity"]]
        return [(value, self.row[column]), (usual, other[column])]

    def cell(self, column, value):
        return [(value, self.row[column])]

    def share(self, share):
        return [(share, np.floor(100 * self.row[self.column] / self.frame[self.column].sum()))]

    def change(self, columns, per, base, old, then, new, now, times):
        entity, period = self.options["entity"], self.options["period"]
        own = self.frame[self.frame[entity] == self.row[entity]].set_index(period).rename(index=str)
        assert now == str(self.frame.at[self.at, period])
        self.before, after = own.loc[then], own.loc[now]
        before, after = (
            row[self.columns.findall(columns)].sum()
            * (number(per.split()[-1].replace("each", "1")) / row[base] if per else 1)
            for row in (self.before, after)
        )
        return [(old, before), (new, after), (times, after / (before or 1))]

    def went(self, column, old, new):
        return [(old, self.before[column]), (new, self.row[column])]

    def jump(self, growth, first, last, income):
        assets, debts, earned = (listed(self.options[role]) for role in ("assets", "debts", "income"))
        period, (old, new) = self.options["period"], (self.before, self.row)
        # A field that next to nobody gave in the earlier year was not on its form.
        asked = [
            name for name in assets if (self.frame.loc[self.frame[period] == old[period], name] > 0).any()
        ]
        rise = (new[asked] - old[asked]).sum() - (new[debts] - old[debts]).sum()
        between = (new[period] - old[period] - 1) * max(old[earned].sum(), new[earned].sum())
        return [
            (growth, rise),
            (first, old[period]),
            (last, new[period]),
            (income, new[earned].sum() + between),
        ]

    def skipped_years(self, years):
        return [(years, self.row[self.options["period"]] - self.before[self.options["period"]] - 1)]

    def percentage(self, column, value, ceiling, inside, count, same):
        values, own = self.frame[column].dropna(), self.row[column]
        assert not 0 <= own <= number(ceiling)
        within = values.between(0, number(ceiling)).sum()
        return [(value, own), (inside, within), (count, len(values)), (same, (values == own).sum())]

    def parts(self, columns, added, total, whole, over, count, rounding):
        sums = self.frame[self.columns.findall(columns)].sum(axis=1, min_count=1)
        excess = (sums - self.frame[total]).dropna()
        return [
            (added, sums[self.at]),
            (whole, self.row[total]),
            (over, (excess > 0.05).sum()),
            (count, len(excess)),
        ]

    def mismatch(self, column, value, counted, events, base, size, rate):
        made = 100 * self.row[counted] / self.row[base]
        return [(value, self.row[column]), (events, self.row[counted]), (size, self.row[base]), (rate, made)]

    def repeat(self, column, value, count, payee, invoice, rows, dates, ever):
        same = self.frame[(self.frame[column] == self.row[column]) & (self.frame[payee] == self.row[payee])]
        named = same.loc[[int(row) - 1 for row in re.findall(r"\d+", rows)]]
        assert not invoice or named[invoice].nunique() == 1
        assert set(re.findall(r"[\d-]+", dates)) == set(named["date"])
        return [(value, self.row[column]), (count, len(named)), (ever or count, len(same))]

    def bunch(self, column, low, limit, under, payee, group, above, high, below, lowest, _, who, has, of):
        rows = self.frame[self.frame[payee] == self.row[payee]] if payee else self.peers(group)
        low, limit, high, lowest = map(number, (low, limit, high, lowest))
        band = rows[(rows[column] >= low) & (rows[column] < limit)]
        return [
            (under, len(band)),
            (above, ((rows[column] > limit) & (rows[column] <= high)).sum()),
            (below, ((rows[column] >= lowest) & (rows[column] < low)).sum()),
            (has, who and band[who].value_counts().max()),
            (of, len(band)),
        ]


def number(text):
    return float(text.replace(",", ""))


def listed(names):
    return names.split(",") if isinstance(names, str) else names or []


def forms_read(frame, **options):
    """Check every sentence of a search, and return the kinds that were met."""
    result = civicflow.leads(frame, **options)
    reader = Reader(frame, options, result)
    for row, why in result.table[["row", "why"]].dropna().itertuples(index=False):
        reader.check(row, why)
    for each in [*result.ranked, *result.jumps, *result.unusual, *result.within_chance, *result.unit_errors]:
        reader.check(each.row, each.why)
    return reader.used


@pytest.mark.parametrize(
    ("table", "options", "forms"),
    [
        (tables.payments_with_faults, {"group": "office"}, {"repeat", "bunch", "median"}),
        (tables.schools_with_faults, {}, {"percentage", "parts", "mismatch", "rate"}),
        (tables.towns, {"entity": "town", "period": "year", "per": "people"}, {"change", "went", "rate"}),
    ],
)
def test_the_figures_for_generated_tables(table, options, forms):
    assert forms_read(table(), **options) >= forms


def test_the_figures_for_an_amount_far_from_its_own_in_other_years():
    frame = tables.towns().assign(budget=lambda towns: towns["people"] * (10.5 + towns["year"] % 3))
    frame.loc[frame["people"].sub(9000).abs().idxmin() + 600, "budget"] *= 1000
    assert "own" in forms_read(frame, entity="town", period="year", columns="budget")


def test_the_figures_for_the_practice_register():
    filings, _ = register.filings_and_cases(1500, seed=5)
    assert forms_read(filings, **register.OPTIONS) >= {"jump", "went", "cell"}


@pytest.mark.parametrize(
    ("name", "options", "forms"),
    [
        ("county_murders", {"entity": "countyid", "period": "year"}, {"change", "rate"}),
        ("county_murders", {"id": "countyid", "period": "year", "columns": "murders"}, {"median"}),
        ("county_murders", {"period": "year", "columns": "murders", "per": "popul"}, {"rate"}),
        ("india_repeat", tables.INDIA, {"change", "went", "median", "share"}),
        ("india_repeat", tables.INDIA | {"assets": "Cash,AgriculturalLand,ResidentialBuildings"}, {"change"}),
        ("midwest", {"group": "state"}, {"rate", "median"}),
    ],
)
def test_the_figures_for_real_tables(real_data, name, options, forms):
    assert forms_read(real_table(real_data, name), **options) >= forms


def test_the_figures_for_real_filings(real_data):
    sample = pd.read_csv(real_data / "declarations" / "declarations_2021_sample.csv")
    assets = [name for name in sample if name.endswith("_value") and name != "loan_total_value"]
    roles = {"assets": assets, "debts": "loan_total_value", "income": "owner_total,family_total"}
    assert forms_read(sample, **roles, period="year") >= {"median", "largest", "beside", "share"}


def test_the_count_of_tenfold_rises(real_data):
    filings = real_table(real_data, "india_repeat")
    result = civicflow.leads(filings, **tables.INDIA)
    errors = [error.row - 1 for error in result.unit_errors]
    linked = (
        filings.drop_duplicates(["unique_id", "Year"], keep=False).drop(errors).dropna(subset="TotalAssets")
    )
    linked = linked.sort_values("Year")
    ratios = (linked["TotalAssets"] / linked.groupby("unique_id")["TotalAssets"].shift()).dropna()
    assert (ratios >= 10).sum() == 58
    assert f"In 58 of the {len(ratios)} pairs" in " ".join(section(result).findings)
