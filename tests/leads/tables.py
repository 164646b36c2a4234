"""Generated tables of payments, schools and towns, in which nothing is wrong unless it is planted."""

import numpy as np
import pandas as pd

INDIA = {"entity": "unique_id", "period": "Year", "assets": "TotalAssets", "debts": "TotalLiabilities"}


def payments(seed=0, rows=2000):
    dice = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(dice.integers(365, size=rows), "D")
    frame = pd.DataFrame(
        {
            "date": days.strftime("%Y-%m-%d"),
            "office": dice.choice(["Roads", "Parks", "Housing"], rows),
            "supplier": [
                f"Firm {chr(65 + n % 26)}{chr(65 + n // 26)}" for n in dice.integers(120, size=rows)
            ],
            "invoice": [f"INV-{n}" for n in range(rows)],
            "amount": dice.lognormal(7, 1.2, rows).round(2),
        }
    )
    frame.loc[::10, "amount"] = frame["amount"].round(-2).clip(100)  # People like round sums.
    frame.loc[::10, "supplier"] = [f"Club {n}" for n in frame.index[::10]]
    rent = {"office": "Housing", "supplier": "Landlord", "amount": 4_950.0}
    months = [rent | {"date": f"2024-{month:02}-01", "invoice": f"R{month}"} for month in range(1, 13)]
    return pd.concat([frame, pd.DataFrame(months)], ignore_index=True)


def payments_with_faults():
    """The last row pays row 4's invoice again, the one before repeats row 8, and 60 stay under 10,000."""
    frame = payments()
    under = frame.iloc[100:160].assign(amount=np.linspace(9_650, 9_995, 60).round(2), invoice=None)
    soon = frame.iloc[[7]].assign(invoice="INV-X")
    again = frame.iloc[[3]].assign(date="2025-03-01")
    return pd.concat([frame, under, soon, again], ignore_index=True)


def schools(seed=0, rows=300):
    dice = np.random.default_rng(seed)
    pupils = dice.lognormal(5, 0.9, rows).astype(int) + 5
    girls, passed = dice.binomial(pupils, 0.5), dice.binomial(pupils, dice.beta(14, 6, rows))
    return pd.DataFrame(
        {
            "school": [f"School {n}" for n in range(rows)],
            "pupils": pupils,
            "girls": girls,
            "boys": pupils - girls,
            "passed": passed,
            "pass_pct": (100 * passed / pupils).round(1),
            "Grad.Rate": (100 * dice.beta(9, 4, rows)).round(),
        }
    )


def schools_with_faults():
    frame = schools()
    frame.loc[10, "Grad.Rate"] = 118
    frame.loc[20, "boys"] += 40
    frame.loc[30, "pass_pct"] = 17.5
    return frame


def towns(seed=0, count=300):
    """Thefts at a rate that differs and drifts a little, in towns of 200 to a million people."""
    dice = np.random.default_rng(seed)
    people, rate = dice.lognormal(9.5, 1.5, count).astype(int) + 200, dice.gamma(6, 1e-4, count)
    years = [
        pd.DataFrame({"town": range(count), "year": year, "people": people}).assign(
            thefts=dice.poisson(people * rate * dice.lognormal(0, 0.08, count))
        )
        for year in range(2018, 2024)
    ]
    return pd.concat(years, ignore_index=True)
