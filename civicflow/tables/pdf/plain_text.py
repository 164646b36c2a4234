"""Reads a PDF as plain text, in the order in which a person would read it."""

from itertools import pairwise

from civicflow.tables.pdf.areas import find_parts, text_columns
from civicflow.tables.pdf.furniture import PageLines, page_lines
from civicflow.tables.pdf.text import Line, Phrase, lines_of


def page_texts(content: bytes) -> tuple[list[str], list[int]]:
    """Return each page's text, with a line for each row of a table, and the numbers of scanned pages."""
    texts, scans = [], []
    for sheet in page_lines(content):
        texts.append(_text(sheet))
        if sheet.page.is_scan:
            scans.append(sheet.page.number)
    return texts, scans


def _text(sheet: PageLines) -> str:
    phrases = [phrase for line in sheet.lines for phrase in line.phrases]
    parts = find_parts(sheet.page, phrases, None)
    used = {id(word) for part in parts for phrase in part.phrases for word in phrase.words}
    rest = [phrase for phrase in phrases if id(phrase.words[0]) not in used]
    in_columns = len(text_columns(rest)) > 1
    # Columns of prose are read in the file's order. On other pages, such as forms, that order means nothing.
    lines = _in_file_order(rest) if in_columns else lines_of(rest)
    pieces = [(line, "  ".join(phrase.text for phrase in line.phrases)) for line in lines]
    pieces += [(part.lines[0], "\n".join(" | ".join(row).strip() for row in part.rows)) for part in parts]
    pieces.sort(key=lambda piece: piece[0].phrases[0].words[0].order if in_columns else piece[0].middle)
    text = [piece for _, piece in pieces[:1]]
    for (before, _), (line, piece) in pairwise(pieces):
        text.append(f"\n{piece}" if line.middle - before.middle > 1.9 * line.size else piece)
    if sheet.page.slanted:
        text.append("\n" + " ".join(word.text for word in sheet.page.slanted))
    return "\n".join(text)


def _in_file_order(phrases: list[Phrase]) -> list[Line]:
    runs: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.words[0].order):
        if runs and abs(phrase.middle - runs[-1][-1].middle) < 0.4 * phrase.size:
            runs[-1].append(phrase)
        else:
            runs.append([phrase])
    return [Line(run) for run in runs]
