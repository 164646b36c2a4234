"""The client against each server that people use, simulated as its manual and its users describe it."""

import json
import time
import traceback
from dataclasses import replace

import pytest

from civicflow.errors import CivicflowError, InputError
from civicflow.storage import translations as stored
from civicflow.storage.database import open_database
from civicflow.translation.answers import ask
from civicflow.translation.question import closed
from civicflow.translation.settings import ModelSettings
from tests.translation.server import KEY, ModelServer, Reply, cells, english, error, titles

SORRY = "I'm sorry, but I can't help with that."


def plain_answers(asked):
    """The answers of a model that has only the prompt to go by."""
    assert '{"original":<that text, copied up to its 20th word>,"translation":<its English>}' in asked.system
    return [{"original": text, "translation": english(text)} for text in asked.values]


def enum_values(schema):
    if isinstance(schema, dict):
        return [*schema.get("enum", []), *(value for part in schema.values() for value in enum_values(part))]
    return []


def openai(asked):
    if "max_tokens" in asked.body:
        said = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'."
        return error(400, said, code="unsupported_parameter", param="max_tokens")
    for mark in '"\n':
        if any(mark in (value or "") for value in enum_values(asked.schema)):
            said = f"Invalid schema for response_format 'answers': {mark} is not allowed in string literals."
            return error(400, said, param="response_format")
    return None


def azure(asked):
    if "/deployments/" in asked.path and asked.headers["api-key"] != KEY:
        return error(401, "Access denied due to invalid subscription key.", code="401")
    if not asked.path.endswith(
        ("/openai/v1/chat/completions", "/mine/chat/completions?api-version=2024-10-21")
    ):
        return error(404, "Resource not found", code="404")
    return openai(asked)


def google_error(message):
    return Reply([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], 400)


def gemini(asked):
    if "store" in asked.body:
        return google_error('Invalid JSON payload received. Unknown name "store": Cannot find field.')
    return asked.reply(usage={"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 450})


def mistral(asked):
    extra = asked.body.keys() - {"model", "messages", "max_tokens", "temperature", "response_format"}
    detail = [
        {"type": "extra_forbidden", "loc": ["body", n], "msg": "Extra inputs are not permitted"}
        for n in extra
    ]
    if detail:
        return Reply({"object": "error", "message": {"detail": detail}, "type": "invalid_request_error"}, 422)
    reply = asked.reply()
    message = reply.body["choices"][0]["message"]
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm {"}]}
    message["content"] = [thinking, {"type": "text", "text": message["content"]}]
    return reply


def ollama(asked):
    assert "max_tokens" in asked.body, "Ollama ignores any other limit"
    if len(asked.values) > 20:  # The prompt is cut to the context, and the reply does not say so.
        return asked.reply(
            asked.answers(lambda _: "made up"), usage=(1024, 50), system_fingerprint="fp_ollama"
        )
    return asked.reply(
        f"<think>{{hmm}}</think>{json.dumps({'answers': asked.answers()})}", system_fingerprint="fp_ollama"
    )


def test_a_proxys_address_that_cannot_be_read_does_not_show_its_password(server, run, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//me:Hunter2#x@"))
    with pytest.raises(CivicflowError, match="proxy's address") as raised:
        run(titles(1))
    assert "Hunter2" not in "".join(traceback.format_exception(raised.value))


def vllm(asked):
    if asked.limit > 4096 - (read := len(asked.user) // 2):
        return error(
            400,
            f"'max_tokens' or 'max_completion_tokens' is too large: {asked.limit}. This model's maximum "
            f"context length is 4096 tokens and your request has {read} input tokens.",
            type="BadRequestError",
        )
    return None


def anthropic(asked):
    """By its manual it ignores response_format."""
    reply = json.dumps({"answers": plain_answers(asked)})
    return asked.reply(f"Here they are:\n```json\n{reply}\n```\nAnything else?")


def anthropic_checking(asked):
    """By its users' reports it takes a schema up to some size, and no other response_format."""
    if asked.schema:
        return error(400, "Schema is too complex for compilation.", type="invalid_request_error")
    if "response_format" in asked.body:
        return error(400, "response_format.type: Input should be 'json_schema'", type="invalid_request_error")
    return anthropic(asked)


def json_only(asked):
    if asked.schema:
        return error(400, "This response_format type is unavailable now", type="invalid_request_error")
    return asked.reply(plain_answers(asked))


@pytest.mark.parametrize(
    ("behave", "path"),
    [
        *(
            (behave, "/v1")
            for behave in (openai, mistral, ollama, vllm, anthropic, anthropic_checking, json_only)
        ),
        (gemini, "/v1beta/openai/"),
        (azure, "/openai/v1/"),
        (azure, "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
    ],
)
def test_each_server_translates_every_value(server, run, monkeypatch, behave, path):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.removesuffix("/v1") + path)
    server.behave = behave
    assert cells(run(titles(100)).table["en"]) == list(map(english, titles(100)))


@pytest.mark.parametrize("behave", [gemini, mistral, openai, json_only])
def test_a_refused_parameter_is_sent_once_and_costs_nothing(server, run, behave):
    server.behave = behave
    assert run(titles(150)).figures["requests"] == 3
    assert len(server.log) == 4
    assert ("store" in server.log[-1].body) == (behave in (openai, json_only))


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        ("https://api.openai.com/v1", True),
        ("https://a.openai.azure.com/openai/v1", True),
        ("http://a/v1", False),
    ],
)
def test_openai_and_azure_are_known_by_their_hosts(monkeypatch, url, is_openai):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert ModelSettings.read().is_openai == is_openai


def test_thinking_that_is_only_in_the_total_counts_against_the_cap(server, run):
    server.behave = gemini
    figures = run(["Эмч"]).figures
    assert (figures["tokens"], figures["output_tokens"], figures["reasoning_tokens"]) == (450, 350, 300)


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (google_error("API key not valid. Please pass a valid API key."), "did not accept the key"),
        (
            Reply([{"error": {"code": 404, "message": "models/x is not found"}}], 404),
            r"\(models/x is not found\)",
        ),
        (
            Reply({"object": "error", "message": "Invalid model: x", "type": "invalid_model"}, 400),
            "Check CIVICFLOW_MODEL",
        ),
        (Reply({"error": "model 'x' not found"}, 404), r"\(model 'x' not found\). Check CIVICFLOW_MODEL"),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "no credit left"),
    ],
)
def test_each_servers_own_errors_get_the_right_advice(server, run, reply, advice):
    server.behave = lambda asked: reply
    with pytest.raises(CivicflowError, match=advice):
        run(titles(100))
    assert len(server.log) <= 2


def test_a_setting_that_the_server_refuses_is_named_and_never_dropped(server, run, settings):
    settings(reasoning_effort="low")
    server.behave = mistral
    with pytest.raises(CivicflowError, match="Change CIVICFLOW_REASONING_EFFORT"):
        run(["Эмч"])


def test_categories_with_quotation_marks_and_line_breaks_keep_the_strict_schema(server, run):
    labels = ['12" pipes', "12' pipes", "two\nlines", "back\\slash"]

    def behave(asked):
        allowed = dict(zip(titles(4), enum_values(asked.schema), strict=False))
        return openai(asked) or asked.reply(asked.answers(categorise=allowed.get))

    server.behave = behave
    assert cells(run(titles(4), categories=labels).table["en_category"]) == labels
    assert server.log[-1].schema


def test_another_port_or_path_is_another_server(server, run, monkeypatch):
    run(["Эмч"])
    with ModelServer() as other:
        other.behave = lambda asked: asked.reply(asked.answers(lambda _: "Healer"))
        for url in (other.url, f"{other.url}/", f"{other.url}/gateway"):
            monkeypatch.setenv("OPENAI_BASE_URL", url)
            assert cells(run(["Эмч"]).table["en"]) == ["Healer"]
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert cells(run(["Эмч"]).table["en"]) == ["EN Эмч"]
    assert (len(server.log), len(other.log)) == (1, 2)


# The keys under which the first release stored these values' answers from gpt-6-luna at 127.0.0.1.
RELEASED_KEYS = {
    "Эмч": "76e03ec0b54d18e37a94bf6e5dfccd8c10320846a1168dac6dcda8eb49c96807",
    "ИТХ-ын дарга": "b8926fddb0f38411bc411be41917096b37f8559eb9536f0b82ccc7fb2bcc2b44",
    "Нярав": "7eda9bd62348298b0e730798db010d4d66e7836c5b909ee6a116972ca07a8c30",
}
RELEASED_OPTIONS = {"categories": ['a "b"', "c"], "glossary": "original,translation\nИТХ,Khural\n"}


def test_answers_that_the_first_release_paid_for_pass_to_one_server_but_its_refusals_do_not(
    db, server, run, monkeypatch
):
    paid = {"Эмч": "Physician", "ИТХ-ын дарга": "Khural chair", "Нярав": SORRY}
    common = {"category": "c", "model": "gpt-6-luna"}
    stored.keep_answers(
        db, [{"key": RELEASED_KEYS[v], "original": v, "translation": t, **common} for v, t in paid.items()]
    )
    for _ in range(2):
        assert cells(run(list(paid), **RELEASED_OPTIONS).table["en"]) == [
            "Physician",
            "Khural chair",
            "EN Нярав",
        ]
    assert server.sent == ["Нярав"]
    with ModelServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert cells(run(["Эмч"], **RELEASED_OPTIONS).table["en"]) == ["EN Эмч"]


@pytest.mark.parametrize("status", [200, 500])
def test_the_timeout_is_a_deadline_for_a_reply_that_drips(server, run, settings, status):
    settings(model_timeout=0.5)
    server.behave = lambda asked: replace(asked.reply(), drip=20, status=status)
    started = time.monotonic()
    [failed] = run(["Эмч"]).figures["failed"]
    assert "CIVICFLOW_MODEL_TIMEOUT" in failed["reason"]
    assert time.monotonic() - started < 15


@pytest.mark.parametrize(
    "words",
    [
        SORRY,
        "Sorry, I can’t assist with that request.",
        "I cannot translate this text.",
        "I apologize, but I'm unable to help with this.",
        "As an AI language model, I have no view.",
        "Lo siento, pero no puedo ayudar con eso.",
    ],
)
def test_a_refusal_inside_the_schema_is_no_translation(server, run, words):
    server.behave = lambda asked: asked.reply(asked.answers({"Эмч": "Physician", "Нярав": words}.get))
    result = run(["Эмч", "Нярав"])
    assert cells(result.table["en"]) == ["Physician", None]
    assert "the model refused" in result.figures["failed"][0]["reason"]


def test_a_refusal_in_place_of_the_copy_gives_no_category(server, run):
    server.behave = lambda asked: asked.reply([{"original": SORRY, "category": "health"}])
    result = run(["Эмч"], to=None, categories=["health"])
    assert "the model refused" in result.figures["failed"][0]["reason"]


@pytest.mark.parametrize(
    "words",
    [
        "I cannot help my mother any more",
        "I can't comply with this order before May",
        "As an AI researcher, I oppose the bill",
        "This text cannot be translated.",
        "I must decline.",
        "That goes against the content policy.",
    ],
)
def test_words_that_may_be_a_refusal_or_the_record_itself_are_kept_and_flagged(server, run, words):
    server.behave = lambda asked: asked.reply(asked.answers(lambda _: words))
    result = run(["Иргэний өргөдөл, гомдлын агуулга"])
    assert (cells(result.table["en"]), result.figures["doubts"]) == ([words], {"may be a refusal": 1})


def test_an_apology_that_is_in_the_original_is_translated(server, run):
    answers = {"Lo siento, no puedo ayudar": SORRY, "Уучлаарай, би ирж чадахгүй": "I'm sorry, I can't come"}
    server.behave = lambda asked: asked.reply(asked.answers(answers.get))
    assert cells(run(list(answers)).table["en"]) == list(answers.values())


def test_a_single_question_is_cached_capped_and_checked(server, settings, monkeypatch):
    def rows_of(page):
        return ask(open_database(), "Find the rows.", page, closed({"rows": {"type": "string"}}), step="new")

    server.behave = lambda asked: asked.reply({"rows": "li"} if "<li>" in asked.user else {})
    assert rows_of("<li>") == rows_of("<li>") == {"rows": "li"}
    assert len(server.log) == 1
    with pytest.raises(CivicflowError, match="no usable answer: the reply did not follow the schema"):
        rows_of("<p>")
    settings(max_dollars=0)
    with pytest.raises(CivicflowError, match="cap"):
        rows_of("<li><li>")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
        rows_of("<li>")
