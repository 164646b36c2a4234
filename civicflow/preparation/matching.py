"""Finds each key among another table's keys, where the two may write it differently."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.tables.keys import SEPARATOR, TEXT
from civicflow.text import normalise

# In other scripts a mark makes another letter or is a vowel: й is not и.
_ACCENT = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "–": "-"})


def plain(text: str) -> str:
    """Return text in lower case, with single spaces and no accents."""
    if text.isascii():
        return " ".join(text.lower().split())
    letters = unicodedata.normalize("NFKD", normalise(text)).casefold().translate(_PLAIN)
    return unicodedata.normalize("NFC", _ACCENT.sub("", letters))


def loose(keys: pd.Index) -> pd.Index:
    """Return the keys without case, accents or needless zeros. A space is kept only between two digits."""
    parts = pc.split_pattern(pa.table({"key": keys.astype("str")})["key"].combine_chunks(), SEPARATOR)
    flat = parts.flatten()
    is_odd = pc.invert(pc.ascii_is_printable(flat))
    mended = pa.array(map(plain, flat.filter(is_odd).to_pylist()), TEXT)
    flat = pc.replace_with_mask(pc.ascii_lower(flat), is_odd, mended)
    if pc.match_substring(flat, " ").true_count:
        for spaces in (r"(^|\P{Nd}) +", r" +(\P{Nd}|$)"):
            flat = pc.replace_substring_regex(flat, spaces, r"\1")
    has_point = pc.match_substring(flat, ".0").true_count
    digits = pc.replace_substring_regex(flat, r"^(\d+)\.0+$", r"\1") if has_point else flat
    bare = pc.ascii_lpad(pc.ascii_ltrim(digits, "0"), 1, "0")
    flat = pc.if_else(pc.ascii_is_decimal(digits), bare, flat)
    return pd.Index(
        pc.binary_join(type(parts).from_arrays(parts.offsets, flat), pa.scalar(SEPARATOR, TEXT)), dtype="str"
    )


def partners(keys: pd.Index, other_keys: pd.Index, *, keys_differ: bool) -> NDArray[np.intp]:
    """Return each distinct key's place among the other table's distinct keys, or -1.

    A key that has no exact match takes the one that it equals loosely, if there is just one. With
    `keys_differ`, the keys are known to name different things, so no two of them may share a match.
    """
    found = _places(keys, other_keys)
    if not len(missed := np.flatnonzero(found < 0)) or other_keys.empty:
        return found
    theirs = loose(other_keys)
    single = np.flatnonzero(~theirs.duplicated(keep=False))
    found[missed] = np.append(single, -1)[_places(loose(keys[missed]), theirs[single])]
    if keys_differ:
        found[missed[pd.Series(found).duplicated(keep=False).to_numpy()[missed]]] = -1
    return found


def _places(keys: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """Do what `among.get_indexer(keys)` does, without turning each text into a Python object."""
    ours, theirs = (pa.array(side, TEXT) for side in (keys, among))
    return np.array(pc.index_in(ours, theirs).fill_null(-1), np.intp)
