"""Writes small PDF files for tests and benchmarks. All that they hold is generated."""

import random
import textwrap
import zlib
from datetime import date, timedelta

WIDTH, HEIGHT, SIZE, PITCH = 792, 612, 8, 10
LETTER = 0.6 * SIZE  # The width of every letter in Courier.
NOTICE_HEADER = ["Notice", "Date", "Employer", "City", "Workers"]
NOTICE_WIDTHS = [8, 12, 26, 14, 9]
WORDS = ["Harbor", "Summit", "Freight", "Bakery", "Logistics", "Mills", "Valley", "Clinic", "Works", "Press"]


def text(x, y, words, *, bold=False, size=SIZE, slant=False):
    """Words whose baseline starts `x` points from the left and `y` from the top."""
    escaped = words.replace("\\", r"\\").replace("(", r"\(").replace(")", r"\)")
    turn = "0.7 0.7 -0.7 0.7" if slant else "1 0 0 1"
    return f"BT /{'B' if bold else 'R'} {size} Tf {turn} {x:.2f} {HEIGHT - y:.2f} Tm ({escaped}) Tj ET"


def line(x0, y0, x1, y1):
    return f"0.5 w {x0:.2f} {HEIGHT - y0:.2f} m {x1:.2f} {HEIGHT - y1:.2f} l S"


def shade(x0, y0, x1, y1):
    return f"0.9 g {x0:.2f} {HEIGHT - y1:.2f} {x1 - x0:.2f} {y1 - y0:.2f} re f 0 g"


def picture():
    """An image over the whole page, as a scanner makes."""
    return f"q {WIDTH} 0 0 {HEIGHT} 0 0 cm BI /W 2 /H 1 /CS /G /BPC 8 /F /AHx ID 80f0> EI Q"


def pdf(pages, *, rotate=0, sideways=False, field=None):
    """A file of pages, each a list of marks. `sideways` turns the content, and `rotate` only its display."""
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /{} /Encoding /WinAnsiEncoding >>"
    kids = " ".join(f"{6 + 2 * n} 0 R" for n in range(len(pages)))
    form = "/AcroForm << /Fields [5 0 R] /DR << /Font << /R 3 0 R >> >> >>" if field else ""
    widget = f"<</Subtype/Widget/FT/Tx/T(name)/V({field})/DA(/R 8 Tf)/F 4/Rect[200 506 400 522]>>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        font.format("Courier"),
        font.format("Courier-Bold"),
        widget,
    ]
    box, turn = (f"{HEIGHT} {WIDTH}", f"0 1 -1 0 {HEIGHT} 0 cm ") if sideways else (f"{WIDTH} {HEIGHT}", "")
    for number, marks in enumerate(pages):
        stream = zlib.compress((turn + "\n".join(marks)).encode("cp1252")).decode("latin-1")
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {box}] /Rotate {rotate}"
            f" /Contents {7 + 2 * number} 0 R"
            f" /Resources << /Font << /R 3 0 R /B 4 0 R >> >> {'/Annots [5 0 R]' if field else ''} >>",
            f"<< /Length {len(stream)} /Filter /FlateDecode >>\nstream\n{stream}\nendstream",
        ]
    parts, offsets, at = ["%PDF-1.4\n"], [], 9
    for number, body in enumerate(objects, 1):
        offsets.append(f"{at:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        at += len(parts[-1])
    count = len(objects) + 1
    parts += [f"xref\n0 {count}\n0000000000 65535 f \n", *offsets]
    parts.append(f"trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{at}\n%%EOF\n")
    return "".join(parts).encode("latin-1")


def table(rows, widths, *, style="grid", top=70, left=40, header=True, drop=0):
    """The marks of a table. `widths` count letters, and the styles are grid, rules, stripes and plain.

    `drop` sets a cell at the top (0), in the middle (0.5) or at the foot (1) of its row.
    """
    edges = [left + LETTER * sum(widths[:n]) for n in range(len(widths) + 1)]
    marks, y = [], top
    for number, row in enumerate(rows):
        is_header = header and not number
        cells = [textwrap.wrap(cell, width - 2) for cell, width in zip(row, widths, strict=True)]
        bottom = y + PITCH * max(map(len, cells)) + (0 if style == "plain" else 4)
        if style == "stripes" and number % 2:
            marks.insert(0, shade(edges[0], y, edges[-1], bottom))
        for column, lines in enumerate(cells):
            spare = drop * (max(map(len, cells)) - len(lines))
            for at, words in enumerate(lines):
                is_amount = row[column].replace(",", "").isdigit() and column > 0
                x = edges[column + 1] - LETTER * (len(words) + 1) if is_amount else edges[column] + LETTER
                marks.append(text(x, y + PITCH * (at + 1 + spare) - 1, words, bold=is_header))
        if style == "grid" or (style == "rules" and (is_header or number == len(rows) - 1)):
            marks.append(line(edges[0], bottom, edges[-1], bottom))
        y = bottom
    if style in ("grid", "rules"):
        marks.append(line(edges[0], top, edges[-1], top))
    return marks + [line(x, top, x, y) for x in edges if style == "grid"]


def notices(count, seed=0, *, longest=2):
    """Rows of layoff notices. An employer's name of more than three words wraps."""
    chance = random.Random(seed)
    return [
        [
            f"N-{1000 + number % 9000}",
            str(date(2024, 1, 1) + timedelta(chance.randrange(365))),
            " ".join(chance.sample(WORDS, chance.randint(1, longest))),
            chance.choice(["Dover", "Fort Lee", "Salem"]),
            f"{chance.randint(5, 3000):,}",
        ]
        for number in range(count)
    ]


def listing(rows, *, per_page=30, style="grid", repeat_header=True, header=NOTICE_HEADER, **options):
    """A list of notices over several pages, with a running head and page numbers."""
    chunks = [rows[at : at + per_page] for at in range(0, len(rows), per_page)]
    pages = []
    for number, chunk in enumerate(chunks, 1):
        headed = repeat_header or number == 1
        pages.append(
            [
                text(40, 25, "Department of Labor"),
                text(600, 25, "Generated notices"),
                *table([header] * headed + chunk, NOTICE_WIDTHS, style=style, header=headed),
                text(40, 595, "Printed 2025-01-06"),
                text(600, 595, f"Page {number} of {len(chunks)}"),
            ]
        )
    return pdf(pages, **options)
