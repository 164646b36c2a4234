"""Text compressed to stand in a script of the page. packing.js unpacks it."""

import gzip
import re

import numpy as np

DIGITS = bytes(code for code in range(40, 127) if chr(code) not in "<\\").ljust(256)
"""The 85 characters that need no escape in a script's string. Base 64 would take 7% more room."""
PACKED = re.compile(rb'("gzip:[(-~]+")')


def packed(text: bytes) -> str:
    """A quoted string: `gzip:`, the number of bytes that pad the end, and five digits for each four bytes."""
    squeezed = gzip.compress(text, 6, mtime=0)
    padding = -len(squeezed) % 4
    words = np.frombuffer(squeezed + bytes(padding), ">u4").astype(np.uint32)
    digits = np.empty((len(words), 5), np.uint8)
    for place in reversed(range(5)):
        words, digits[:, place] = np.divmod(words, 85)
    return f'"gzip:{padding}{digits.tobytes().translate(DIGITS).decode()}"'
