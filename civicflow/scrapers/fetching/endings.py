"""Telling from its last bytes whether a reply of no stated length is whole."""

import csv
import json
import re

LINES_COMPARED = 200


def shows_its_end(body: bytes) -> bool:
    """Whether a body is a page with its closing tag, or whole JSON."""
    if body.lstrip()[:1] not in (b"[", b"{"):
        return (
            bool(re.search(rb"(?i)</(html|body)", body)) and body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"<"
        )
    try:
        json.loads(body.decode("latin-1"), strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def stops_within_a_line(body: bytes) -> bool:
    """Whether a body is lines of text, the last of which has no line break after it."""
    is_text = b"\n" in body and b"\0" not in body and not body.rstrip().endswith((b">", b"}"))
    return is_text and not body.endswith((b"\n", b"\r"))


def sign_of_a_cut(body: bytes, earlier: bytes) -> str | None:
    """Return what shows that a last line is cut short, by the lines before it or by the `earlier` copy."""
    if earlier.endswith(b"\n") or (earlier != body and earlier.startswith(body)):
        return "unlike the last one, it stops within a line"
    if len(body) % 4096 == 0:
        return "its size is that of a full buffer"
    *lines, last = body[-1 << 20 :].decode("latin-1").replace("\r", "").split("\n")[-LINES_COMPARED:]
    if len(lines := [line for line in lines[1:] if line]) < 2:
        return None
    if last.count('"') % 2 and not any(line.count('"') % 2 for line in lines):
        return "its last line ends within quotation marks"
    separator = max(",;\t|", key=lambda mark: min(line.count(mark) for line in lines))
    *rows, end = (next(csv.reader([line[:100_000]], delimiter=separator)) for line in [*lines, last])
    if len(end) < min(map(len, rows)):
        return "its last line has fewer cells than the others"
    if len(rows) >= 20 and len(end) > 1 and len(end[-1]) < min(len(row[-1]) for row in rows):
        return "its last cell is shorter than that of any line before"
    return None
