import asyncio
import gzip
import socketserver
import threading
import time
import traceback
from dataclasses import replace
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace

import pytest

from civicflow import progress
from civicflow.errors import CivicflowError, InputError, PassingFault
from civicflow.retry import retry_after
from civicflow.scrapers import conduct
from civicflow.scrapers.collect import collect
from civicflow.scrapers.fetching.connections import ConnectionPool
from civicflow.storage.database import open_database
from civicflow.storage.pacing import Turn, Turns
from tests.scrapers.scripted import ITEMS, PLACES, Answer, Scripted, in_turn, items, redirect

PAGED = ITEMS + 'next = "a[rel=next]"\n'


def gaps(log):
    return [b.at - a.at for a, b in pairwise(log)]


def test_the_user_agent_names_the_tool_and_the_contact(gather, server, monkeypatch):
    monkeypatch.setenv("CIVICFLOW_CONTACT", "desk@example.org")
    server.pages["/"] = items("a")
    assert gather(server.url, ITEMS).requests == 2
    assert [asked.target for asked in server.log] == ["/robots.txt", "/"]
    for asked in server.log:
        assert asked.headers["user-agent"].startswith("civicflow/")
        assert "desk@example.org" in asked.headers["user-agent"]


def test_a_python_scraper_cannot_disguise_itself(gather, server):
    server.pages["/"] = items("a")
    gather(server.url, scraper=lambda site: [{"n": site.index(headers={"user-agent": "Mozilla"}).status}])
    assert server.log[-1].headers["user-agent"].startswith("civicflow/")


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("User-agent: *\nDisallow: /*.pdf$", "/files/a.pdf", False),
        ("User-agent: *\nDisallow: /*.pdf$", "/files/a.pdf.html", True),
        ("User-agent: *\nDisallow: /a\nAllow: /a/open", "/a/open/1", True),
        ("User-agent: *\nAllow: /\n\nUser-agent: CivicFlow\nDisallow: /", "/a", False),
        ("\ufeffUser-agent: *\nDisallow: /", "/a", False),
        ("User-agent: other\nDisallow: /", "/a", True),
        (Answer("no", 403), "/a", True),
    ],
)
def test_robots_txt_is_read_as_the_rfc_has_it(gather, server, rules, path, allowed):
    server.pages |= {"/robots.txt": rules, path: items("a")}
    if allowed:
        assert gather(server.url + path, ITEMS).column("name") == ["a"]
    else:
        with pytest.raises(CivicflowError, match=r"robots\.txt forbids"):
            gather(server.url + path, ITEMS)
        assert server.targets() == []


def test_nothing_is_fetched_while_robots_txt_is_out_of_reach(gather, server):
    server.pages |= {"/robots.txt": Answer("", 503), "/": items("a")}
    with pytest.raises(PassingFault, match=r"robots\.txt"):
        gather(server.url, ITEMS)
    assert server.targets() == []


def test_a_redirect_is_held_to_robots_txt_too(gather, server):
    server.pages |= {"/robots.txt": "User-agent: *\nDisallow: /private", "/": redirect("/private")}
    with pytest.raises(CivicflowError, match="forbids"):
        gather(server.url, ITEMS)
    assert server.targets() == ["/"]


def test_robots_txt_is_followed_to_another_host(gather, server, other_server):
    server.pages |= {"/robots.txt": redirect(other_server.url + "/rules"), "/open": items("a")}
    other_server.pages["/rules"] = "User-agent: *\nDisallow: /closed"
    assert gather(server.url + "/open", ITEMS).column("name") == ["a"]
    with pytest.raises(CivicflowError, match=r"robots\.txt forbids"):
        gather(server.url + "/closed", ITEMS)


def test_a_request_keeps_its_turn_where_sleep_is_as_coarse_as_on_windows(gather, server, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    async def sleep_until(moment):
        clock.now = moment + 2 / 64

    monkeypatch.setattr(conduct, "time", clock)
    monkeypatch.setattr(conduct, "_sleep_until", sleep_until)
    monkeypatch.setattr(conduct, "TIMER_STEP", conduct.WINDOWS_TIMER_STEP)
    throttle = conduct.Throttle(open_database(), "host", gather.job(server.url, ITEMS + "rate = 1").source)
    monkeypatch.setattr(throttle, "wait_to_connect", lambda missed: pytest.fail("The turn was given up."))
    asyncio.run(throttle.wait_to_send(Turn(1.0, 1.0)))
    assert clock.now >= 1


def test_a_fractional_crawl_delay_is_obeyed(gather, server):
    server.pages |= {
        "/robots.txt": "User-agent: *\nCrawl-delay: 0.5",
        "/": items("a", next="/2"),
        "/2": items("b"),
    }
    gather(server.url, PAGED + "rate = 100")
    assert min(gaps(server.log)) > 0.4


def test_a_random_pause_comes_on_top_of_the_rate(gather, server):
    server.pages |= {"/": items("a", next="/2"), "/2": items("b")}
    gather(server.url, PAGED + "pause = [0.3, 0.35]")
    assert sum(gaps(server.log)) > 0.5


def test_two_crawls_of_one_host_share_its_rate(gather, server):
    server.pages["/item"] = items("a")
    each = ITEMS + "each.n = {first = 1, last = 10}\n"
    jobs = [gather.job(server.url + "/item?n={n}", each + "rate = 20") for _ in range(2)]
    threads = [
        threading.Thread(target=collect, args=(open_database(), replace(job, name=f"s{job.run}")))
        for job in jobs
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(server.log) == 22
    assert server.log[-1].at - server.log[0].at > 1


def test_turns_are_spaced_by_the_strictest_caller_and_wait_out_a_hold(db):
    slow, fast = Turns(db, "example.org"), Turns(db, "example.org")
    turns = [slow.take(100, 0), fast.take(1, 0), slow.take(100, 0), Turns(db, "example.com").take(1, 0)]
    assert [round(turn.monotonic - turns[0].monotonic, -1) for turn in turns] == [0, 100, 200, 0]
    slow.hold(1000)
    assert 990 < fast.held_for() <= 1000.01
    assert round(fast.take(1, 0).monotonic - turns[0].monotonic, -1) == 1000


def test_a_missed_turn_is_put_off_unless_another_is_queued_behind_it(db):
    turns = Turns(db, "example.org")
    first = turns.take(100, 0)
    moved = turns.take(100, 20, missed=first)
    others = turns.take(100, 0)
    again = turns.take(100, 0, missed=moved)
    assert [round(turn.stored - first.stored, -1) for turn in (moved, others, again)] == [20, 120, 220]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "120"}, 120),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "Fri, 31 Dec 1999 23:59:59 GMT", "date": "Fri, 31 Dec 1999 23:59:00 GMT"}, 59),
        ({"retry-after": "Fri, 31 Dec 1999 23:59:59 GMT"}, 0),
        ({"retry-after": "soon"}, 5),
        ({"retry-after": "-3"}, 5),
        ({"retry-after": "9" * 400}, 86400),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_every_form(headers, seconds):
    assert retry_after(headers, unreadable=5) == seconds


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_retry_comes_no_sooner_than_the_site_asks(gather, server, form):
    dated = {"Retry-After": formatdate(1001, usegmt=True), "Date": formatdate(1000, usegmt=True)}
    server.pages["/"] = in_turn(
        Answer("", 429, dated if form == "date" else {"Retry-After": "1"}), items("a")
    )
    assert gather(server.url, ITEMS).column("name") == ["a"]
    assert gaps(server.log)[-1] >= 1


def test_a_very_long_retry_after_ends_this_run_and_keeps_the_next_away(gather, server):
    server.pages["/"] = Answer("", 503, {"Retry-After": "7200"})
    for _ in range(2):
        with pytest.raises(CivicflowError, match="Run again after") as caught:
            gather(server.url, ITEMS)
        assert not isinstance(caught.value, PassingFault)
    assert len(server.log) == 2


def test_a_struggling_site_gets_wider_gaps(gather, server):
    server.pages["/"] = in_turn(*[Answer("", 503)] * 4, items("a", next="/2"))
    server.pages["/2"] = items("b")
    gather(server.url, PAGED + "rate = 25\nretries = 5")
    assert gaps(server.log)[-1] > 2 / 25


@pytest.mark.parametrize(
    "head",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: ",
    ],
)
def test_a_reply_that_drips_meets_the_total_timeout(gather, server, head):
    def drip(asked):
        asked.wire.write(head)
        while not server.closing.wait(0.02):
            asked.wire.write(b"x")

    server.pages["/"] = drip
    with pytest.raises(PassingFault, match="timed out"):
        gather(server.url, ITEMS + "timeout = 0.5\nretries = 0")


@pytest.mark.parametrize(
    "wire",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n<html><ul><li>a</li>",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\ne\r\n<ul><li>a</li>\r\n",
        b"HTTP/1.1 200 OK\r\n\r\n<html><ul><li>a</li>",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"
        + gzip.compress(items(*range(999)).encode())[:900],
    ],
    ids=["length", "chunked", "unframed", "gzip"],
)
def test_a_cut_body_is_never_taken_for_the_page(gather, server, wire):
    server.pages["/"] = lambda asked: asked.wire.write(wire) and None
    with pytest.raises(PassingFault, match="cut off"):
        gather(server.url, ITEMS)


def test_the_size_limit_holds_after_decompression(gather, server):
    server.pages["/"] = Answer(gzip.compress(b" " * 20_000_000), headers={"Content-Encoding": "gzip"})
    with pytest.raises(CivicflowError, match=r"over 1 MB.*max_mb"):
        gather(server.url, ITEMS + "max_mb = 1")
    assert server.targets() == ["/"]


@pytest.mark.parametrize("way", ["link", "redirect"])
def test_a_link_or_redirect_to_another_host_is_followed_only_if_it_is_named(
    gather, server, other_server, way
):
    other_server.pages["/"] = items("b")
    server.pages["/"] = items("a", next=other_server.url) if way == "link" else redirect(other_server.url)
    with pytest.raises(CivicflowError, match="not one of the source's hosts"):
        gather(server.url, PAGED)
    assert other_server.log == []
    assert gather(server.url, PAGED + f'hosts = ["{other_server.url}"]').column("name")[-1] == "b"


def test_only_web_addresses_are_followed(gather, server, tmp_path):
    (tmp_path / "page.html").write_text(items("private"))
    server.pages["/"] = redirect((tmp_path / "page.html").as_uri())
    with pytest.raises(CivicflowError, match="only plain http and https"):
        gather(server.url, ITEMS)


def test_a_redirect_loop_ends(gather, server):
    server.pages["/"] = redirect("/")
    with pytest.raises(CivicflowError, match="redirects more than"):
        gather(server.url, ITEMS)


def test_a_post_becomes_a_get_after_303_and_stays_after_307(gather, server):
    server.pages |= {"/": redirect("/b", 307), "/b": redirect("/c", 303), "/c": items("a")}
    gather(server.url, ITEMS + 'data = { q = "ө" }')
    assert [(asked.method, asked.form) for asked in server.log[1:]] == [("POST", [("q", "ө")])] * 2 + [
        ("GET", [])
    ]


def test_netrc_and_a_proxy_setting_leave_a_local_site_alone(
    gather, server, other_server, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", other_server.url)
    server.pages["/"] = items("a")
    gather(server.url, ITEMS)
    assert other_server.log == []
    assert not any("authorization" in asked.headers for asked in server.log)


def test_the_machines_proxy_carries_requests_to_other_sites(gather, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    server.pages["http://records.invalid/list"] = items("a")
    assert gather("http://records.invalid/list", ITEMS).column("name") == ["a"]


@pytest.mark.parametrize("password", ["Hunter2#x", "Hunter2/x", "Hunter2?x", "[Hunter2]", "1#Hunter2"])
def test_a_proxys_address_that_cannot_be_read_does_not_show_its_password(server, monkeypatch, password):
    proxy = server.url.replace("//", f"//me:{password}@")
    for name, value in {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="proxy's address") as raised:
        ConnectionPool("http://records.invalid", 1, None)
    assert "Hunter2" not in "".join(traceback.format_exception(raised.value))


def test_a_socks_proxy_is_given_the_sites_name(gather, server, monkeypatch):
    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            names.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            server.finish_request(self.request, self.client_address)

    names, server.pages["/list"] = [], items("a")
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        address = f"socks5h://127.0.0.1:{proxy.server_address[1]}"
        for name, value in {"http_proxy": address, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        assert gather("http://records.invalid/list", ITEMS).column("name") == ["a"]
    assert names == [b"records.invalid"]


def test_bytes_that_follow_a_reply_are_not_taken_for_the_next(gather, server):
    def twice(asked):
        for body in (items("a", next="/2"), items("stray")):
            asked.wire.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        server.closing.wait()

    server.pages |= {"/": twice, "/2": items("b")}
    assert gather(server.url, PAGED + "rate = 10\nretries = 0").column("name") == ["a", "b"]


def test_a_slow_check_does_not_use_up_the_time_of_other_pages(gather, server):
    server.pages |= {"/quick": items("a"), "/slow": lambda _: time.sleep(0.2) or items("b")}

    def scraper(site):
        pages = site.get_all(["/quick", "/slow"], check=lambda page: time.sleep(0.7 * ("quick" in page.url)))
        return [{"name": page.text_of("li")} for page in pages]

    assert gather(server.url, "timeout = 0.5\nretries = 0", scraper=scraper).column("name") == ["a", "b"]


def test_a_check_may_run_an_event_loop_of_its_own(gather, server):
    def scraper(site):
        return [site.index(check=lambda _: asyncio.run(asyncio.sleep(0, {"name": "a"}))).checked]

    server.pages["/"] = items("a")
    assert gather(server.url, scraper=scraper).column("name") == ["a"]


@pytest.mark.parametrize("size", [1, 200_000])
def test_a_check_that_fetches_is_refused(gather, server, size):
    server.pages["/"] = items("a" * size)
    with pytest.raises(InputError, match="must not fetch"):
        gather(server.url, scraper=lambda site: [site.index(check=lambda _: site.index())])


def test_an_unchanged_page_is_not_downloaded_again(gather, portal):
    first = gather(portal.url + "/places", PLACES)
    portal.log.clear()
    portal.places.rows[0]["title"] = "New"
    second = gather(portal.url + "/places", PLACES)
    assert [visit.status for visit in portal.log[1:]] == [200, 304, 304, 304, 304]
    assert second.rows[1:] == first.rows[1:]
    assert second.load.changed == 1


def test_a_date_from_the_second_of_the_reply_is_no_proof_of_no_change(gather, server):
    for modified, asks in [(1000, False), (990, True)]:
        server.pages["/"] = Answer(
            items("a"), headers={"Date": formatdate(1000), "Last-Modified": formatdate(modified)}
        )
        gather(server.url, ITEMS)
        gather(server.url, ITEMS)
        assert ("if-modified-since" in server.log[-1].headers) == asks


def test_ctrl_c_stops_a_crawl_that_waits_on_a_stalled_reply(gather, server):
    def stall(_):
        progress.interrupted.set()
        server.closing.wait()

    server.pages["/"] = stall
    try:
        with pytest.raises(CivicflowError, match="stopped"):
            gather(server.url, ITEMS + "timeout = 3600")
    finally:
        progress.interrupted.clear()
    deadline = time.monotonic() + 30
    while any(thread.name.startswith("civicflow-fetch") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_host_that_does_not_answer_is_named_plainly(gather):
    with Scripted() as gone:
        pass
    with pytest.raises(PassingFault, match=r"no connection \(Connection refused\)"):
        gather(gone.url, ITEMS)


def test_a_missing_key_is_the_users_to_mend(gather, server):
    with pytest.raises(InputError, match="SITE_TOKEN is not set"):
        gather(server.url, ITEMS + 'headers.X-Token = { env = "SITE_TOKEN" }')
    assert server.log == []
