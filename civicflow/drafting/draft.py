"""The study that is being drafted, and its TOML. Whatever a site or a file says stays text in it."""

from dataclasses import dataclass, field
from typing import Any, cast

import tomlkit
from tomlkit.items import Item

from civicflow.drafting.lists import ListChoice, ListSummary
from civicflow.progress import printable
from civicflow.scrapers.options import AnySource
from civicflow.studies.parse import PLACE, parse_study

DOLLAR = "${dollar}"
"""The study file has no escape for ${...}, but a parameter's value is not searched for further ones."""


@dataclass
class TomlTable:
    """The keys of one table of the study file. Those that are `offered` are written as comments."""

    keys: dict[str, Any] = field(default_factory=dict)
    offered: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)

    def put(self, key: str, value: Any, comment: str = "") -> None:
        self.keys[key], self.comments[key] = value, comment

    def offer(self, key: str, value: Any, comment: str = "") -> None:
        self.offered[key], self.comments[key] = value, comment

    def lines(self) -> list[str]:
        lines = []
        for mark, keys in (("", self.keys), ("# ", self.offered)):
            for key, value in keys.items():
                comment = self.comments.get(key)
                lines += [_comment(comment)] if comment else []
                lines += [mark + line for line in _assignments([key], value)]
        return lines


@dataclass
class Draft:
    """A study with one source, while its keys are being worked out."""

    name: str
    """The name of the study, and of its one source."""
    title: str = ""
    source: TomlTable = field(default_factory=TomlTable)
    analysis: TomlTable = field(default_factory=TomlTable)
    doubts: list[str] = field(default_factory=list)
    """What the user should look into. It is printed, and heads the file."""
    choice: ListChoice = field(default_factory=ListChoice)
    lists: list[ListSummary] = field(default_factory=list)
    """The lists that `--pick` chooses among."""
    unsure: bool = False
    """Some of the doubts are about whether these are the right rows."""

    def doubt_rows(self, doubts: list[str]) -> None:
        self.doubts += doubts
        self.unsure |= bool(doubts)

    def text(self) -> str:
        head = TomlTable({"name": self.name} | ({"title": self.title} if self.title else {}))
        head.offer("schedule", {"cron": "0 6 * * 1"}, "For `civicflow serve`: Mondays at 06:00 UTC.")
        parts = [
            [_comment(f"CHECK: {doubt}") for doubt in self.doubts],
            head.lines(),
            [f"[{tomlkit.key(['sources', self.name]).as_string()}]", *self.source.lines()],
        ]
        if self.analysis.keys:
            step = "analysis" if self.name.casefold() == "groups" else "groups"
            parts.append([f"[analyses.{step}]", *self.analysis.lines()])
        if any(DOLLAR in line for part in parts for line in part):
            parts.append(["[parameters]", "# It keeps a dollar sign in the text above.", 'dollar = "$"'])
        return "\n\n".join("\n".join(part) for part in parts if part) + "\n"

    def model(self) -> AnySource:
        """Return the source as a run will read it from the text."""
        return parse_study(self.text(), f"{self.name}.toml", {}).sources[self.name]


def _assignments(path: list[str], value: Any) -> list[str]:
    """Write a key on one line, or a long table on one line for each of its entries."""
    line = f"{tomlkit.key(path).as_string()} = {_item(value).as_string()}"
    is_field = path[-2:-1] == ["fields"]
    if not isinstance(value, dict) or is_field or (len(line) <= 80 and path != ["fields"]):
        return [line]
    return [line for name, item in value.items() for line in _assignments([*path, name], item)]


def _item(value: Any) -> Item:
    """Turn a value into TOML that fits on one line, with single quotes where they save escapes."""
    match value:
        case str():
            text = PLACE.sub(lambda place: DOLLAR + place[0][1:], value)
            literal = text.isprintable() and "'" not in text and ('"' in text or "\\" in text)
            return tomlkit.string(text, literal=literal)
        case list():
            array = tomlkit.array()
            array.extend(map(_item, value))
            return array
        case dict():
            table = tomlkit.inline_table()
            table.update({name: _item(part) for name, part in value.items()})
            return table
    return cast(Item, tomlkit.item(value))


def _comment(text: str) -> str:
    return "# " + " ".join(printable(text).split())
