"""Which row of another table each key stands for, where the two tables may write a key differently."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.tables.keys import SEPARATOR
from civicflow.text import normalise

# In other scripts a mark makes another letter or is a vowel: й is not и.
_ACCENT = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "–": "-"})
_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_ZEROS = re.compile(r"0*(\d+?)(?:\.0+)?")


def plain(text: str) -> str:
    """Text in lower case, with single spaces and no accents."""
    if text.isascii():
        return " ".join(text.lower().split())
    letters = unicodedata.normalize("NFKD", normalise(text)).casefold().translate(_PLAIN)
    return unicodedata.normalize("NFC", _ACCENT.sub("", letters))


def loose(key: str) -> str:
    """A key without its case, spacing and accents, and with no leading zeros in a part that is all digits."""
    parts = (_SPACE.sub("", plain(part)) for part in key.split(SEPARATOR))
    return SEPARATOR.join(code[1] if (code := _ZEROS.fullmatch(part)) else part for part in parts)


def partners(keys: pd.Index, other_keys: pd.Index, *, keys_differ: bool) -> NDArray[np.intp]:
    """For each distinct key, its place among the other table's distinct keys, or -1.

    A key that has no exact match takes the one that it equals loosely, if there is just one. With
    `keys_differ`, the keys are known to name different things, so no two of them may share a match.
    """
    found = _places(keys, other_keys)
    if not len(missed := np.flatnonzero(found < 0)) or other_keys.empty:
        return found
    theirs = pd.Series(range(len(other_keys)), other_keys.map(loose))
    ours = keys[missed].map(loose)
    found[missed] = theirs[~theirs.index.duplicated(keep=False)].reindex(ours).fillna(-1).to_numpy("int64")
    if keys_differ:
        found[missed[pd.Series(found).duplicated(keep=False).to_numpy()[missed]]] = -1
    return found


def _places(keys: pd.Index, among: pd.Index) -> NDArray[np.intp]:
    """As `among.get_indexer(keys)`, which would first turn each text into a Python object."""
    ours, theirs = (pa.array(side, pa.large_string()) for side in (keys, among))
    return np.array(pc.index_in(ours, theirs).fill_null(-1), np.intp)
