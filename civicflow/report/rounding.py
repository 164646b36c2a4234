"""Rounding for the reader."""


def share(fraction: float) -> str:
    """Write a fraction as a whole percentage. What would round to none or all is "under 1%" or "over 99%"."""
    if 0 < fraction < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def percent(share: float) -> str:
    """Write a fraction as a percentage, with the decimals needed to tell it from 0% and 100%."""
    for digits in range(6):
        if 0 < round(share * 100, digits) < 100:
            return f"{share:.{digits}%}"
    return f"{share:.0%}"


def decimals(value: float | None, places: int = 2) -> float | None:
    """Round a figure for a table. A gap stays a gap, and a negative zero loses its sign."""
    return None if value is None else round(value, places) + 0.0
