"""Builds the report's section on a comparison."""

from dataclasses import replace

import numpy as np

from civicflow.analysis.compare.result import CompareResult
from civicflow.analysis.compare.run import for_publication
from civicflow.analysis.compare.section.charts import funnel, over_time, ranking
from civicflow.analysis.compare.section.findings import findings
from civicflow.analysis.compare.section.map import Areas, map_figures, on_the_map
from civicflow.analysis.compare.section.phrases import Phrases
from civicflow.analysis.compare.section.trust import method_notes, trust
from civicflow.report.blocks import Block, Bullets, Heading, Section
from civicflow.report.publication import LEAST_GROUP

ALL_PUBLIC = (
    "Unlike the rest of this version, these figures are given in full: their author declares them public."
)
NONE_PUBLIC = (
    f"Left out of this version, since the leading figure rests on under {LEAST_GROUP} rows, or mostly on a "
    "few. If no figure is about a person, the option public gives them all."
)


@np.errstate(all="ignore")
def section(
    result: CompareResult, areas: Areas | None = None, groups_are: str = "", *, all_public: bool = False
) -> Section:
    """Return the working version of the section, with the version for publication inside it."""
    say = Phrases(result, groups_are)
    statuses = result.in_period(result.periods.latest)["status"].fillna("ranked").value_counts()
    own = Section(findings(say), _blocks(say, areas), statuses.to_dict(), trust=trust(say))
    public = replace(own, trust=[*own.trust, ALL_PUBLIC]) if all_public else _public(say, areas)
    return replace(own, public=public, figures={"map": map_figures(result, areas)} if areas else {})


def _blocks(say: Phrases, areas: Areas | None, *, of_all: bool = True) -> list[Block]:
    drawn = on_the_map(say, areas) if areas else []
    notes = Bullets(list(method_notes(say)))
    made: list[Block] = [Heading("How the figures were made"), notes] if notes.items else []
    return [*ranking(say), *drawn, *over_time(say, of_all=of_all), *(funnel(say) if of_all else []), *made]


def _public(say: Phrases, areas: Areas | None) -> Section:
    safe, leaders = for_publication(say.result), say.result.standings.leaders
    if not safe or not {one.name for one in leaders} <= {one.name for one in safe.standings.leaders}:
        return Section([NONE_PUBLIC], [])  # A ranking without its first would be read as the whole one.
    blurred, cautions = Phrases(safe, say.plural, blur=True), trust(say, named=False)
    if withheld := say.result.standings.rated - safe.standings.rated:
        cautions.insert(
            0,
            f"This version leaves out {say.groups(withheld)} with a figure that rests on under {LEAST_GROUP} "
            "rows, or mostly on a few. Its ranks and totals are of the others alone.",
        )
    is_whole = safe.table["rate"].count() == say.result.table["rate"].count()
    sentences = findings(blurred, of_all=is_whole) or [NONE_PUBLIC]
    return Section(sentences, _blocks(blurred, areas, of_all=is_whole), trust=cautions)
