from pathlib import Path

import pytest

from tests import pdfs
from tests.scrapers.test_linked_files import feed, letter, word
from tests.tables.conftest import workbook  # noqa: F401
from tests.tables.test_stack import zipped

TOWNS = [["Town", "Men", "Women"], *([f"Town {n}", 120 + n, 130] for n in range(4))]
PAGE = "<html><body><nav><a href='/help.pdf'>Help</a></nav><main><h1>Files</h1>{}</main></body></html>"
PROSE = letter(["The board met on Monday, and it adjourned."])
BOOKINGS = [row for n in range(6) for row in ([f"Lee {n}", f"B-{n}"], [f"Bail: ${n}00", f"Court: {n}"])]
FORM = pdfs.pdf([pdfs.table([["Name", "Booking"], *BOOKINGS], [16, 16])])


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def test_a_pdf_gives_its_list_with_no_choice_written(new):
    drafted = new(saved("a.pdf", pdfs.listing(pdfs.notices(20), per_page=12)))
    assert drafted.source == {"kind": "file", "path": "a.pdf", "key": ["Notice"]}
    assert len(drafted.collected()) == 20


@pytest.mark.parametrize(("more", "table"), [([], 1), (["--pick", "2"], 2), (["--example", "Town 3"], 2)])
def test_among_the_tables_of_a_pdf_the_largest_or_the_wanted_one_is_taken(new, more, table):
    towns = [[str(cell) for cell in row] for row in [*TOWNS, *TOWNS[1:]]]
    first = pdfs.table([pdfs.NOTICE_HEADER, *pdfs.notices(9)], pdfs.NOTICE_WIDTHS)
    drafted = new(saved("a.pdf", pdfs.pdf([first + pdfs.table(towns, [12] * 3, top=300)])), *more)
    assert drafted.source["table"] == table
    assert ("close call" in drafted.text) == (not more)


@pytest.mark.parametrize("content", [PROSE, FORM, word("Text"), zipped({"a.pdf": PROSE, "b.pdf": PROSE})])
def test_running_text_and_forms_are_collected_as_documents(new, content):
    drafted = new(saved("file", content))
    assert drafted.source["kind"] == "documents"
    assert drafted.collected()["text"].notna().all()


def test_a_scan_is_refused_with_the_way_to_add_text(new):
    drafted = new(saved("a.pdf", pdfs.pdf([[pdfs.picture()]])))
    assert (drafted.status, "ocrmypdf" in drafted.err) == (2, True)


def test_sheets_with_one_header_are_stacked(new, workbook):  # noqa: F811
    book = workbook({"About": [["Notes"]], "2023": TOWNS, "2024": [["Title"], *TOWNS]})
    drafted = new(saved("a.xlsx", book))
    assert drafted.source["sheet"] == "*"
    assert drafted.collected()["sheet"].tolist() == ["2023"] * 4 + ["2024"] * 4


def test_of_a_zip_file_the_members_like_the_largest_are_stacked(new):
    rows = "id,town\n1,Rye\n2,Dover\n3,Salem\n"
    drafted = new(saved("a.zip", zipped({"a.csv": rows, "b.csv": rows, "codes.csv": "code,means\nx,y\n"})))
    assert drafted.source["member"] == ["a.csv", "b.csv"]
    assert "key" not in drafted.source
    assert len(drafted.collected()) == 6


def test_a_saved_page_gives_its_table(new):
    rows = "".join(f"<tr><td>{name}<td>{men}" for name, men, _ in TOWNS[1:])
    drafted = new(saved("a.html", PAGE.format(f"<table><tr><th>Town<th>Men{rows}</table>")))
    assert drafted.collected()["Men"].tolist() == [120, 121, 122, 123]


def test_a_feed_and_other_xml_are_drafted_as_xml_whatever_the_site_calls_them(new, site):
    site.pages |= {"/feed": feed(1, 2), "/list": '<all><law id="1" on="x"/><law id="2" on="y"/></all>'}
    drafted = new(f"{site.url}/feed")
    assert (drafted.source["kind"], drafted.collected()["link"].tolist()) == ("xml", ["/c/1", "/c/2"])
    Path("mine.toml").unlink()
    assert new(f"{site.url}/list").source["rows"] == "/all/law"


def test_an_index_of_data_files_is_followed_in_its_best_format_and_to_its_next_page(new, site):
    def rows(years):
        links = (f"<li>Jobs of {y}: <a href='/{y}.pdf'>PDF</a> <a href='/{y}.CSV?v=1'>CSV</a>" for y in years)
        return f"<ul>{''.join(links)}</ul>"

    site.pages["/"] = PAGE.format(rows([2021, 2022, 2023]) + "<a rel=next href='/2'>Next</a>")
    site.pages["/2"] = PAGE.format(rows([2024]))
    site.pages |= {f"/{year}.CSV": f"id,jobs\n1,{year}\n2,0\n" for year in range(2021, 2025)}
    drafted = new(site.url)
    assert "key" not in drafted.source
    assert drafted.collected()["jobs"].tolist()[::2] == [2021, 2022, 2023, 2024]


def test_an_index_of_letters_gives_documents_but_a_list_of_cases_stays_a_list(new, site):
    site.pages |= {f"/{n}.pdf": PROSE for n in range(6)}
    site.pages["/"] = PAGE.format("".join(f"<p><a href='/{n}.pdf'>Minutes {n}</a>" for n in range(6)))
    assert new(site.url).collected()["title"].tolist() == [f"Minutes {n}" for n in range(6)]
    Path("mine.toml").unlink()
    cases = (
        f"<tr><td><a href='/{n}.pdf'>24-10{n}</a><td>Lee v. Harbor Freight {n}<td>March {n + 1}, 2024"
        for n in range(6)
    )
    site.pages["/"] = PAGE.format(f"<table><tr><th>Docket<th>Case<th>Filed{''.join(cases)}</table>")
    assert new(site.url).source["kind"] == "html"
