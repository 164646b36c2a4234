"""Text compressed to stand in a script of the page. packing.js unpacks it."""

import gzip
import re

import numpy as np

DIGITS = bytes(code for code in range(40, 127) if chr(code) not in "<\\").ljust(256)
"""The 85 characters that need no escape in a script's string. Base 64 would take 7% more room."""
PACKED = re.compile(rb'("gzip:[(-~]+")')


def packed(text: bytes) -> str:
    """Compress bytes to a quoted string: `gzip:`, the length of the padding, and the digits in base 85."""
    squeezed = gzip.compress(text, 6, mtime=0)
    padding = -len(squeezed) % 4
    words = np.frombuffer(squeezed + bytes(padding), ">u4").astype(np.uint32)
    digits = np.empty((len(words), 5), np.uint8)
    for place in reversed(range(5)):
        words, digits[:, place] = np.divmod(words, 85)
    return f'"gzip:{padding}{digits.tobytes().translate(DIGITS).decode()}"'
