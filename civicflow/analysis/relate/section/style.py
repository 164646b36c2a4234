"""Names columns in the same way in every sentence and chart of this section."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

from civicflow.analysis.relate.result import RelateResult
from civicflow.report.drawing import LONGEST_NAME, short
from civicflow.report.wording import label
from civicflow.words import listed

LONGEST_LIST = 200
MOST_NAMED = 160
"""An axis with more names than this shows them under the pointer only."""
UNDER_LEGEND = {
    "legend": {"orientation": "h", "traceorder": "normal", "yanchor": "bottom", "y": 1, "x": 0},
    "margin": {"l": 60, "r": 16, "t": 36, "b": 52},
}
"""This layout keeps the legend close above a tall chart."""


def noun(result: RelateResult) -> str:
    """Call the columns questions where most are answered on a scale."""
    rated = sum(bool(answers.labels) for answers in result.answers.values())
    return "question" if 2 * rated > len(result.answers) else "column"


def quoted(column: str) -> str:
    """Give a column's label, in quotation marks if it could be read as two, or is a sentence itself."""
    name = label(column)
    return f'"{name}"' if re.search(r",| and |\?", name) or len(name) > LONGEST_NAME else name


def named(names: Iterable[str], most: int = 8) -> str:
    """List some of these columns, and fewer where their names are whole questions."""
    shown = list(map(quoted, names))
    fitting = sum(length <= LONGEST_LIST for length in accumulate(map(len, shown)))
    return listed(shown, min(most, max(fitting, 2)))


def name_axis(names: Sequence[str], **more: Any) -> dict[str, Any]:
    """Return an axis that lists these columns under their shortened labels."""
    shown = list(names) if len(names) <= MOST_NAMED else []
    return {
        "type": "category",
        "categoryarray": list(names),
        "tickvals": shown,
        "ticktext": [short(label(name)) for name in shown],
        "tickfont": {"size": 12 if len(names) <= 50 else 10},
        "ticks": "",
        "ticklabelstandoff": 5,
        "showgrid": False,
        **more,
    }


def one_row_each(names: Sequence[str], **axis: Any) -> dict[str, Any]:
    """Return the layout of a chart that lists names from the top down."""
    height = 150 + (19 if len(names) <= 50 else 13) * min(max(len(names), 3), MOST_NAMED)
    return {
        **UNDER_LEGEND,
        "height": height,
        "yaxis": name_axis(names, range=[len(names) - 0.5, -0.5], **axis),
    }
