"""Signs that a model's answer deserves a person's look. An answer without them may still be wrong."""

from collections import defaultdict
from collections.abc import Iterator

from civicflow.text import language_scripts, numbers, scripts
from civicflow.translation.options import NO_CATEGORY
from civicflow.translation.translator import Translator, Value


def doubts(translator: Translator) -> dict[str, dict[str, str]]:
    """For each doubtful value, the kinds of doubt, each with its detail or with empty text."""
    language = translator.job.options.to
    target = language_scripts(language) if language else set()
    sharing: dict[str, dict[str, str]] = defaultdict(dict)
    for value in translator.values:
        if translation := value.answer.get("translation"):
            sharing[translation.casefold()].setdefault(_letters(value.original), value.original)

    def of(value: Value) -> Iterator[tuple[str, str]]:
        if value.origins.get("category") == "model" and value.answer["category"] == NO_CATEGORY:
            yield "fits no category", ""
        if value.origins.get("translation") != "model":
            return
        original, translation = value.original, value.answer["translation"]
        folded, written_in = translation.casefold(), scripts(original)
        if folded == original.casefold():
            if written_in:
                yield "unchanged", ""
        elif (written_in.keys() - target) & scripts(translation).keys():
            yield "still in the source script", ""
        terms = translator.question.terms(original).values()
        if unused := [term for term in terms if term.casefold() not in folded]:
            yield "glossary term not used", ", ".join(unused)
        if numbers(original) != numbers(translation):
            yield "numbers altered", ""
        own = _letters(original)
        if other := next((text for letters, text in sharing[folded].items() if letters != own), None):
            yield "same translation as another value", other

    return {value.original: found for value in translator.values if (found := dict(of(value)))}


def _letters(text: str) -> str:
    """Values that differ only in case, spaces and punctuation rightly share a translation."""
    return "".join(c for c in text.casefold() if c not in " -.,")
