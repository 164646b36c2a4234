"""Every way in which a server or a model fails, through the real client."""

import json
import logging
import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from civicflow.errors import CivicflowError, PassingFault
from civicflow.progress import interrupted
from tests.translation.server import KEY, Reply, cells, english, error, titles

BAD = "Албан тушаал 13"
REASONED = {
    "prompt_tokens": 9,
    "completion_tokens": 90,
    "completion_tokens_details": {"reasoning_tokens": 90},
}


def reworked(change):
    """A reply whose list of answers is changed."""
    return lambda asked: asked.reply(change(asked.answers(), asked.values.index(BAD)))


def with_field(name, text):
    return reworked(lambda answers, bad: [a | {name: text} if a is answers[bad] else a for a in answers])


FAULTS_OF_A_VALUE = {
    "ran out of tokens": lambda asked: asked.reply('{"1": {"orig', finish_reason="length"),
    "CIVICFLOW_REASONING_TOKENS": lambda asked: asked.reply("", finish_reason="length", usage=REASONED),
    "content filter": lambda asked: asked.reply(finish_reason="content_filter"),
    "refused": lambda asked: asked.reply(refusal="I cannot help with that."),
    "was empty": lambda asked: asked.reply(""),
    "not the JSON": lambda asked: asked.reply("Hello! How can I help?"),
    "not the JSON asked": lambda asked: asked.reply("[" * 100_000),
    "one answer for each": reworked(lambda answers, bad: answers[:bad] + answers[bad + 1 :]),
    "follow the schema": with_field("translation", None),
    "no translation": with_field("translation", " "),
    "half a character": with_field("translation", "\ud83d"),
    "not on the list": with_field("category", "invented"),
    "answered 400": lambda asked: error(400, "Flagged.", code="invalid_prompt"),
    "answered 500": lambda asked: error(500),
    "answered 200": lambda asked: error(200, "The upstream model failed."),
}


@pytest.mark.parametrize("reason", FAULTS_OF_A_VALUE)
def test_a_bad_value_is_split_off_left_empty_and_listed(server, run, reason):
    server.behave = lambda asked: FAULTS_OF_A_VALUE[reason](asked) if BAD in asked.values else None
    result = run(titles(32), categories=["a"])
    assert cells(result.table["en"]) == [None if title == BAD else english(title) for title in titles(32)]
    assert result.table.loc[13].isna().all()
    [failed] = result.figures["failed"]
    assert failed["value"] == BAD and reason in failed["reason"]
    assert any(BAD in note for note in result.notes)
    assert len(server.log) <= 3 + 1 + 2 * 5


def merged(answers):
    both = {name: f"{answers[0][name]}; {answers[1][name]}" for name in answers[0]}
    return [both, *answers[2:]]


SHIFTS = {
    "dropped": lambda answers: answers[1:],
    "merged": merged,
    "merged and padded": lambda answers: [*merged(answers), answers[-1]],
    "merged and left blank": lambda answers: [*merged(answers), {"original": "", "translation": ""}],
    "swapped": lambda answers: [answers[1], answers[0], *answers[2:]],
    "swapped with loose copies": lambda answers: [
        answer | {"original": f"{answer['original']}."} for answer in answers[::-1]
    ],
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_model_that_always_shifts_a_batch_puts_no_answer_on_another_row(server, run, shift):
    posts = ["Шүүгч", "Шүүгчийн туслах", "Эмч", "Дарга", "Орлогч дарга", "Мөрдөгч", "Нярав", "Багш"]

    server.behave = lambda asked: asked.reply(SHIFTS[shift](asked.answers())) if asked.values[1:] else None
    assert cells(run(posts).table["en"]) == list(map(english, posts))


def test_translations_that_trade_places_under_right_copies_show_by_their_numbers(server, run):
    def behave(asked):
        others = dict(zip(asked.values, asked.values[::-1], strict=True))
        return asked.reply(asked.answers(lambda value: english(others[value])))

    server.behave = behave
    assert cells(run(titles(4)).table["en"]) == list(map(english, titles(4)))


def test_another_value_of_the_batch_is_no_translation(server, run):
    other = {"Nurse": "Judge", "Judge": "Nurse"}
    server.behave = lambda asked: asked.reply(asked.answers(other.get)) if len(asked.values) > 1 else None
    assert cells(run(list(other)).table["en"]) == ["EN Nurse", "EN Judge"]


def test_a_key_answered_twice_is_no_answer(server, run):
    twice = '{"answers": [{"original": "Эмч", "translation": "a", "translation": "b"}]}'
    server.behave = lambda asked: asked.reply(twice)
    assert cells(run(["Эмч"]).table["en"]) == [None]


def test_right_answers_in_a_code_fence_are_taken(server, run):
    server.behave = lambda asked: asked.reply(f"```json\n{json.dumps({'answers': asked.answers()})}\n```")
    assert cells(run(titles(3)).table["en"]) == list(map(english, titles(3)))
    assert len(server.log) == 1


def test_batches_are_split_to_fit_a_small_context(server, run):
    too_long = error(400, "Too long.", code="context_length_exceeded", param="messages")
    server.behave = lambda asked: too_long if len(asked.values) > 7 else None
    assert cells(run(titles(120)).table["en"]) == list(map(english, titles(120)))


def test_a_failure_is_tried_alone_in_later_runs_but_not_paid_for_endlessly(db, server, run):
    server.behave = lambda asked: asked.reply(refusal="No.") if BAD in asked.values else None
    run(titles(20))
    server.log.clear()
    results = [run(titles(20)) for _ in range(4)]
    assert server.sent == [BAD, BAD]
    assert any("--refresh en" in note for note in results[-1].notes)
    server.behave = lambda asked: None
    mended = run(titles(20), refresh=True)
    assert server.sent == [BAD] * 3
    assert (mended.table["en"][13], mended.figures["failed"]) == (english(BAD), [])


def test_values_that_failed_before_are_not_taken_for_a_broken_server(server, run):
    bad = titles(6)
    server.behave = lambda asked: asked.reply(refusal="No.") if set(bad) & set(asked.values) else None
    run(titles(60))
    assert [failed["value"] for failed in run(titles(60)).figures["failed"]] == bad


NO_CREDIT = [
    {"type": "insufficient_quota", "code": None},
    {"code": "insufficient_quota"},
    {"code": "credit_balance_exhausted"},
    {"code": "organization_usage_limit_exceeded"},
    *({"code": f"{whose}_spend_limit_exceeded"} for whose in ("organization", "project", "api_key")),
]


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        *((error(429, **details), 1, "no credit left") for details in NO_CREDIT),
        (error(200, code="insufficient_quota"), 1, "no credit left"),
        (error(401, f"Incorrect API key provided: {KEY[:8]}***"), 1, "did not accept the key"),
        (error(403, f"{KEY} may not."), 1, "Check that the key"),
        (error(404, "No such model.", code="model_not_found"), 1, "Check CIVICFLOW_MODEL"),
        (error(400, code="unsupported_value", param="temperature"), 1, "Unset CIVICFLOW_TEMPERATURE"),
        (error(429, headers={"Retry-After": "300"}), 1, "pause of 300 s"),
        (error(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "Run again after that"),
        (error(429, code="rate_limit_exceeded", headers={"Retry-After": "soon"}), 7, "answered 429"),
        (error(503), 3, "answered 503"),
        ("hang up", 3, "broke off"),
        (Reply(b"<html>Welcome</html>"), 3, "other than a chat completion"),
        (error(500, f"Bearer {KEY}"), 3 + 3, "answered 500"),
        (error(200, "The upstream model failed."), 3 + 3, "upstream model failed"),
        (error(400, "Unknown field."), 1 + 3, "Unknown field"),
    ],
)
def test_a_fault_of_the_whole_server_stops_the_step_without_multiplying_requests(
    server, run, caplog, reply, requests, message
):
    caplog.set_level(logging.DEBUG)
    server.behave = lambda asked: reply
    with pytest.raises(CivicflowError, match=message) as caught:
        run(titles(300))
    assert len(server.log) == requests
    assert not isinstance(caught.value, PassingFault)
    assert len(str(caught.value).splitlines()) <= 2
    assert KEY[:8] not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_server_that_ignores_the_schema_costs_four_requests_and_spoils_nothing(server, run):
    server.behave = lambda asked: asked.reply("Sure! Here are the translations.")
    with pytest.raises(CivicflowError, match="follow a JSON schema"):
        run(titles(300))
    assert len(server.log) == 4
    server.behave = lambda asked: None
    assert cells(run(titles(300)).table["en"]) == list(map(english, titles(300)))


@pytest.mark.parametrize("fault", [lambda asked: error(500), lambda asked: asked.reply("Sure!")])
def test_a_server_that_goes_bad_midway_is_not_sent_every_value_alone(server, run, fault):
    server.behave = lambda asked: fault(asked) if len(server.log) > 2 else None
    with pytest.raises(CivicflowError, match=r"kept: en has .* of its 2,000 values"):
        run(titles(2000))
    assert len(server.log) < 80


def test_a_closed_port_is_named_without_the_password_in_its_address(server, run, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:hidden@127.0.0.1:{closed.getsockname()[1]}/v1")
        with pytest.raises(CivicflowError, match=r"127\.0\.0\.1 cannot be reached") as caught:
            run(["Эмч"])
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("reply", [error(500), error(502), error(429), "hang up"])
def test_a_passing_fault_is_retried_without_splitting(server, run, reply):
    server.behave = lambda asked: reply if len(server.log) < 3 else None
    assert run(titles(20)).figures["remaining"] == 0
    assert [len(asked.values) for asked in server.log] == [20, 20, 20]


@pytest.mark.parametrize("as_date", [False, True])
def test_a_pause_that_the_server_asks_for_is_kept(server, run, as_date):
    ends = []

    def behave(asked):
        if ends:
            return None
        ends.append(int(time.time()) + 1 if as_date else time.time() + 0.3)
        return error(429, headers={"Retry-After": formatdate(ends[0], usegmt=True) if as_date else "0.3"})

    server.behave = behave
    run(["Эмч"])
    assert server.log[1].at >= ends[0]


def test_a_batch_that_takes_too_long_is_split_and_counted_at_its_worst_case(server, run, settings):
    settings(model_timeout=1)
    released = threading.Event()
    server.behave = lambda asked: released.wait(30) and None if len(asked.values) > 2 else None
    figures = run(titles(4)).figures
    released.set()
    assert (figures["remaining"], figures["unmetered_requests"]) == (0, 1)
    assert figures["tokens"] > server.log[0].limit


def test_an_account_that_runs_dry_keeps_the_replies_in_flight(db, server, run, settings):
    settings(batch_size=10, requests_at_once=2)
    both_sent, refused = threading.Barrier(2, timeout=30), threading.Event()

    def behave(asked):
        if asked is server.log[0]:
            return None
        if both_sent.wait():
            refused.set()
            return error(429, code="insufficient_quota")
        refused.wait(30)
        return time.sleep(0.3)

    server.behave = behave
    with pytest.raises(CivicflowError, match="has 20 of its 30 values done"):
        run(titles(30))
    server.behave = lambda asked: None
    server.log.clear()
    run(titles(30))
    assert len(server.sent) == 10


def test_an_interruption_neither_waits_for_a_reply_nor_sends_more(server, run, settings):
    settings(batch_size=10, requests_at_once=1)
    released = threading.Event()

    def behave(asked):
        if len(server.log) == 3:
            interrupted.set()
            released.wait(30)
            return "hang up"
        return None

    server.behave = behave
    try:
        with pytest.raises(CivicflowError, match="has 20 of its 100 values done"):
            run(titles(100))
    finally:
        interrupted.clear()
        released.set()
    assert len(server.log) == 3
