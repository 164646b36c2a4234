"""The practice register as a table, with what is planted in it."""

import numpy as np
import pandas as pd

from civicflow.practice import officials
from civicflow.practice.register import Register

ASSETS = [*(officials.FIELDS[n] for n in officials.ASSETS), officials.NEW_FIELD]
INCOME = ["owner_total", "family_total"]
MONEY = [*ASSETS, "loan_total_value", *INCOME]
OPTIONS = {
    "entity": "aid_user_num",
    "period": "year",
    "group": "org_names",
    "columns": [name for name in MONEY if name != officials.NEW_FIELD],
    "assets": ASSETS,
    "debts": "loan_total_value",
    "income": INCOME,
}


def planted_in(register):
    planted = [(id, *case) for id in register.people if (case := register.case(id))]
    return pd.DataFrame(planted, columns=["aid_user_num", "kind", "year", "size"])


def filings_and_cases(people, seed):
    """The filings that stand, and the cases."""
    register, names = Register(people, seed), ["year", "org_names", *MONEY]
    rows = [[id, *map(filing.get, names)] for id in register.people for filing in register.filings(id)]
    filings = pd.DataFrame(rows, columns=["aid_user_num", *names]).astype(dict.fromkeys(MONEY, float))
    return filings.drop_duplicates(["aid_user_num", "year"], keep="last", ignore_index=True), planted_in(
        register
    )


def roughened(filings, seed):
    """Less tidy than the register: each amount is off by a further 10% or so, and one in 200 is blank."""
    dice, shape = np.random.default_rng(seed), filings[MONEY].shape
    rough = filings.copy()
    rough[MONEY] = (rough[MONEY] * dice.lognormal(0, 0.1, shape)).mask(dice.random(shape) < 0.005)
    return rough


def scored(result, planted):
    return result.table.merge(planted, how="left", on=["aid_user_num", "year"])


def recall(table, kind, rank):
    """The share of a kind's cases that rank within twice their number."""
    ranks = table.loc[table["kind"] == kind, rank]
    return (ranks <= 2 * len(ranks)).sum() / len(ranks)
