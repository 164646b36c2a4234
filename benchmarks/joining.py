"""How many real county names a similar join links, as their codes tell; and how long large joins take."""

import json
from itertools import permutations
from pathlib import Path
from zipfile import ZipFile

import duckdb
import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process, utils

from benchmarks.against_script import clocks, show
from benchmarks.targets import at_least, at_most
from civicflow.preparation.links import link_keys
from civicflow.preparation.matching import partners
from civicflow.tables.keys import join_keys
from tests.steps import prepare

COUNTIES = Path("../shared/data/tables/counties.zip")


def lists() -> dict[str, pd.DataFrame]:
    with ZipFile(COUNTIES) as archive:
        people, jobless = (
            pd.read_csv(archive.open(f"{n}.csv"), dtype=str) for n in ("population", "unemployment")
        )
        shapes = pd.DataFrame(
            area["properties"] for area in json.load(archive.open("counties.geojson"))["features"]
        )
    found = {
        "population": (people["CTYNAME"], people["FIPS"]),
        "unemployment": (jobless.iloc[:, 3], jobless.iloc[:, 1] + jobless.iloc[:, 2]),
        "outlines": (shapes["NAME"], shapes["STATE"] + shapes["COUNTY"]),
    }
    return {
        name: pd.DataFrame({"state": codes.str[:2], "name": names, "code": codes}).dropna()
        for name, (names, codes) in found.items()
    }


def ours(left: pd.DataFrame, right: pd.DataFrame) -> pd.Series:
    keys, other_keys = (join_keys(rows[["state", "name"]]) for rows in (left, right))
    distinct, other_distinct = pd.Index(keys.unique()), pd.Index(other_keys.unique())
    found, _ = link_keys(keys, other_keys, partners(distinct, other_distinct, keys_differ=False), "right", {})
    codes = right["code"][~other_keys.duplicated()].reset_index(drop=True)
    return keys.map(codes.reindex(found).set_axis(distinct))


def best_score(left: pd.DataFrame, right: pd.DataFrame) -> pd.Series:
    """RapidFuzz's best match in the same state, from a score of 90."""
    names = {
        state: dict(zip(rows["code"], rows["name"], strict=True)) for state, rows in right.groupby("state")
    }
    best = (
        process.extractOne(
            row.name, names.get(row.state, {}), processor=utils.default_process, score_cutoff=90
        )
        for row in left.itertuples()
    )
    return pd.Series([match and match[2] for match in best], left.index)


def race(what, options, tables, peer):
    times = [min(clocks(work) for _ in range(2)) for work in (lambda: prepare(options, tables), peer)]
    show(what, *times)


def joining(**options):
    return {"source": "a", "steps": [{"do": "join", "table": "b", "on": "key", **options}]}


def large_joins(rows):
    """One key in a hundred has no match. Each peer also counts the rows that it loses."""
    dice = np.random.default_rng(0)
    a, b = (
        pd.DataFrame({"key": pd.Series(keys).astype("str").str.zfill(8), name: dice.random(len(keys))})
        for name, keys in (("amount", dice.integers(rows * 0.202, size=rows)), ("people", range(rows // 5)))
    )

    def with_pandas():
        joined = a.merge(b, how="left", on="key", validate="m:1", indicator=True)
        return joined.groupby("_merge")["amount"].sum(), b.merge(a[["key"]].drop_duplicates(), "left_anti")

    sql = "select key, sum(amount) / any_value(people) as rate from a join b using (key) group by key"

    def with_duckdb():
        with duckdb.connect() as db:
            db.register("a", a).register("b", b)
            lost = [f"select count(*) from {x} anti join {y} using (key)" for x, y in ("ab", "ba")]
            return [db.sql(query).df() for query in (sql, *lost)]

    race(f"a join step, {rows:,} rows", joining(), {"a": a, "b": b}, with_pandas)
    race(f"a join in SQL, {rows:,} rows", {"sql": sql}, {"a": a, "b": b}, with_duckdb)


def similar_names(count):
    """Of the generated firms, half are written in another form, a quarter misspelt and a quarter absent."""
    dice, syllables = np.random.default_rng(0), [c + v for c in "bcdfghklmnprstvz" for v in "aeiou"]
    words = pd.Series(map("".join, dice.choice(syllables, (count * 5 // 4, 5)))).str.title()
    names = words + " " + dice.choice(["Services", "Holdings", "Systems", "Group"], len(words))
    half, most = count // 2, count * 3 // 4
    written = [names[:half] + ", Incorporated", names[half:most].str.replace("a", "e", n=1), names[count:]]
    a, b = pd.DataFrame({"key": pd.concat(written)}), pd.DataFrame({"key": names[:count] + " Inc", "x": 1})

    def with_rapidfuzz():
        scoring = {"scorer": fuzz.ratio, "processor": utils.default_process, "dtype": np.uint8, "workers": -1}
        return process.cdist(a["key"].tolist(), b["key"].tolist(), **scoring).argmax(axis=1)

    race(f"similar names, {count:,} on each side", joining(match="similar"), {"a": a, "b": b}, with_rapidfuzz)


def main() -> None:
    for size in (1, 10):
        large_joins(300_000 * size)
        similar_names(2_000 * size)
    for (here, left), (there, right) in permutations(lists().items(), 2):
        linkable = left["code"].isin(right["code"]).sum()
        (share, wrong), (their_share, their_wrong) = (
            ((codes == left["code"]).sum() / linkable, int((codes.notna() & (codes != left["code"])).sum()))
            for codes in (ours(left, right), best_score(left, right))
        )
        at_least(f"{here} to {there}: linked", 100 * share, 99, f"best score: {their_share:.2%}", "%")
        at_most(f"{here} to {there}: linked wrongly", wrong, 0, f"best score: {their_wrong}", "")


if __name__ == "__main__":
    main()
