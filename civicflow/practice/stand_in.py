"""A stand-in for a language model, which knows the portal's own generated text and nothing else.

It speaks the chat completions protocol, so the real client, cap, cache and checks are used. It translates
with a word list and extracts with patterns. The word list is model-written, and no speaker has checked it.
"""

import re
import zlib
from collections.abc import Mapping
from datetime import date
from typing import Any

import orjson

from civicflow.practice import filings, officials
from civicflow.practice.places import KINDS
from civicflow.practice.web import Received, Response, Row, json
from civicflow.translation.options import NO_CATEGORY
from civicflow.translation.settings import STAND_IN

__all__ = ["PATH", "STAND_IN", "complete"]

PATH = "/v1/chat/completions"
SLIP_EVERY = 12
"""About one gift in so many gets a wrong amount or an invented quotation, for the checks to catch."""

# Each word's English, and the categories that suit it, the best first.
_TAX, _MONEY, _LAW = "inspection_tax_customs", "finance_and_audit", "justice"
_POLICE, _SCHOOL, _TECHNICAL = "police_and_security", "education_and_culture education", "technical"
_SECTORS = [
    *(("tax", _TAX), ("customs", _TAX), ("finance", _MONEY), ("audit", _MONEY), ("budget", _MONEY)),
    *(("health", "health"), ("education", _SCHOOL), ("culture", _SCHOOL), ("police", _POLICE)),
    *(("emergency", _POLICE), ("legal", _LAW), ("court administration", _LAW), ("land affairs", _TECHNICAL)),
    *(("statistics", ""), ("environment", ""), ("social insurance", ""), ("labour", "")),
    *(("veterinary", "health"), ("agriculture", ""), ("archives", ""), ("roads", _TECHNICAL)),
    *(("energy", _TECHNICAL), ("state registration", ""), ("human resources", "")),
    *(("foreign relations", "diplomacy"), ("mining", _TECHNICAL), ("information technology", _TECHNICAL)),
    *(("procurement", ""), ("internal control", _MONEY), ("urban planning", _TECHNICAL)),
]
_POSTS = [
    *(("specialist", "administration"), ("senior specialist", "administration"), ("head", "management")),
    *(("state inspector", _TAX), ("accountant", _MONEY), ("deputy head", "management")),
    *(("senior state inspector", _TAX), ("analyst", "administration"), ("adviser", "administration")),
    *(("engineer", _TECHNICAL), ("lawyer", _LAW), ("storekeeper", "administration"), ("economist", _MONEY)),
    ("manager", "management"),
]
_COMMON_POSTS = [
    ("member of the soum Citizens' Representative Khural", "elected_and_governors"),
    *(("bagh governor", "elected_and_governors"), ("school principal", _SCHOOL)),
    *(("kindergarten head", _SCHOOL), ("judge", _LAW), ("head of the governor's office", "management")),
    *(("supervising prosecutor", _LAW), ("physician", "health"), ("investigator", _POLICE)),
    *(("district police officer", _POLICE), ("inspector of the social insurance division", _TAX)),
]
SECTORS = dict(zip(officials.SECTORS, _SECTORS, strict=True))
POSTS = dict(zip(officials.POSTS, _POSTS, strict=True))
COMMON_POSTS = {
    post.casefold().replace("-", " "): meaning
    for post, meaning in zip(officials.COMMON_POSTS, _COMMON_POSTS, strict=True)
}
UNITS = dict(zip(officials.UNITS[1:], ["division", "department", "office", "section", "centre"], strict=True))
BODIES = dict(zip(officials.BODIES, ["department", "division", "office", "centre"], strict=True))
PLACES = {"clinic": "health", "school": "education", "court": "justice"}

_GIFT_FIELDS = {
    "donor": r"Generated Company \w",
    "gift": "|".join(filings.GIFTS),
    "amount": r"\$[\d,]*\d",
    "received": r"\d+ \w+ 2024",
}
_SYNONYMS = {"date": "received", "value": "amount", "item": "gift", "giver": "donor"}


def complete(request: Received) -> Response:
    """Answer a request for a chat completion."""
    body = orjson.loads(request.body)
    if body["model"] != STAND_IN:  # Or its answers would be stored under a real model's name.
        return _refusal(f"The practice portal answers only as the model {STAND_IN}")
    try:
        schema = body["response_format"]["json_schema"]["schema"]
        wanted = schema["properties"]["answers"]["items"]["properties"]
        texts = orjson.loads(body["messages"][-1]["content"])
        answer = _translation if "original" in wanted else _extraction
        content = orjson.dumps({"answers": [answer(text, wanted) for text in texts]})
    except (LookupError, ValueError):
        return _refusal("The practice stand-in is no language model, and knows only the portal's own text")
    if b'"translation"' in content and " into English" not in body["messages"][0]["content"]:
        return _refusal("The practice stand-in is no language model, and translates only into English")
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content.decode()},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": len(request.body) // 4, "completion_tokens": len(content) // 4}
    return json({"object": "chat.completion", "model": STAND_IN, "choices": [choice], "usage": usage})


def _refusal(message: str) -> Response:
    return json({"error": {"message": message, "code": "model_not_found"}}, 404)


def _translation(text: str, wanted: Mapping[str, Any]) -> Row:
    english, suited = _english(" ".join(text.casefold().replace("-", " ").split()))
    labels = wanted.get("category", {}).get("enum", [])
    category = next((label for label in suited.split() if label in labels), NO_CATEGORY)
    answer = {"original": text, "translation": english[0].upper() + english[1:], "category": category}
    return {name: answer[name] for name in wanted}


def _english(text: str) -> tuple[str, str]:
    """A generated title, institution or place in English, and the categories that suit it."""
    sectors = f"({'|'.join(SECTORS)})"
    if title := re.fullmatch(rf"{sectors} (?:({'|'.join(UNITS)}) )?({'|'.join(POSTS)})", text):
        (sector, field), (post, rank) = SECTORS[title[1]], POSTS[title[3]]
        english = f"{post} of the {sector} {UNITS[title[2]]}" if title[2] else f"{post} for {sector}"
        return english, f"{field} {rank}"
    if body := re.fullmatch(rf"жишээ (\d+) аймгийн {sectors} (\w+)", text):
        sector, field = SECTORS[body[2]]
        return f"{sector} {BODIES[body[3]]} of Example-{body[1]} province", field
    if place := re.fullmatch(r"жишээ (\w+) (\d+)", text):
        return f"example {KINDS[place[1]]} {place[2]}", PLACES[KINDS[place[1]]]
    return COMMON_POSTS[text]


def _extraction(passage: Row, wanted: Mapping[str, Any]) -> Row:
    text = " ".join(passage["text"].replace(filings.NOTICE, " ").split())
    if not re.search("Generated (Official|Company)", text):
        raise LookupError(text)
    official = _cell(r"Generated Official \d+", text)
    gifts = [_gift(item) | {"official": official} for item in re.split(r" \d\d?\. (?=[A-Z])", text)[1:]]
    many = "rows" in wanted
    names = (wanted["rows"]["items"] if many else wanted["row"])["properties"]
    blank = {"quote": None, "value": None}
    rows = [
        {name: gift.get(_SYNONYMS.get(name, name), blank) for name in names}
        for gift in (gifts if many else [*gifts, {"official": official}])
    ]
    return {"number": passage["number"]} | ({"rows": rows} if many else {"row": rows[0]})


def _gift(sentence: str) -> dict[str, Row]:
    cells = {name: _cell(pattern, sentence) for name, pattern in _GIFT_FIELDS.items()}
    amount, received = cells["amount"], cells["received"]
    if received["value"]:
        day, month, year = received["value"].split()
        received["value"] = date(int(year), filings.MONTHS.index(month) + 1, int(day))
    if amount["value"]:
        amount["value"] = int(re.sub(r"\D", "", amount["value"]))
        slip = zlib.crc32(sentence.encode()) % (2 * SLIP_EVERY)
        if slip < 2:
            amount["value"] *= 10
        if slip == 1:
            amount["quote"] = f"valued at ${amount['value']:,}"
    return cells


def _cell(pattern: str, text: str) -> Row:
    found = re.search(pattern, text)
    around = re.search(rf"(?:[^\s.]+ )?(?:{pattern})", text)
    return {"quote": around and around[0], "value": found and found[0]}
