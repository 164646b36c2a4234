"""How many real county names a similar join links, and how many wrongly, as their codes tell."""

import json
from itertools import permutations
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
from rapidfuzz import process, utils

from benchmarks.targets import at_least, at_most
from civicflow.preparation.links import link_keys
from civicflow.preparation.matching import partners
from civicflow.tables.keys import join_keys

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


def main() -> None:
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
