from hashlib import sha256
from urllib.parse import parse_qsl

import pytest
import sqlalchemy as sa
import zstandard

from civicflow.cli import main
from civicflow.errors import CivicflowError
from civicflow.scrapers.collect import fetch_share
from civicflow.scrapers.job import Input
from civicflow.scrapers.pages import files as page_module
from civicflow.scrapers.sample import sample
from civicflow.storage import archive
from civicflow.storage.database import open_database
from civicflow.storage.parse_cache import readings
from tests import pdfs
from tests.scrapers.scripted import Answer
from tests.tables.test_stack import zipped

FILES = 'kind = "file"\nlinks = "a.file"\n'
DOCUMENTS = 'kind = "documents"\nlinks = "a.file"\n'


def publish(server, files, path="/", more=""):
    """An index of files, each of which answers 304 while it is unchanged."""

    def answer(body):
        content = body.encode() if isinstance(body, str) else body
        headers = {"ETag": f'"{sha256(content).hexdigest()}"', "Content-Type": "application/octet-stream"}
        fresh, same = Answer(content, 200, headers), Answer(b"", 304, headers)
        return lambda asked: same if asked.headers.get("if-none-match") == headers["ETag"] else fresh

    rows = (f'<tr><td>No. {n}<td><a class="file" href="/{name}">Get</a>' for n, name in enumerate(files, 1))
    server.pages[path] = f"<html><body><table>{''.join(rows)}</table>{more}</body></html>"
    server.pages |= {f"/{n}": answer(b) if isinstance(b, str | bytes) else b for n, b in files.items()}


def letter(*pages):
    return pdfs.pdf([[pdfs.text(40, 60 + 12 * n, line) for n, line in enumerate(page)] for page in pages])


def word(*paragraphs):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = "".join(
        f"<w:p><w:r><w:t>{p}</w:t></w:r><w:del><w:t>struck</w:t></w:del></w:p>" for p in paragraphs
    )
    document = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
    return zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": document})


def feed(*numbers):
    items = (
        f"<item><guid>n{n}</guid><title><![CDATA[Case {n}]]></title><link>/c/{n}</link></item>"
        for n in numbers
    )
    return f"<rss><channel><title>Cases</title>{''.join(items)}</channel></rss>"


def test_linked_files_are_stacked_with_their_names_and_their_rows_of_the_index(server, gather):
    publish(server, {"a.csv": "Town,Jobs\nDover,5\n"}, more='<a rel="next" href="/2">Next</a>')
    publish(server, {"b.zip": zipped({"x.csv": "JOBS;town\n7;Salem\n"})}, "/2")
    found = gather(server.url, FILES + 'next = "a[rel=next]"\nrows = "tr"\nfields = { issue = "td" }')
    assert found.rows == [
        {"file": "a.csv", "issue": "No. 1", "Town": "Dover", "Jobs": 5},
        {"file": "b.zip", "issue": "No. 1", "Town": "Salem", "Jobs": 7},
    ]


def test_files_of_one_name_are_told_apart_by_their_paths(server, gather):
    publish(server, {"2023/data.csv": "a,b\nx,1\n", "2024/data.csv": "a,b\nx,1\n"})
    assert gather(server.url, FILES).column("file") == ["2023/data.csv", "2024/data.csv"]


def test_each_fetches_a_file_for_each_value(server, gather):
    server.pages |= {f"/{year}.csv": f"town,jobs\nDover,{year - 2000}\n" for year in (2023, 2024)}
    keys = 'kind = "file"\neach.year = { first = 2023, last = 2025 }\nexpect.max_failed = 0.4'
    found = gather(server.url + "/{year}.csv", keys)
    assert found.rows[1] == {"file": "2024.csv", "year": 2024, "town": "Dover", "jobs": 24}
    assert f"Missing: {server.url}/2025.csv" in " ".join(found.notes)


def test_a_linked_export_that_holds_only_its_first_rows_is_continued(server, gather):
    first = Answer("a,b\nx,1\n", headers={"Content-Type": "text/csv", "Link": '</rest.csv>; rel="next"'})
    publish(server, {"all.csv": first})
    server.pages["/rest.csv"] = Answer("a,b\ny,2\n", headers={"Content-Type": "text/csv"})
    assert gather(server.url, FILES).column("a") == ["x", "y"]


def test_an_unchanged_file_is_neither_downloaded_nor_parsed_again(server, gather, monkeypatch, db):
    files = {"a.pdf": pdfs.listing(pdfs.notices(12), per_page=8), "b.csv": "Notice,Workers\nN-1,5\n"}
    publish(server, files)
    first, parsed, read = gather(server.url, FILES), [], page_module.raw_tables
    monkeypatch.setattr(page_module, "raw_tables", lambda *a, **k: parsed.append(a[1]) or read(*a, **k))
    publish(server, files | {"b.csv": "Notice,Workers\nN-1,6\n"})
    second = gather(server.url, FILES)
    assert parsed == ["b.csv"]
    assert "if-none-match" in [asked for asked in server.log if asked.target == "/a.pdf"][1].headers
    assert (second.rows[:12], second.load.changes) == (first.rows[:12], 2)
    assert gather(server.url, FILES, offline=True).rows == second.rows
    assert [page.url for page in archive.pages_of(open_database(), "study")].count(f"{server.url}/a.pdf") == 2


@pytest.mark.parametrize(
    "bad", [Answer("Gone", 404), b"%PDF-1.4\ncut", "<html><body>Log in</body></html>", b""]
)
def test_one_bad_file_loses_neither_the_others_nor_its_own_last_rows(server, gather, bad):
    files = {"a.csv": "n,m\n1,1\n", "b.pdf": "n,m\n2,2\n", "c.csv": "n,m\n3,3\n"}
    publish(server, files | {"b.pdf": bad})
    with pytest.raises(CivicflowError, match=r"(?s)b\.pdf.*1 of 3 files failed.*expect\.max_failed"):
        gather(server.url, FILES)
    first = gather(server.url, FILES + "expect.max_failed = 0.4")
    assert first.column("n") == [1, 3]
    assert f"Missing: {server.url}/b.pdf" in " ".join(first.notes)
    assert [asked.target for asked in server.log].count("/a.csv") == 1
    publish(server, files | {"a.csv": bad})
    second = gather(server.url, FILES)
    assert sorted(second.column("n")) == [1, 2, 3]
    assert f"Stale: {server.url}/a.csv" in " ".join(second.notes)


def test_one_document_may_be_missing_but_not_two_of_five(server, gather):
    gone = Answer("Gone", 404)
    publish(server, {"a.txt": "A", "b.txt": gone, "c.txt": gone, "d.txt": "D", "e.txt": "E"})
    with pytest.raises(CivicflowError, match="2 of 5 files failed"):
        gather(server.url, DOCUMENTS)
    server.pages["/b.txt"] = "B"
    assert gather(server.url, DOCUMENTS).column("text") == ["A", "B", "D", "E"]


def grid_of_postbacks(server):
    """An ASP.NET grid of two pages. It sends the file of a row on whichever page it showed last."""
    shown = {}

    def answer(asked):
        target = dict(parse_qsl(asked.body.decode())).get("__EVENTTARGET", "page1")
        if target.startswith("row"):
            named = {"Content-Disposition": "attachment; filename=export.csv", "Content-Type": "text/csv"}
            return Answer(f"page,row\n{shown['page']},{target[-1]}\n", headers=named)
        shown["page"] = page = target[-1]
        link = "<a class={} href=\"javascript:__doPostBack('{}','')\">{}</a>".format
        rows = "".join(f"<tr><td>List {page}{n} <td>{link('file', f'row{n}', 'Get')}" for n in (1, 2))
        state = f"<input type=hidden name=__VIEWSTATE value={len(server.log)}>"
        onward = link("next", "page2", "Next") * (page == "1")
        return f"<html><body><form method=post>{state}<table>{rows}</table>{onward}</form></body></html>"

    server.pages["/"] = answer


def test_a_postback_downloads_its_file_while_the_site_still_shows_its_page(server, gather):
    grid_of_postbacks(server)
    found = gather(server.url, FILES + 'next = "a.next"')
    assert [(row["page"], row["row"]) for row in found.rows] == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert len(set(found.column("file"))) == 4
    assert gather(server.url, FILES + 'next = "a.next"').load.changes == 0
    assert gather(server.url, FILES + 'next = "a.next"', offline=True).rows == found.rows


def test_documents_behind_postbacks_are_keyed_by_the_words_of_their_rows(server, gather):
    grid_of_postbacks(server)
    found = gather(server.url, DOCUMENTS + 'next = "a.next"')
    assert [url.partition("#")[2] for url in found.column("url")] == [
        f"List {n} Get" for n in (11, 12, 21, 22)
    ]


def test_a_script_that_names_its_file_is_followed_and_any_other_stops_the_crawl(server, gather):
    publish(server, {"a.csv": "n,m\n1,1\n"}, more="<a class=file onclick=\"window.open('/b.csv')\">More</a>")
    server.pages["/b.csv"] = "n,m\n2,2\n"
    assert gather(server.url, FILES).column("n") == [1, 2]
    publish(server, {"a.csv": "n,m\n1,1\n"}, more='<a class=file href="javascript:save(7)">More</a>')
    with pytest.raises(CivicflowError, match="'More' has no address, and only a script can follow it"):
        gather(server.url, FILES)


@pytest.mark.parametrize("links", ['links = "a.file"', ""])
def test_a_search_form_leads_to_an_index_or_to_the_file_itself(server, gather, links):
    publish(server, {f"{year}.csv": f"n,m\n{year},1\n" for year in (2023, 2024)})
    server.pages["/"] = "<html><body><form action=/find method=post><input name=year></form></body></html>"
    found = "<html><body><a class=file href=/{}.csv>Get</a></body></html>" if links else "n,m\n{},1\n"
    server.pages["/find"] = lambda asked: found.format(dict(parse_qsl(asked.body.decode()))["year"])
    keys = f'kind = "file"\n{links}\neach.year = [2023, 2024]\nform.values.year = "{{year}}"'
    assert [(row["year"], row["n"]) for row in gather(server.url, keys).rows] == [(2023, 2023), (2024, 2024)]


def test_an_index_that_a_script_draws_is_read_in_the_browser_and_its_files_without_it(server, gather):
    publish(server, {"a.csv": "n,m\n1,1\n"})
    draw = "document.body.innerHTML = '<a class=file href=/a.csv>Get</a>'"
    server.pages["/"] = f"<html><body><script>{draw}</script></body></html>"
    assert gather(server.url, FILES + "browser = true").column("n") == [1]


def test_workers_share_out_the_files_and_each_is_downloaded_once(server, gather):
    publish(server, {f"{n}.csv": f"n,m\n{n},1\n" for n in range(9)})
    job = gather.job(server.url, FILES + "shares = 3")
    for share in (None, 0, 1, 2):
        fetch_share(open_database(), job, share)
    asked = [asked.target for asked in server.log]
    assert gather(server.url, FILES + "shares = 3").column("n") == list(range(9))
    assert [target for target in sorted(asked) if ".csv" in target] == [f"/{n}.csv" for n in range(9)]
    assert len(server.log) == len(asked)


def test_check_reads_a_few_files(server, gather):
    publish(server, {f"{n}.csv": f"n,m\n{n},1\n" for n in range(20)})
    found = sample(open_database(), gather.job(server.url, FILES))
    assert (found.problems, found.rows["n"].tolist()) == ([], [0, 1, 2])


@pytest.mark.parametrize("way", ["links", "url", "input", "python"])
def test_a_row_of_a_pdf_is_traced_to_its_page(server, gather, capsys, tmp_path, way):
    content = pdfs.listing(pdfs.notices(12), per_page=8)
    publish(server, {"list.pdf": content})
    key, url = 'key = "Notice"\n', f"{server.url}/list.pdf"
    if way == "python":
        gather(url, key, scraper=lambda site: site.index().records(pages="1-2"))
    else:
        given = Input("list.pdf", content=content) if way == "input" else None
        gather(*((server.url, key + FILES) if way == "links" else (url, key + 'kind = "file"')), input=given)
    assert main(["trace", "study", "source", "N-1010", "--pages", str(tmp_path)]) == 0
    assert "list.pdf, page 2\n" in capsys.readouterr().out
    assert (tmp_path / "list.pdf").read_bytes() == content


def test_a_web_page_is_a_file_only_if_its_table_is_named(server, gather):
    page = "<html><table><tr><th>Town<th>Jobs<tr><td>Dover<td>1250<tr><td>Rye<td>8</table></html>"
    publish(server, {"export.xls": page})
    for url, keys in [(server.url, FILES), (f"{server.url}/export.xls", 'kind = "file"\n')]:
        with pytest.raises(CivicflowError, match="web page"):
            gather(url, keys, input=Input(url, url=url))
        assert gather(url, f"{keys}table = 1", input=Input(url, url=url)).column("Jobs") == [1250, 8]


def test_a_python_scraper_reads_a_file_as_a_table(server, gather):
    publish(server, {"a.csv": "Report\n\ntown,jobs\nDover,5\nSalem,6\n"})
    found = gather(server.url, scraper=lambda site: site.get("/a.csv").read_table(rename={"jobs": "n"}))
    assert found.column("n") == [5, 6]
    assert "'Report'" in found.notes[0]


@pytest.mark.parametrize("kind", ["xml", "file"])
def test_a_feed_needs_no_options_and_keeps_the_items_that_drop_off(server, gather, kind):
    server.pages["/"] = feed(1, 2)
    assert gather(server.url, f'kind = "{kind}"').column("title") == ["Case 1", "Case 2"]
    for numbers in [(2, 3), ()]:
        server.pages["/"] = feed(*numbers)
        assert sorted(gather(server.url, f'kind = "{kind}"').column("link")) == ["/c/1", "/c/2", "/c/3"]


def test_a_feed_that_has_moved_on_entirely_may_have_lost_items(server, gather):
    server.pages["/"] = feed(1, 2)
    assert not gather(server.url, 'kind = "xml"').notes
    server.pages["/"] = feed(5, 6)
    assert "may have been missed" in gather(server.url, 'kind = "xml"').notes[0]


def test_a_feed_that_is_read_as_html_is_refused(server, gather):
    server.pages["/"] = feed(1, 2)
    with pytest.raises(CivicflowError, match='kind = "xml"'):
        gather(server.url, 'rows = "item"\nfields = { id = "guid", link = "link" }')


@pytest.mark.parametrize("paging", ['page = "p"', 'next = "more/@href"', 'offset = "skip"'])
def test_xml_in_pages_is_read_to_its_end(server, gather, paging):
    def answer(asked):
        at = int(asked.query.get("p") or int(asked.query.get("skip", 0)) // 2 + 1)
        rows = "".join(f'<b:law id="{2 * at + n}"><on>0{at}/01/24</on></b:law>' for n in (0, 1) if at < 3)
        more = '<more href="?p=2"/>' * (at == 1)
        return f'<laws xmlns:b="urn:b">{rows}{more}</laws>'

    server.pages["/"] = answer
    fields = 'fields = { id = "@id", on = { xpath = "on", format = "%d/%m/%y" } }'
    found = gather(server.url, f'kind = "xml"\nrows = "//b:law"\n{fields}\n{paging}')
    assert [(row["id"], row["on"].day) for row in found.rows] == [(2, 1), (3, 1), (4, 2), (5, 2)]


def test_documents_give_a_row_each_with_their_text(server, gather):
    named = {"Content-Disposition": "attachment; filename=a.pdf; filename*=UTF-8''%D0%94%201.pdf"}
    files = {
        "get?id=1": Answer(letter(["Dear Sir"], ["Yours"]), headers=named),
        "b.docx": word("One", "Two"),
        "c.html": "<html><nav>Menu</nav><main><h1>Order</h1><p>It is <b>so</b>.<script>x</script></main>",
        "d.txt": "Plain\r\ntext",
        "e.pdf": pdfs.pdf([[pdfs.picture()]]),
        "f.zip": zipped({"in/g.txt": "Packed"}),
    }
    publish(server, files)
    found = gather(server.url, DOCUMENTS)
    assert list(found.frame) == ["url", "name", "sha256", "pages", "text"]
    assert [(row["name"], row["pages"], row["text"]) for row in found.rows] == [
        ("Д 1.pdf", 2, "Dear Sir\fYours"),
        ("b.docx", 1, "One\nTwo"),
        ("c.html", 1, "Order\nIt is so."),
        ("d.txt", 1, "Plain\ntext"),
        ("e.pdf", 1, None),
        ("g.txt", 1, "Packed"),
    ]
    assert found.rows[1]["sha256"] == sha256(files["b.docx"]).hexdigest()
    assert found.rows[5]["url"] == f"{server.url}/f.zip#in/g.txt"
    assert "e.pdf: a scan has no text" in found.notes[0]


def test_an_opendocument_text_has_its_headings_tables_and_pages_but_no_comments_or_deletions(gather):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text", "table")
    )
    cell = "<table:table-cell{}><text:p>{}</text:p></table:table-cell>".format
    body = f"""
        <text:tracked-changes><text:p>struck</text:p></text:tracked-changes>
        <text:h>Gifts</text:h>
        <text:p>A<text:s/><text:span>watch</text:span><office:annotation><text:p>Hm</text:p></office:annotation
            ><text:tab/>$50<text:note><text:note-citation>1</text:note-citation><text:note-body
            ><text:p>Estimated</text:p></text:note-body></text:note></text:p>
        <text:soft-page-break/>
        <table:table><table:table-row>{cell(' table:number-columns-repeated="2"', "0")}{cell("", "7")}
        </table:table-row></table:table>"""
    content = f"<office:document-content {spaces}><office:text>{body}</office:text></office:document-content>"
    files = {"a.odt": zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})}
    [row] = gather(None, 'kind = "documents"\npath = "a.odt"', files=files).rows
    assert (row["pages"], row["text"]) == (2, "Gifts\nA watch\t$50 [Estimated]\f0 | 0 | 7")


def test_documents_may_be_in_a_zip_file_on_disk(gather):
    files = {"all.zip": zipped({"a.pdf": letter(["Hello"]), "b.txt": "No"})}
    found = gather(None, 'kind = "documents"\npath = "all.zip"\nmember = "*.pdf"', files=files)
    assert (found.column("url"), found.column("text")) == (["all.zip#a.pdf"], ["Hello"])


def test_a_replaced_document_is_a_difference_of_text_and_both_copies_are_saved(
    server, gather, capsys, tmp_path
):
    lines = [f"Line {n} of the declaration" for n in range(30)]
    old, new = (letter(lines, [*lines, f"I own {n} houses"]) for n in (3, 1))
    for content in (old, new, Answer("<html><body>Please log in</body></html>")):
        publish(server, {"Ann%20Lee.pdf": content, "run.exe": "text", "b.txt": "text"})
        found = gather(server.url, DOCUMENTS)
    assert found.load.changes == 0
    assert main(["changes", "study", "--since", "1"]) == 0
    shown = capsys.readouterr().out
    assert "page 2\n        - I own 3 houses\n        + I own 1 houses\n" in shown
    assert "Line 5" not in shown
    assert main(["trace", "study", "source", "name=Ann Lee.pdf", "--pages", str(tmp_path / "t")]) == 0
    assert {path.read_bytes() for path in (tmp_path / "t").glob("Ann Lee*.pdf")} == {old, new}
    assert main(["export", "study", "source", "--to", str(tmp_path / "e"), "--as-of", "1"]) == 0
    assert sorted(path.name for path in (tmp_path / "e").iterdir()) == [
        "Ann Lee.pdf",
        "b.txt",
        "run.exe.bin",
        "source.csv",
    ]
    assert (tmp_path / "e" / "Ann Lee.pdf").read_bytes() == old


def test_a_forgotten_document_leaves_no_remembered_text(server, gather):
    publish(server, {"a.pdf": letter(["Private"]), "b.pdf": letter(["Public"])})
    gather(server.url, DOCUMENTS)
    assert main(["forget", "study", "source", f"{server.url}/a.pdf", "--reason", "Sealed"]) == 0
    with open_database().connect() as connection:
        kept = [zstandard.decompress(body) for body in connection.scalars(sa.select(readings.c.body))]
    assert [b"Public" in body for body in kept] == [True]
