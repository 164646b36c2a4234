import pytest

from civicflow.errors import CivicflowError
from civicflow.practice.web import Response, json

SLOW_WAYS = """
const chained = (left, then) =>
  setTimeout(() => { add("timeout"); left ? chained(left - 1, then) : then(); }, 40);
const ticking = then => {
  let left = 4;
  const id = setInterval(() => { add("interval"); if (!--left) { clearInterval(id); then(); } }, 60);
};
const asking = then => {
  const request = new XMLHttpRequest();
  request.open("GET", "/word");
  request.onload = () => { add("request"); then(); };
  request.send();
};
add("first");
const fetching = async () => add(await (await fetch("/word")).json());
chained(3, () => ticking(() => asking(() => setTimeout(fetching, 300))));
"""


def test_a_page_is_read_only_when_its_timers_and_requests_have_all_ended(items, portal):
    portal.routes["/word"] = lambda _: json("last")
    portal.latency = 0.1
    assert items(SLOW_WAYS) == ["first", *["timeout"] * 4, *["interval"] * 4, "request", "last"]


def test_old_rows_under_a_spinner_are_not_taken_for_the_next_page(items):
    script = """add("one");
    more.onclick = () => {
      more.innerText = "Loading";
      setTimeout(() => { list.replaceChildren(); add("two"); more.remove(); }, 1500);
    };"""
    assert items(script, "<button id=more>More</button>", next="#more") == ["one", "two"]


def test_a_page_with_a_clock_and_a_heartbeat_is_still_read(items):
    script = """add("one");
    setInterval(() => { clock.innerText = Date.now(); }, 50);
    (function beat() { setTimeout(beat, 20); })();"""
    assert items(script, "<p id=clock></p>", browser={"patience": 2}) == ["one"]


def test_a_page_that_is_still_growing_when_patience_ends_is_not_read_in_part(items):
    with pytest.raises(CivicflowError, match="did not finish loading"):
        items("setInterval(() => add('more'), 20)", browser={"patience": 0.5})


def test_a_page_that_polls_does_not_put_off_the_end_of_patience(items, portal):
    portal.routes["/pulse"] = lambda _: json(1)
    with pytest.raises(CivicflowError, match="nothing matches 'li'"):
        items("setInterval(() => fetch('/pulse'), 100)", browser={"wait": "li", "patience": 0.5})


def test_a_page_that_asks_without_end_fails_with_the_remedy_which_works(items, portal, monkeypatch):
    monkeypatch.setattr("civicflow.scrapers.browser.traffic.MOST_REQUESTS", 10)
    portal.routes["/pulse"] = lambda _: json(1)
    script = "add('one'); (async () => { for (;;) await fetch('/pulse'); })();"
    with pytest.raises(CivicflowError, match=r"browser\.block"):
        items(script)
    assert items(script, browser={"block": "/pulse"}) == ["one"]


def test_time_spent_waiting_for_a_turn_does_not_use_up_patience(places):
    assert len(places("/app/places", rate=2, browser={"patience": 0.3})[0]) == 10


def test_a_page_in_a_legacy_encoding_reads_the_same_live_and_from_the_archive(drawn, portal):
    markup = (
        '<meta charset="windows-1251"><p></p><script>document.querySelector("p").append("Москва")</script>'
    )
    portal.routes["/old"] = lambda _: Response(markup.encode("cp1251"), content_type="text/html")
    for offline in (False, True):
        assert list(drawn("/old", fields={"city": "p"}, offline=offline)[0]["city"]) == ["Москва"]
