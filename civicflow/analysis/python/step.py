"""Makes a user's function a step, whose table, sentences and Plotly figures go into the report."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson
import pandas as pd

from civicflow.analysis.python.call import call_function, plain_table
from civicflow.analysis.python.options import PythonOptions
from civicflow.analysis.result import Analysis
from civicflow.errors import InputError
from civicflow.report.blocks import Block, Chart, Listing, Section
from civicflow.steps import Table

HARMLESS_TAGS = re.compile(r"&lt;(br|/?b|/?extra)&gt;")


@dataclass(frozen=True)
class PythonResult:
    table: Table
    """What the function returned; with no columns, if it returned no table."""
    findings: list[str]
    charts: list[dict[str, Any]]
    """Each figure's `data` and `layout`."""

    def figures(self) -> dict[str, Any]:
        return {"rows": len(self.table), "findings": self.findings, "charts": self.charts}


class PythonStep(Analysis[PythonOptions, PythonResult]):
    result_type = PythonResult

    def analyse(self, rows: pd.DataFrame) -> PythonResult:
        function, tables, findings, charts = self.options.function, [], [], []
        for part in _parts(call_function(self.options, rows, self.context)):
            if isinstance(part, pd.DataFrame):
                tables.append(plain_table(part, function))
            elif isinstance(part, str):
                findings.append(part)
            elif hasattr(part, "layout") and hasattr(part, "to_plotly_json"):
                charts.append(_as_json(part))
            else:
                raise InputError(
                    f"{function} should return a DataFrame, sentences and Plotly figures, "
                    f"not {type(part).__name__}."
                )
        if len(tables) > 1:
            raise InputError(f"{function} returned {len(tables)} tables. Give each an analysis of its own.")
        return PythonResult(tables[0] if tables else pd.DataFrame(), findings, charts)

    def describe(self, result: PythonResult) -> Section:
        blocks: list[Block] = [_chart(chart, number) for number, chart in enumerate(result.charts, 1)]
        if len(result.table.columns):
            blocks.append(Listing(f"The table of {self.name}", result.table))
        trust = f"These come from the study's own function, {self.options.function}, which is not checked."
        return Section(result.findings, blocks, trust=[trust])


def _parts(returned: Any) -> Iterator[Any]:
    """Yield the tables, sentences and figures that came alone, or in any tuple, list, dict or generator."""
    if isinstance(returned, Mapping | list | tuple | Iterator):
        items: Iterable[Any] = returned.values() if isinstance(returned, Mapping) else returned
        for item in items:
            yield from _parts(item)
    else:
        yield returned.to_frame() if isinstance(returned, pd.Series) else returned


def _as_json(figure: Any) -> dict[str, Any]:
    """Return a figure as plain JSON values, without its theme and width, which are the report's."""
    from plotly.io.json import to_json_plotly

    layout = {k: v for k, v in figure.layout.to_plotly_json().items() if k not in ("template", "width")}
    parts = {"data": [trace.to_plotly_json() for trace in figure.data], "layout": layout}
    plain: dict[str, Any] = orjson.loads(to_json_plotly(parts))
    return plain


def _chart(figure: dict[str, Any], number: int) -> Chart:
    layout = _with_safe_templates(figure["layout"])
    title = layout.pop("title", {}).get("text") or f"Figure {number}"
    return Chart(title, _with_safe_templates(figure["data"]), "", "", layout)


def _with_safe_templates(value: Any, key: str = "") -> Any:
    """Escape the tags in a figure's templates, into which Plotly Express writes cells."""
    if isinstance(value, dict):
        return {name: _with_safe_templates(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_safe_templates(item, key) for item in value]
    if isinstance(value, str) and key.endswith("template"):
        return HARMLESS_TAGS.sub(r"<\1>", html.escape(value, quote=False))
    return value
