"""Disclosures of gifts as PDFs behind an index page, by officials and donors who do not exist."""

import random
import textwrap
from datetime import date, timedelta
from html import escape

from babel.dates import get_month_names

from civicflow.practice.web import Response, Routes, Row, not_found, page

GIFTS = [
    *(
        "concert tickets",
        "a watch",
        "a painting",
        "a weekend at a hotel",
        "a case of wine",
        "a return flight",
    ),
    *("a set of golf clubs", "a season ticket", "a dinner for eight", "a laptop"),
]
MONTHS = list(get_month_names(locale="en").values())
SENTENCES = [
    "On {received}, {donor} gave me {gift}, worth {amount}.",
    "I received {gift} from {donor} on {received}. Its value was {amount}.",
    "{donor} paid {amount} for {gift}, which I accepted on {received}.",
]
LINES_ON_A_PAGE = 24
LARGE_GIFT = 237_450
NOTICE = "Generated data, for practice. No record here describes a real person."


class GiftFilings:
    def __init__(self, count: int, seed: int) -> None:
        dice = random.Random(seed)
        self.gifts = {f"filing-{n:03}.pdf": _gifts(n, dice) for n in range(1, count + 1)}
        """The gifts in each file, by its name."""
        for planted in self.gifts.get("filing-004.pdf", [])[:1]:
            planted |= {"gift": "a painting", "amount": LARGE_GIFT}

    def routes(self) -> Routes:
        return {"/filings": lambda _: self._index(), r"/filings/([\w.-]+)": lambda _, name: self._file(name)}

    def _index(self) -> Response:
        links = [
            f'<li><a class="filing" href="/filings/{name}">{escape(name)}</a></li>' for name in self.gifts
        ]
        return page("Disclosures of gifts", f"<h1>Disclosures of gifts</h1><ul>{''.join(links)}</ul>")

    def _file(self, name: str) -> Response:
        if name not in self.gifts:
            return not_found()
        lines = ["Disclosure of gifts received in 2024", f"Filed by Generated Official {name[7:10]}", ""]
        for number, gift in enumerate(self.gifts[name], 1):
            day = gift["received"]
            written = {
                "received": f"{day.day} {MONTHS[day.month - 1]} {day.year}",
                "amount": f"${gift['amount']:,}",
            }
            sentence = SENTENCES[number % len(SENTENCES)].format(**gift | written)
            lines += [*textwrap.wrap(f"{number}. {sentence}", 72), ""]
        if not self.gifts[name]:
            lines.append("I received no gifts in this year.")
        pages = [lines[start : start + LINES_ON_A_PAGE] for start in range(0, len(lines), LINES_ON_A_PAGE)]
        return Response(pdf([[NOTICE, "", *lines] for lines in pages]), content_type="application/pdf")


def _gifts(number: int, dice: random.Random) -> list[Row]:
    """Generate an official's gifts. Every fifth official has two pages of them, and every seventh none."""
    count = 0 if number % 7 == 0 else 10 if number % 5 == 0 else dice.randint(1, 5)
    return [
        {
            "donor": f"Generated Company {chr(ord('A') + int(8 * dice.random() ** 2))}",
            "gift": dice.choice(GIFTS),
            "amount": 5 * round(dice.lognormvariate(5.3, 1.2) + 10),
            "received": date(2024, 1, 1) + timedelta(day),
        }
        for day in sorted(dice.sample(range(366), count))
    ]


def pdf(pages: list[list[str]], font: str = "Helvetica", size: int = 12) -> bytes:
    """A PDF with these lines of Latin text on each page, in a font that every reader has."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /{font} /Encoding /WinAnsiEncoding >>",
    ]
    for lines in pages:
        escaped = (line.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)") for line in lines)
        stream = (
            f"BT /F1 {size} Tf {1.5 * size:g} TL 72 780 Td\n"
            + "".join(f"({line}) '\n" for line in escaped)
            + "ET"
        )
        fonts = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {fonts} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n0000000000 65535 f \n{offsets}{trailer}".encode("cp1252")
