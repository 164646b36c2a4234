"""Links the names of places and organisations that two tables spell differently.

A wrong link is worse than none, since a person can make the missing ones on the review sheet. So a name is
linked only to a clear best match, and never on a score alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from civicflow.errors import InputError
from civicflow.preparation.names import Name, parse

GUESSES, LEAST_LIKENESS = 3, 60
"""How many near names the review sheet offers, and from what score out of 100."""
LEAST_LETTERS = 9
"""Of a word with a slip in it. Shorter words a letter apart are often two places: Johnson and Johnston."""
MOST_PAIRS, PAIRS_AT_ONCE = 2_000_000_000, 20_000_000
SAME, LACKS_KIND, SLIP = "the same name", "one name lacks its kind", "one letter differs"


@dataclass(frozen=True)
class Link:
    match: str | None
    why: str
    guesses: Sequence[str] = ()


def link_names(names: Sequence[str], others: Sequence[str], taken: Mapping[str, str]) -> dict[str, Link]:
    """Find each name among the others. `taken` holds the names that are linked already, and to what."""
    if len(names) * len(others) > MOST_PAIRS:
        raise InputError(
            f"{len(names):,} names are too many to compare with {len(others):,}. "
            "Name a column that must be equal, such as the state, with within."
        )
    parsed = {text: parse(text) for text in [*names, *others, *taken]}
    by_core, by_start = defaultdict(list), defaultdict(list)
    for other in others:
        by_core[parsed[other].core].append(other)
        by_start[_start(parsed[other])].append(other)
    links = {
        name: _same_name(parsed[name], {other: parsed[other] for other in by_core[parsed[name].core]})
        for name in names
        if parsed[name].core in by_core
    }
    rest, cores = [name for name in names if name not in links], list(by_core)
    for name, nearest in zip(rest, _nearest([parsed[name].core for name in rest], cores), strict=True):
        link = _near_name(parsed[name], {text: parsed[text] for c in nearest for text in by_core[c]})
        # For Iran, "Iran, Islamic Rep." is a better guess than Iraq.
        alike = by_start[_start(parsed[name])]
        guesses = sorted(alike, key=lambda text: -fuzz.ratio(name, text)) if len(alike) <= GUESSES else []
        links[name] = replace(link, guesses=[*dict.fromkeys([*guesses, *link.guesses])][: GUESSES + 1])

    claims = defaultdict(list)
    for name, match in [*taken.items(), *((name, found.match) for name, found in links.items())]:
        claims[match].append(name)
    for name, found in links.items():
        rivals = (other for other in claims[found.match] if other != name)
        if found.match and (
            rival := next((r for r in rivals if _yields(found, parsed[name], parsed[r])), "")
        ):
            links[name] = replace(found, match=None, why=f"{rival} has the same match")
    return links


def _start(name: Name) -> str:
    """Return the first letters of a name's first word, which Russia shares with Russian Federation."""
    return "".join(name.words[:1])[:5]


def _same_name(name: Name, candidates: Mapping[str, Name]) -> Link:
    fitting = [text for text, other in candidates.items() if _may_be_one(name, other)]
    # Baltimore could be the city or the county, even where the other table calls one of them just that.
    best = [text for text in fitting if name.kinds and candidates[text].kinds == name.kinds] or fitting
    if len(best) != 1:
        return Link(None, "several names fit" if best else "it is of another kind or region", [*candidates])
    other = candidates[best[0]]
    if name.may_be_a_person and other.may_be_a_person:
        return Link(None, "it may be a person's name", best)
    return Link(best[0], SAME if other.kinds == name.kinds else LACKS_KIND, best)


def _near_name(name: Name, candidates: Mapping[str, Name]) -> Link:
    close = [text for text, other in candidates.items() if OSA.distance(name.core, other.core) <= 2]
    if len(close) == 1 and _may_be_one(name, other := candidates[close[0]]) and _is_a_slip(name, other):
        if name.may_be_a_person or other.may_be_a_person:
            return Link(None, "it may be a person's name", [*candidates])
        return Link(close[0], SLIP, [*candidates])
    return Link(None, "no name is close enough" if len(close) < 2 else "several names fit", [*candidates])


def _may_be_one(name: Name, other: Name) -> bool:
    """Say whether kind and region allow one thing: a county is no city, nor Acme Inc Acme LLC."""
    regions = {name.region, other.region} - {""}
    return bool(name.core) and len(regions) < 2 and (name.kinds <= other.kinds or other.kinds <= name.kinds)


def _is_a_slip(name: Name, other: Name) -> bool:
    """Say whether one letter inside one long word is added, lost, changed or swapped with the next."""
    if len(name.words) != len(other.words):
        return False
    differing = [(a, b) for a, b in zip(name.words, other.words, strict=True) if a != b]
    return len(differing) == 1 and all(
        (a + b).isalpha()
        and a[0] == b[0]
        and max(len(a), len(b)) >= LEAST_LETTERS
        and OSA.distance(a, b) == 1
        for a, b in differing
    )


def _yields(found: Link, name: Name, rival: Name) -> bool:
    """Say whether a name must give up its match, because a rival that may be another thing has it too."""
    if name.core != rival.core:
        return found.why == SLIP
    if len({name.region, rival.region} - {""}) > 1:
        return True
    differ = (
        name.kinds != rival.kinds if name.is_a_place or rival.is_a_place else not _may_be_one(name, rival)
    )
    return differ and found.why != SAME


def _nearest(cores: Sequence[str], others: Sequence[str]) -> Iterator[list[str]]:
    at_once = max(PAIRS_AT_ONCE // max(len(others), 1), 1)
    for start in range(0, len(cores), at_once):
        part = cores[start : start + at_once]
        for scores in process.cdist(
            part, others, scorer=fuzz.ratio, score_cutoff=LEAST_LIKENESS, dtype=np.uint8, workers=-1
        ):
            near = np.flatnonzero(scores)
            yield [others[n] for n in near[np.argsort(255 - scores[near], kind="stable")[:GUESSES]]]
