"""Requests and tokens for 43,600 generated rows with 5,000 distinct job titles.

The real client talks to a server on loopback, which counts each request's messages and schema, and its reply,
with a real tokenizer. Both peers send each distinct value once, with the same instructions and categories,
and no copy of the value in the reply: one value a call, or lists of 50. All sides get the same answers.
"""

import argparse
import os
import random
import tempfile
import time
import tomllib
from itertools import islice, product

import pandas as pd
from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer

from benchmarks.targets import at_least, at_most
from civicflow.practice.officials import BODIES, POSTS, SECTORS, UNITS
from civicflow.storage.database import open_database
from civicflow.studies.load import built_in_studies
from civicflow.translation.answers import ModelRun
from civicflow.translation.glossary import Glossary
from civicflow.translation.options import Translation
from civicflow.translation.question import closed, compact
from civicflow.translation.translator import TranslationQuestion, Translator
from tests.translation.server import ModelServer

ROWS, DISTINCT, NEW = 43_600, 5_000, 100
# A chat model's, in which Cyrillic is dear, and a multilingual one, in which it is cheap.
TOKENIZERS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"]
ENGLISH = [
    *("senior", "specialist", "of", "the", "division", "state", "tax", "inspector", "deputy", "head"),
    *("department", "accountant", "health", "district", "office", "for", "social", "insurance"),
]


def generated_titles(count: int) -> list[str]:
    """Distinct titles: first those of two to four parts, then as many with a numbered body before them."""
    short = [" ".join(filter(None, parts)).capitalize() for parts in product(SECTORS, UNITS, POSTS)]
    random.Random(0).shuffle(short)
    numbered = (f"{n}-р {BODIES[n % 4]}, {title.lower()}" for n in range(1, 1000) for title in short)
    return [*short, *islice(numbered, max(0, count - len(short)))][:count]


def column(titles: list[str], rows: int) -> list[str]:
    """Every title once, and the other rows by Zipf's law."""
    weights = [1 / rank for rank in range(1, len(titles) + 1)]
    return titles + random.Random(0).choices(titles, weights, k=rows - len(titles))


def answer(title: str, options: Translation) -> dict[str, str]:
    """English words, as many as the title has and one more, and a category."""
    dice = random.Random(title)
    words = dice.choices(ENGLISH, k=len(title.split()) + 1)
    return {"translation": " ".join(words).capitalize(), "category": dice.choice(options.labels)}


class Counting:
    def __init__(self, name: str) -> None:
        self.name = name
        if not isinstance(file := try_to_load_from_cache(name, "tokenizer.json"), str):
            raise SystemExit(f"No benchmark uses the network. First run: hf download {name} tokenizer.json")
        self._tokenizer = Tokenizer.from_file(file).compile()

    def __call__(self, *texts: str) -> int:
        return sum(len(self._tokenizer.encode(text, add_special_tokens=False).ids) for text in texts)


def peer_tokens(titles: list[str], options: Translation, count: Counting, batch: int) -> int:
    """The tokens of a script that sends each title once: bare, or as a list of `batch`."""
    schema = closed(
        {"translation": {"type": "string"}, "category": {"type": "string", "enum": options.labels}}
    )
    if batch == 1:
        calls = [(title, compact(answer(title, options))) for title in titles]
    else:
        schema = closed({"answers": {"type": "array", "items": schema}})
        lists = [titles[start : start + batch] for start in range(0, len(titles), batch)]
        calls = [(compact(part), compact({"answers": [answer(t, options) for t in part]})) for part in lists]
    fixed = count(TranslationQuestion(options, Glossary()).task, compact(schema))
    return sum(fixed + count(*call) for call in calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tokenizer", action="append", help="A model's name on Hugging Face. May be repeated."
    )
    parser.add_argument("--full", action="store_true", help="Also time ten times the size.")
    arguments = parser.parse_args()
    study = tomllib.loads(built_in_studies()["mongolia-declarations"].read_text(encoding="utf-8"))
    options = Translation.checked(study["translations"]["title_en"] | {"glossary": None})
    with tempfile.TemporaryDirectory() as home, ModelServer() as server:
        for name in [name for name in os.environ if name.startswith(("CIVICFLOW_", "OPENAI_"))]:
            del os.environ[name]
        os.environ.update(
            CIVICFLOW_HOME=home, OPENAI_BASE_URL=server.url, CIVICFLOW_TOKENS_PER_MINUTE="1000000000"
        )
        tokenizers = [Counting(name) for name in arguments.tokenizer or TOKENIZERS]
        print("With the instructions and categories of mongolia-declarations:")
        compare(server, options, tokenizers)
        print("With only the categories' names, which leaves a batch less to share:")
        bare = options.model_copy(update={"instructions": "", "categories": list(options.categories)})
        compare(server, bare, tokenizers)
        if arguments.full:
            scale(server, options)


def answers(asked, options: Translation) -> str:
    return compact({"answers": [{"original": text, **answer(text, options)} for text in asked.values]})


def job(options: Translation, titles: list[str], run: int) -> Translator:
    return Translator(
        ModelRun(open_database(), "benchmark", "title_en", run),
        options,
        pd.DataFrame({options.column: titles}),
    )


def compare(server: ModelServer, options: Translation, tokenizers: list[Counting]) -> None:
    server.log.clear()
    server.behave = lambda asked: asked.reply(answers(asked, options))
    titles = generated_titles(DISTINCT + NEW)
    old, new = titles[:DISTINCT], titles[DISTINCT:]
    rows = column(old, ROWS)
    translator = job(options, rows, 1)
    estimate = translator.asker.estimate(translator.to_send())

    result = job(options, rows, 1).complete()
    assert list(result.table["title_en"]) == [answer(title, options)["translation"] for title in rows]
    assert sorted(server.sent) == sorted(old)
    first = len(server.log)
    at_least("fewer requests than a call for each distinct value", DISTINCT / first, 2, f"{first:,} in all")
    for count in tokenizers:
        print(f"Tokens of {count.name} (the estimate before sending was {estimate.tokens:,}):")
        ours = sum(
            count(
                *(m["content"] for m in asked.body["messages"]),
                compact(asked.schema),
                answers(asked, options),
            )
            for asked in server.log
        )
        alone, listed = (peer_tokens(old, options, count, batch) for batch in (1, 50))
        at_least(
            "fewer tokens than a call for each distinct value", alone / ours, 2, f"{ours:,} against {alone:,}"
        )
        at_most(
            "the tokens of unchecked lists of 50 distinct values", ours / listed, 1, f"against {listed:,}"
        )

    server.log.clear()
    job(options, rows, 2).complete()
    at_most("requests on a second run", len(server.log), 0, unit="")
    job(options, rows + new, 3).complete()
    assert set(server.sent) >= set(new)
    at_most("values sent when 100 are new", len(server.sent), NEW, f"in {len(server.log)} requests", unit="")


def scale(server: ModelServer, options: Translation) -> None:
    os.environ["CIVICFLOW_REQUESTS_PER_MINUTE"] = "1000000"
    for times in (1, 10):
        fresh = options.model_copy(update={"instructions": f"At {times} times the size."})
        rows = column(generated_titles(DISTINCT * times), ROWS * times)
        for run in ("first", "second"):
            start = time.process_time()
            job(fresh, rows, 10 + times).complete()
            seconds = time.process_time() - start
            print(
                f"{ROWS * times:,} rows, {run} run: {seconds:.2f} s of processor time, the server's included"
            )


if __name__ == "__main__":
    main()
