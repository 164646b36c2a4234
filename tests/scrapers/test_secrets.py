import logging

import pytest

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.job import Input
from civicflow.scrapers.warc import write_warc
from civicflow.storage import archive
from civicflow.storage.database import open_database
from tests.scrapers.scripted import ITEMS, Answer, items, redirect

KEY = "k3y/never+stored"
KEYED = (
    ITEMS
    + """
next = "a[rel=next]"
params = { key = { env = "SITE_KEY" }, open = "yes" }
headers = { Authorization = { env = "SITE_KEY", prefix = "Bearer " }, Accept-Language = "mn" }
cookies = { pass = { env = "SITE_KEY" } }
"""
)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SITE_KEY", KEY)


def carries_key(asked):
    return "never" in f"{asked.target} {asked.headers}"


def test_keys_and_cookies_reach_the_site_and_nothing_else(gather, server, home, tmp_path, caplog):
    def echo(asked):
        link = asked.target.replace("/", "/2", 1)
        headers = {"Set-Cookie": "session=never-archived", "X-Echo": asked.headers["authorization"]}
        return Answer(items("a", next=link, more=asked.query["key"]), headers=headers)

    server.pages |= {"/": echo, "/2": items("b")}
    with caplog.at_level(logging.DEBUG):
        result = gather(server.url + "/", KEYED)
    last = server.log[-1]
    assert last.query == {"key": KEY, "open": "yes"}
    assert last.headers["authorization"] == f"Bearer {KEY}"
    assert last.headers["cookie"] == f"pass={KEY}; session=never-archived"

    write_warc(archive.pages_of(open_database(), "study"), tmp_path / "all.warc")
    kept = [path.read_bytes() for path in [tmp_path / "all.warc", *home.glob("civicflow.db*")]]
    assert b"<li>b</li>" in kept[0]
    assert not any(b"never" in content for content in [*kept, caplog.text.encode(), repr(result).encode()])


def test_a_key_in_the_query_is_not_sent_for_robots_txt(gather, server):
    server.pages["/"] = items("a")
    gather(server.url + "/", KEYED)
    assert server.log[0].target == "/robots.txt"
    assert server.log[-1].query["key"] == KEY


def test_an_error_page_that_quotes_the_key_is_reported_without_it(gather, server):
    server.pages["/"] = f"<title>Error: bad key {KEY}</title>"
    with pytest.raises(CivicflowError, match="bad key") as caught:
        gather(server.url, KEYED)
    assert "never" not in str(caught.value)


def test_a_key_does_not_cross_a_redirect_to_another_of_the_sources_hosts(gather, server, other_server):
    server.pages["/"] = lambda asked: redirect(other_server.url + asked.target)
    other_server.pages["/"] = items("a")
    gather(server.url + "/", KEYED + f'hosts = "{other_server.url}"')
    assert not any(map(carries_key, other_server.log))
    assert other_server.log[-1].headers["accept-language"] == "mn"


def test_a_key_is_not_sent_to_an_input_address(gather, server, other_server):
    other_server.pages["/"] = items("a")
    gather(server.url, KEYED, input=Input(other_server.url, other_server.url))
    assert server.log == []
    assert not any(map(carries_key, other_server.log))


def test_a_scrapers_key_is_sent_but_is_no_part_of_the_pages_name(gather, server, monkeypatch):
    def scraper(site):
        yield {"name": site.index(params={"key": site.secret("SITE_KEY")}).text_of("li")}

    server.pages["/"] = items("a")
    gather(server.url, scraper=scraper)
    assert server.log[-1].query == {"key": KEY}
    monkeypatch.delenv("SITE_KEY")
    assert gather(server.url, scraper=scraper, offline=True).column("name") == ["a"]


@pytest.mark.parametrize("login", ["tribune", "Chicago Tribune", "desk@tribune.example", "20240517"])
@pytest.mark.parametrize("sent_as", ["params.login", "headers.X-User", "cookies.user", "params.password"])
def test_a_secret_that_is_also_a_word_in_a_record_leaves_the_record_as_it_is(
    gather, server, monkeypatch, login, sent_as
):
    monkeypatch.setenv("SITE_KEY", login)
    server.pages["/"] = items(f"chicago {login}", login)
    result = gather(server.url, ITEMS + sent_as + ' = { env = "SITE_KEY" }')
    assert result.column("name") == [f"chicago {login}", login]


def test_a_login_that_a_link_repeats_is_not_archived(gather, server, monkeypatch, tmp_path):
    monkeypatch.setenv("SITE_KEY", "tribune")
    server.pages |= {"/": items("a", next="/2?login=tribune"), "/2": items("b")}
    gather(server.url, ITEMS + 'next = "a"\nparams.login = { env = "SITE_KEY" }')
    assert server.log[-1].query == {"login": "tribune"}
    write_warc(archive.pages_of(open_database(), "study"), tmp_path / "all.warc")
    assert b"tribune" not in (tmp_path / "all.warc").read_bytes()


def test_a_password_in_an_address_is_refused_without_being_shown():
    with pytest.raises(InputError) as caught:
        Input("x", "https://me:never@example.org/")
    assert "never" not in str(caught.value)
