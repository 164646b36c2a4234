"""Which cautions of earlier steps stand beside an analysis's findings."""

from civicflow.analysis.compare.options import CompareOptions
from civicflow.report.blocks import Section
from civicflow.report.contents import Entry
from civicflow.tables.problems import misfit_sentences


def test_only_a_sources_caution_on_an_unused_column_is_left_out():
    def entry(group, cautions):
        public = Section([], [], cautions=cautions)
        return Entry(group, group, Section([], [], cautions=cautions, public=public))

    unused, labelled = misfit_sentences({"fee": 2}), misfit_sentences({"spending": 6})
    earlier = [entry("sources", unused), entry("tables", labelled)]
    section = entry("analyses", []).resting_on(earlier, [CompareOptions(by="town", value="sum_amt")]).section
    assert section.trust == section.public.trust == labelled
