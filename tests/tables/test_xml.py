from datetime import UTC, datetime

import pytest

from civicflow.errors import InputError
from civicflow.tables import xml
from civicflow.tables.options import ReadOptions, XmlPaths
from civicflow.tables.read import raw_tables, read_table
from civicflow.tables.stack import stacked

RSS = """<?xml version="1.0"?><rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>
<title>Opinions</title><item><title><![CDATA[Lee & Co v. <Ng>]]></title><link>https://example.org/1?a=1&b=2</link>
<pubDate>Tue, 04 Mar 2025 09:30:00 -0500</pubDate><dc:creator>Clerk</dc:creator>
<category>Civil</category><category>Tax</category><docket>24-100</docket></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><id>f</id><entry><id>urn:1</id><title>One</title>
<link rel="self" href="https://example.org/self"/><link href="https://example.org/1"/>
<updated>2025-03-04T14:30:00Z</updated><author><name>Clerk</name></author></entry></feed>"""
LIST = """<list xmlns="urn:a" xmlns:b="urn:b" year="2024"><info><by>Office</by></info>
<person id="1"><name><first>Ann</first></name><b:pay unit="USD">1.250</b:pay>
<alias>A</alias><alias>B</alias></person>
<person id="2"><name><first>Bo</first></name></person></list>"""


def read(text, rows=None, namespaces=None, **fields):
    paths = XmlPaths(rows, {name: (path, "; ", None) for name, path in fields.items()}, namespaces or {})
    content = text if isinstance(text, bytes) else text.encode()
    return stacked(
        raw_tables(content, "a.xml", ReadOptions(), paths=paths), "a.xml", ReadOptions(), needed=[]
    )


def test_rss_and_atom_give_the_same_columns_with_no_options():
    [rss], [atom] = (read_table(feed.encode(), "feed").to_dict("records") for feed in (RSS, ATOM))
    assert (rss["title"], rss["link"]) == ("Lee & Co v. <Ng>", "https://example.org/1?a=1&b=2")
    assert (rss["categories"], rss["docket"], rss["id"]) == ("Civil; Tax", "24-100", rss["link"])
    assert rss["published"] == atom["updated"] == datetime(2025, 3, 4, 14, 30, tzinfo=UTC)
    assert rss["author"] == atom["author"] == "Clerk"
    assert (atom["id"], atom["link"]) == ("urn:1", "https://example.org/1")


def test_a_feed_without_items_is_an_empty_table():
    frame = read("<rss><channel><title>None yet</title></channel></rss>")
    assert (len(frame), list(frame)) == (0, list(xml.FEED_COLUMNS))


def test_the_repeating_element_is_the_row_and_all_that_it_holds_is_a_column():
    first, second = read(LIST).to_dict("records")
    assert first == {"id": 1, "name.first": "Ann", "pay.unit": "USD", "pay": 1.25, "alias": "A; B"}
    assert second["name.first"] == "Bo"


@pytest.mark.parametrize("rows", ["person", "//person", "/list/person", "//a:person", "(//person)[@id > 0]"])
def test_paths_work_with_or_without_prefixes(rows):
    frame = read(LIST, rows, {"a": "urn:a"}, who="name/first", pay="b:pay", aliases="count(alias)")
    assert frame[["who", "aliases"]].to_dict("list") == {"who": ["Ann", "Bo"], "aliases": [2, 0]}
    assert frame["pay"][0] == 1.25


def test_a_field_may_look_outside_its_row_unless_the_file_is_too_large_to_hold(monkeypatch):
    assert read(LIST, "person", by="../info/by", year="/list/@year").iloc[1].tolist() == ["Office", 2024]
    monkeypatch.setattr(xml, "MAX_TREE_BYTES", 10)
    assert read(LIST, "person[@id='2']", who="name/first")["who"].tolist() == ["Bo"]
    with pytest.raises(InputError, match="one row at a time"):
        read(LIST, "person", by="../info/by")


def test_entities_are_never_resolved(tmp_path):
    (secret := tmp_path / "own.txt").write_text("private")
    doctype = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}"><!ENTITY y "&z;&z;"><!ENTITY z "long">]>'
    for encoding in ("utf-8", "utf-16"):
        frame = read(f"{doctype}<a><b><c>&x;</c></b><b><c>&y; &amp; &#233;</c></b></a>".encode(encoding))
        assert frame["c"].tolist() == ["&x;", "&y; & é"]
        assert "never resolved" in frame.attrs["notes"][0]


@pytest.mark.parametrize("first", ["<img src=x>", "<18", "<none>", "<a year"])
def test_a_csv_file_whose_first_name_starts_as_a_tag_does_is_no_xml(first):
    assert list(read_table(f"{first},b\n1,2\n".encode(), "a.csv")) == [first, "b"]


def test_a_declared_encoding_is_used():
    text = '<?xml version="1.0" encoding="windows-1251"?><а><б><в>Да</в></б><б><в>Нет</в></б></а>'
    assert read_table(text.encode("cp1251"), "a.xml")["в"].tolist() == ["Да", "Нет"]


@pytest.mark.parametrize(
    ("text", "rows", "refusal"),
    [
        (LIST[:-20], None, "not whole, well-formed XML"),
        (
            "<Error><Code>AccessDenied</Code><Message>No</Message></Error>",
            None,
            "no list of rows .'AccessDenied No",
        ),
        ("<Error><Code>AccessDenied</Code></Error>", "person", "AccessDenied"),
        ("<html><body><p>Log in</p></body></html>", None, "web page"),
        ("<!DOCTYPE html><html><body><p>Log in<br></body></html>", None, "web page"),
        (LIST, "//persn", "Did you mean 'person'"),
        (LIST, "//c:person", "prefix 'c'"),
        (LIST, "//person/@id", "lead to elements"),
        (LIST, "//person[", "path"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, rows, refusal):
    with pytest.raises(InputError, match=refusal):
        read(text, rows)


def test_elements_that_pair_a_name_with_a_value_become_columns():
    year, sex = '<Dim Category="YEAR" Code="{}"/>'.format, '<Value id="SEX" value="{}"/>'.format
    frame = read(f"<d><o>{year(1990)}{sex('F')}</o><o>{sex('M')}{year(2000)}</o></d>")
    assert frame.to_dict("list") == {"YEAR": [1990, 2000], "SEX": ["F", "M"]}


@pytest.mark.parametrize(("group", "rows"), [("Series", None), ("Office", "Obs")])
def test_rows_keep_the_values_of_the_group_that_they_stand_in(group, rows):
    one = f'<{group} geo="{{}}"><unit>EUR</unit><Obs n="{{}}"/><Obs n="{{}}"/></{group}>'.format
    frame = read(f"<d>{one('FR', 1, 2)}{one('DE', 3, 4)}</d>", rows)
    assert frame.to_dict("list") == {
        f"{group}.geo": ["FR", "FR", "DE", "DE"],
        f"{group}.unit": ["EUR"] * 4,
        "n": [1, 2, 3, 4],
    }


@pytest.mark.parametrize("sample", [6, 1000])
def test_a_group_keeps_its_values_when_it_is_long_or_its_first_rows_are_not_chosen(monkeypatch, sample):
    monkeypatch.setattr(xml, "SAMPLE", sample)
    one = "<g><name>{}</name><o k='0'><v>0</v></o><o k='0'/><x/><o k='1'><v>{}</v></o></g>".format
    frame = read(f"<r>{one('A', 1)}{one('B', 2)}</r>", "//o[@k='1']")
    assert frame.to_dict("list") == {"g.name": ["A", "B"], "k": [1, 1], "v": [1, 2]}
