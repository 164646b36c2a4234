"""Money, and the limits on each minute."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from civicflow.errors import CivicflowError
from civicflow.storage.database import open_database
from civicflow.storage.translations import requests
from civicflow.translation import budget
from tests.translation.server import cells, titles

# gpt-4o's list prices, in dollars a token.
INPUT, CACHED, OUTPUT = 2.5e-6, 1.25e-6, 10e-6


def dearest(asked):
    """What the request could be charged: a token for each byte, and a reply that reasons to its limit."""
    texts = [message["content"] for message in asked.body["messages"]]
    size = len("".join([*texts, json.dumps(asked.schema, separators=(",", ":"))]).encode())
    return size, asked.limit


def charged(server):
    return sum(INPUT * dearest(asked)[0] + OUTPUT * dearest(asked)[1] for asked in server.log)


def test_the_figures_hold_the_use_that_the_server_reported_bad_replies_included(db, server, run, settings):
    settings(model="gpt-4o")
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 300,
        "prompt_tokens_details": {"cached_tokens": 400},
        "completion_tokens_details": {"reasoning_tokens": 200},
    }
    server.behave = lambda asked: asked.reply("oops" if len(asked.values) > 1 else None, usage=usage)
    figures = run(titles(2)).figures
    assert (figures["requests"], figures["input_tokens"], figures["output_tokens"]) == (3, 3000, 900)
    assert (figures["reasoning_tokens"], figures["unmetered_requests"]) == (600, 0)
    assert figures["dollars"] == pytest.approx(3 * (600 * INPUT + 400 * CACHED + 300 * OUTPUT))


def test_the_cap_holds_over_threads_translations_and_retries_of_one_run(db, server, run, settings):
    settings(model="gpt-4o", max_dollars=1)
    server.behave = lambda asked: asked.reply(usage=dearest(asked))

    def attempt(number):
        with pytest.raises(CivicflowError, match=r"cap of \$1.00 .*CIVICFLOW_MAX_DOLLARS"):
            run(titles(1000, start=1000 * number), name=f"en{number}", run=7)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(attempt, range(3)))
    attempt(0)
    assert 0.85 < charged(server) <= 1


def test_a_new_run_goes_on_from_the_cap_and_pays_for_nothing_twice(server, run, settings):
    settings(model="gpt-4o", max_dollars=0.4)
    server.behave = lambda asked: asked.reply(usage=dearest(asked))
    column = titles(250) + ["Түгээмэл"] * 5
    with pytest.raises(CivicflowError, match="What was paid for is kept"):
        run(column)
    assert "Түгээмэл" in server.log[0].values
    assert run(column).figures["remaining"] == 0
    assert sorted(server.sent) == sorted(set(column))


def test_reservations_in_flight_do_not_stop_a_run_that_fits_the_cap(server, run, settings):
    settings(model="gpt-4o", max_dollars=0.25, requests_at_once=8)
    assert run(titles(600)).figures["remaining"] == 0


def test_the_default_cap_is_five_dollars(server, run, settings):
    settings(model="gpt-4o", tokens_per_minute=10**9)
    server.behave = lambda asked: asked.reply(usage=dearest(asked))
    with pytest.raises(CivicflowError, match=r"cap of \$5.00"):
        run(titles(4000))
    assert 4.8 < charged(server) <= 5


def test_a_cap_of_nothing_sends_nothing(server, run, settings):
    settings(max_dollars=0)
    with pytest.raises(CivicflowError, match="cap"):
        run(titles(100))
    assert server.log == []


@pytest.mark.parametrize("reports_use", [True, False])
def test_a_model_of_unknown_price_has_a_cap_on_tokens(server, run, settings, reports_use):
    settings(model="home-made", max_tokens=60_000)
    server.behave = lambda asked: asked.reply(usage=dearest(asked) if reports_use else None)
    assert run(["Эмч"]).figures["dollars"] is None
    server.log.clear()
    with pytest.raises(CivicflowError, match=r"cap of 60,000 tokens .*CIVICFLOW_MAX_TOKENS"):
        run(titles(1000))
    assert 40_000 < sum(sum(dearest(asked)) for asked in server.log) <= 60_000


def test_a_dry_run_sends_nothing_and_foresees_the_requests(server, run):
    run(titles(30))
    result = run(titles(150), dry_run=True)
    assert len(server.log) == 1
    assert cells(result.table["en"]).count(None) == 120
    assert any("120 values in 3 requests: about" in note and "$" in note for note in result.notes)
    assert run(titles(150)).figures["requests"] == 3


@pytest.mark.parametrize("limit", [{"requests_per_minute": 3}, {"tokens_per_minute": 16_000}])
def test_no_minute_holds_more_than_the_limit_over_all_translations(server, run, settings, monkeypatch, limit):
    monkeypatch.setattr(budget, "MINUTE", 1.0)
    settings(batch_size=1, **limit)
    server.behave = lambda asked: asked.reply(usage=dearest(asked))
    run(titles(1))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda number: run(titles(2, start=10 * number), name=f"en{number}"), [1, 2]))
    assert 3 * sum(dearest(server.log[0])) < 16_000 < 4 * sum(dearest(server.log[0]))
    with open_database().connect() as ledger:
        sent = sorted(row.sent_at for row in ledger.execute(requests.select()))
    assert len(sent) == len(server.log) == 5
    assert all(fourth - first >= 1 for first, fourth in zip(sent, sent[3:], strict=False))


def test_a_limit_that_no_request_fits_is_named(server, run, settings):
    settings(tokens_per_minute=100)
    with pytest.raises(CivicflowError, match="Raise CIVICFLOW_TOKENS_PER_MINUTE"):
        run(titles(5))
