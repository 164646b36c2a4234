"""Puts a cluster's traits and figures into words."""

from civicflow.analysis.cluster.result import NO, YES, Level, Statistic, Trait
from civicflow.report.wording import amount, label, unit
from civicflow.words import listed, share


def figure(value: float, digits: int = 3) -> str:
    """Write a number with so many significant digits, but with every digit before the decimal point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e18 else f"{value:,.{digits}g}"


def figures_in_words(column: str, statistic: Statistic, *values: float) -> list[str]:
    """Write figures with as many digits as tell the first two apart, and say what the first one is."""
    least = 2 if max(map(abs, values)) < 10 else 3
    digits = next((n for n in range(least, 17) if figure(values[0], n) != figure(values[1], n)), least)
    first, *others = (amount(column, figure(value, digits)) for value in values)
    if unit(column)[:1].isalpha():  # A sign such as $ is written each time, and a word only once.
        others = [figure(value, digits) for value in values[1:]]
    return [f"{'on average' if statistic == 'mean' else 'typically'} {first}", *others]


def traits_in_words(traits: list[Trait], levels: dict[str, Level], *, figures: bool = True) -> str:
    """Write traits as a phrase, such as: higher income (typically 61 against 40 for the rest)."""
    phrases: list[str] = []
    for trait in traits:
        here, elsewhere, higher = trait.here, trait.elsewhere, trait.here > trait.elsewhere
        if level := levels.get(trait.column):
            value, name = level.value, label(level.column)
            if (value, level.other) == (YES, NO) and "?" not in name:
                words = f"{name} {'more' if higher else 'less'} common"
            else:
                if level.other and not higher:
                    value, here, elsewhere, higher = level.other, 1 - here, 1 - elsewhere, True
                words = f"{'more' if higher else 'less'} often “{value}” for {name}"
            first, second = (share(fraction) for fraction in (here, elsewhere))
        else:
            words = f"{'higher' if higher else 'lower'} {label(trait.column)}"
            first, second = figures_in_words(trait.column, trait.statistic, here, elsewhere)
        phrases.append(
            f"{words} ({first} against {second}{'' if phrases else ' for the rest'})" if figures else words
        )
    return listed(phrases) or "near the middle in every column"
