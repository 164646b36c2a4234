"""Whether `leads` finds what is planted in the practice register, and its speed against pandas scripts.

The method was settled on seeds 0, 1 and 11 to 13, so other seeds are reported. `--full` adds more of them,
and ten times the rows. Each script makes the main checks that `leads` makes on its table, in the usual way,
and ranks all rows. It chooses no columns, looks for no totals or rates, and writes no sentences or report.
"""

import sys

import numpy as np
import pandas as pd

import civicflow
from benchmarks.against_script import growth, race
from benchmarks.targets import at_least, at_most
from tests.leads.register import ASSETS, INCOME, MONEY, OPTIONS, filings_and_cases, recall, roughened, scored
from tests.leads.tables import towns

PEOPLE = 44_000


def accuracy(title, filings, cases, has_target=True):
    table = scored(civicflow.leads(filings, **OPTIONS), cases)
    for kind, rank in (("jump", "jump_rank"), ("unit error", "unit_error_rank")):
        planted, listed = table[table["kind"] == kind], table[table[rank].notna()]
        detail = f"{len(planted)} planted; {len(listed)} listed, {(listed['kind'] != kind).sum()} not planted"
        share = 100 * recall(table, kind, rank)
        if has_target:
            at_least(f"{title}: {kind}s found", share, 90, detail, "%")
        else:
            print(f"       {title}: {share:.1f}% of {kind}s found; {detail}")
    innocent = cases.loc[~cases["kind"].isin(["jump", "unit error"]), "aid_user_num"]
    accused = table["jump_rank"].notna() & table["aid_user_num"].isin(innocent)
    in_its_year = (accused & table["kind"].notna()).sum()
    detail = f"of {len(innocent)}; {in_its_year} in the case's own year"
    at_most(f"{title}: innocent cases among the jumps", accused.sum(), 0, detail, "")
    unusual = table.loc[table["unusual_rank"].notna(), "aid_user_num"]
    print(f"       unusual rows: {len(unusual)}, of them innocent cases: {unusual.isin(innocent).sum()}")
    jumps = table[table["kind"] == "jump"]
    found = jumps["jump_rank"].notna().groupby(pd.cut(jumps["size"], [3, 5, 10, 20, 60])).mean()
    print(
        "       jumps found, by years of income:",
        ", ".join(f"{n}: {share:.0%}" for n, share in found.items()),
    )


def tenfold(filings):
    dice = np.random.default_rng(0)
    copies = pd.concat([filings.assign(aid_user_num=filings["aid_user_num"] + n * 10**6) for n in range(10)])
    copies[MONEY] *= dice.lognormal(0, 0.01, (len(copies), len(MONEY)))
    return copies


def payments(rows):
    dice = np.random.default_rng(2027)
    days = np.datetime64("2024-01-01") + dice.integers(365, size=rows)
    frame = pd.DataFrame({"date": days.astype(str), "amount": dice.lognormal(7, 1.2, rows).round(2)})
    for name, numbers in {
        "office": dice.integers(40, size=rows),
        "supplier": (rows / 20 * dice.random(rows) ** 3).astype(int),
        "invoice": np.arange(rows),
    }.items():
        frame[name] = f"{name.title()} " + pd.Series(numbers).astype("str")
    return pd.concat([frame, frame.sample(frac=0.002, random_state=0)], ignore_index=True)


def payments_with_pandas(rows):
    """Robust z-scores within each office, repeated payments, and bunching under round limits."""
    rows = rows.assign(date=pd.to_datetime(rows["date"]))
    size = np.log(rows["amount"])
    off = size - size.groupby(rows["office"]).transform("median")
    rows["z"] = off / (1.4826 * off.abs().groupby(rows["office"]).transform("median"))
    rows["payee"] = rows["supplier"].str.lower().str.replace(r"[\s.,'-]+", "", regex=True)
    twice = rows[rows.duplicated(["payee", "amount"], keep=False)].sort_values("date")
    soon = twice.groupby(["payee", "amount"])["date"].diff().dt.days <= 14
    rows["repeat"] = (soon | twice.duplicated(["payee", "amount", "invoice"])).reindex(
        rows.index, fill_value=False
    )
    limits = np.outer(10.0 ** np.arange(2, 10), [1, 1.5, 2, 2.5, 3, 5, 7.5]).ravel()
    rows["limit"] = limits[limits.searchsorted(rows["amount"] / 1.05).clip(max=len(limits) - 1)]
    ratio = rows["amount"] / rows["limit"]
    bands = rows.assign(under=ratio.between(0.95, 1, "left"), over=ratio > 1)[ratio >= 0.95]
    rows["bunched"] = False
    for scope in ([], ["office"], ["payee"]):
        counts = bands.groupby(["limit", *scope])[["under", "over"]].transform("sum")
        many = np.sqrt(2) * (np.sqrt(counts["under"]) - np.sqrt(counts["over"])) > 4
        rows.loc[bands.index[many & bands["under"]], "bunched"] = True
    rows["score"] = rows["z"].abs() / 4 + rows["repeat"] + rows["bunched"]
    return rows.sort_values("score", ascending=False)


def towns_with_pandas(rows):
    """Robust z-scores of each year's rates and of their changes, held to what Poisson's spread allows."""
    rows = rows.sort_values(["town", "year"])
    rows["rate"] = np.log((rows["thefts"] + 0.5) / rows["people"])
    rows["change"] = rows.groupby("town")["rate"].diff()
    for name in ("rate", "change"):
        off = rows[name] - rows.groupby("year")[name].transform("median")
        spread = 1.4826 * off.abs().groupby(rows["year"]).transform("median")
        rows[f"{name}_z"] = off / np.sqrt(spread**2 + 1 / (rows["thefts"] + 0.5))
    rows["score"] = rows[["rate_z", "change_z"]].abs().max(axis=1)
    return rows.sort_values("score", ascending=False)


def filings_with_pandas(rows):
    """Robust z-scores by institution and year, thousandfold errors, and wealth against income."""
    rows = rows.sort_values(["aid_user_num", "year"])
    sizes, peers = np.log10(rows[MONEY].where(rows[MONEY] > 0)), [rows["org_names"], rows["year"]]
    off = sizes - sizes.groupby(peers).transform("median")
    rows["z"] = (off / (1.4826 * off.abs().groupby(peers).transform("median"))).abs().max(axis=1)
    rows["unit_error"] = (off.max(axis=1) > 2.5) | (off.median(axis=1).abs() > 2.5)
    usable = rows[~rows["unit_error"]]
    changes = usable.groupby("aid_user_num")[[*ASSETS, "loan_total_value"]].diff()
    gain = changes[ASSETS].sum(axis=1, min_count=1) - changes["loan_total_value"].fillna(0)
    rows["jump"] = gain / (2 * usable[INCOME].sum(axis=1))
    return rows[["aid_user_num", "year", "z", "unit_error", "jump"]].sort_values(
        ["jump", "z"], ascending=False
    )


def main():
    is_full = "--full" in sys.argv
    for seed in (21, 22, 23) if is_full else (21,):
        filings, cases = filings_and_cases(PEOPLE, seed)
        accuracy(f"44,000 people, seed {seed}", filings, cases)
    accuracy("the same, rougher", roughened(filings, seed), cases, has_target=False)

    names = f"{ASSETS = }\n{INCOME = }\n{MONEY = }"
    by_year = {"entity": "town", "period": "year", "columns": "thefts", "per": "people"}
    for what, options, peer, table in [
        ("payments", {"group": "office"}, payments_with_pandas, lambda times: payments(100_000 * times)),
        ("towns' years", by_year, towns_with_pandas, lambda times: towns(count=20_000 * times)),
        ("filings", OPTIONS, filings_with_pandas, lambda times: tenfold(filings) if times > 1 else filings),
    ]:
        race(what, "leads", table(1).head(1000), options, peer, names)
        usual = race(what, "leads", table(1), options, peer, names)
        if is_full:
            growth(what, usual, race(what, "leads", table(10), options, peer, names))


if __name__ == "__main__":
    main()
