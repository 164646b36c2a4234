"""What a model is asked about a batch of texts, and the checks that every reply must pass."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

TEMPLATE_TOKENS = 200
"""Room for what a server puts around the messages, and around the reply."""
MOST_ANSWER_TOKENS = 10_000  # With room to reason, this is within the 16,384 that older models can write.

DIVIDED = "it was too long for the model, and was divided"
"""The failure that is stored for a text whose halves are asked about in its place."""

Answer = dict[str, str]
"""What is stored for one text: a `translation`, a `category`, or a whole `reply` as JSON."""

_APOLOGY = r"(?:i(?:'m| am) (?:\w+ )?sorry|sorry|i apologi[sz]e|my apologies|unfortunately|i'm afraid)"
_CANNOT = r"(?:can ?not|can't|won't|will not|am (?:unable|not able) to|'m (?:unable|not able) to)"
# A record may say "I cannot help my mother", so only a refusal of the request itself counts.
_WHAT_WAS_ASKED = (
    r"(?:translate\b|provide (?:a |the |that |this )?translation"
    r"|(?:help|assist|comply|fulfil+|do|process|complete|continue|provide)(?: you| assistance)?(?: with)?"
    r"(?: (?:that|this|it)| (?:that|this|the|your) (?:request|content|text|translation))?\s*(?:[.!\"\])]|$))"
)
_HINT_OF_REFUSAL = re.compile(
    rf"{_APOLOGY}|i ?(?:{_CANNOT}|must decline|refuse|do(?: not|n't) (?:understand|know))|as an ai\b"
    r"|.*\b(?:translat(?:e|ed|able|ion)|untranslatable|(?:content|usage|safety) (?:polic|guideline))"
)
_REFUSAL = re.compile(
    rf"(?:{_APOLOGY}\W+(?:but )?)?(?:i ?{_CANNOT} (?:be able to )?{_WHAT_WAS_ASKED}"
    r"|as an? (?:ai|(?:ai |large )?language model|ai (?:model|assistant)),? i\b)"
    r"|lo siento\W+(?:pero )?no puedo (?:ayudar|traducir|cumplir)"
    r"|(?:je suis )?désolée?\W+(?:mais )?je ne peux pas (?:vous )?(?:aider|traduire|répondre)"
    r"|(?:es )?tut mir leid\W+(?:aber )?(?:ich kann|dabei kann ich) .{0,30}nicht (?:helfen|übersetzen)"
    r"|(?:desculpe|sinto muito)\W+(?:mas )?não posso (?:ajudar|traduzir)"
    r"|(?:извините|простите|к сожалению)\W+(?:но )?я не могу .{0,20}(?:помочь|перевести|выполнить)"
)


class BadReply(Exception):
    """This batch got no usable answer, but a part of it might."""

    def __init__(self, cause: str, *, paid: bool = True, too_long: bool = False) -> None:
        super().__init__(cause)
        self.paid, self.too_long = paid, too_long


@dataclass(frozen=True)
class Prompt:
    """One request, with the most tokens that it can take and the number that it probably will."""

    messages: list[dict[str, str]]
    schema: dict[str, Any]
    most_input_tokens: int
    most_output_tokens: int
    likely_input_tokens: int
    likely_output_tokens: int

    @classmethod
    def of(cls, system: str, user: str, schema: dict[str, Any], most: int, likely: int) -> "Prompt":
        """Make a prompt whose reply takes at `most` so many tokens, and `likely` so many."""
        sent = size(system) + size(user) + size(compact(schema))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        # No token is shorter than a byte, and the usual one has about four.
        return cls(messages, schema, TEMPLATE_TOKENS + sent, TEMPLATE_TOKENS + most, sent // 4, likely)


class Question(ABC):
    """What is asked about each of many texts. Translation, extraction and a single question are its kinds."""

    noun = "value"
    """What messages call one text."""
    most_characters: float = math.inf
    """The most text in one request."""
    task: str
    """The instructions. They are part of each answer's key, so a rewording has everything asked again."""

    def context(self, text: str) -> object:
        """Return whatever else affects the answer to this one text."""
        return {}

    def halves(self, text: str) -> list[str]:
        """Return the texts to ask about in place of one that is too long, if it can be divided."""
        return []

    def is_usable(self, text: str, answer: Answer) -> bool:
        """Say whether a stored answer passes today's checks."""
        return True

    @abstractmethod
    def prompt(self, texts: Sequence[str]) -> Prompt: ...

    @abstractmethod
    def answers(self, texts: Sequence[str], reply: object) -> dict[str, Answer]:
        """Return each text's answer. One fault spoils the reply, since later answers may have shifted."""


def batch_prompt(
    task: str, texts: Sequence[object], form: str, answer: dict[str, Any], most: int, likely: int
) -> Prompt:
    """Ask for a list with one answer for each text. `answer` is its schema, and `form` says that in words.

    The texts go in a message of their own, as JSON, so that none can pose as an instruction. The form is
    spelled out because some servers enforce the schema without showing it to the model.
    """
    system = (
        f"{task}\nThe user sends a JSON list of unrelated texts. Reply with the JSON object "
        f'{{"answers":[...]}}, whose list has for each text, in order: {form}.'
    )
    answers = {"type": "array", "items": answer, "minItems": len(texts), "maxItems": len(texts)}
    return Prompt.of(system, compact(list(texts)), closed({"answers": answers}), most, likely)


def batch_answers(texts: Sequence[str], reply: object) -> dict[str, Any]:
    """Return what the reply to a `batch_prompt` has for each text."""
    answers = reply.get("answers") if isinstance(reply, dict) else None
    if not isinstance(answers, list) or len(answers) != len(texts):
        raise BadReply("the reply did not have one answer for each value")
    return dict(zip(texts, answers, strict=True))


def read_reply(content: str) -> object:
    """Return the JSON object in a reply, without any thoughts or code fence around it."""
    content = re.sub(r"\A\s*<think>.*?</think>", "", content, flags=re.DOTALL)
    try:
        reply = json.loads(
            content[content.index("{") : content.rindex("}") + 1], object_pairs_hook=_no_repeats
        )
        compact(reply).encode()
    except UnicodeEncodeError:
        raise BadReply("the reply held half a character") from None
    except (ValueError, RecursionError):
        refused = is_refusal(content)
        raise BadReply("the model refused" if refused else "the reply was not the JSON asked for") from None
    return reply


def is_refusal(text: str) -> bool:
    """Say whether a text starts as models' refusals do."""
    return bool(_REFUSAL.match(_opening(text)))


def may_be_refusal(text: str) -> bool:
    """Say whether a text apologises, declines or speaks of translating, as a record too may do."""
    return bool(_HINT_OF_REFUSAL.match(_opening(text)))


def _opening(text: str) -> str:
    return text[:200].strip(' \n"[(').casefold().replace("’", "'")


class Choices:
    """Labels as the values of an enum. A strict schema refuses quotation marks and line breaks in one."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._meant = {label: label for label in labels}
        self.spelled: dict[str, str] = {}
        """Each label as the schema has it."""
        for label in list(self._meant):
            plain = re.sub(r"[\x00-\x1f]+", " ", label).replace('"', "'").replace("\\", "/")
            while self._meant.setdefault(plain, label) != label:
                plain += "*"
            self.spelled[label] = plain

    def meant(self, written: str) -> str | None:
        return self._meant.get(written)

    def instruction(self) -> list[str]:
        changed = {label: plain for label, plain in self.spelled.items() if label != plain}
        return [f"Write these categories as follows: {compact(changed)}"] * bool(changed)


def closed(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of an object with exactly these properties."""
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def compact(value: object) -> str:
    """Write JSON without spaces or escapes, which would cost tokens."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def size(text: str) -> int:
    """Return a text's length in bytes, which no count of its tokens exceeds."""
    return len(text.encode())


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members
