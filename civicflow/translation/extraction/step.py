"""An extraction as a step."""

import pandas as pd

from civicflow.report.blocks import Block, Listing
from civicflow.translation.extraction.extractor import Extractor, spelled
from civicflow.translation.extraction.options import Extraction
from civicflow.translation.job import ModelResult
from civicflow.translation.step import ModelStep
from civicflow.words import counted

ROWS_SHOWN = 50


class ExtractionStep(ModelStep[Extraction]):
    """The step of an `[extractions.NAME]` table."""

    job = Extractor

    def evidence(self, result: ModelResult) -> list[Block]:
        outcomes = pd.DataFrame(
            [{"field": name, **counts} for name, counts in result.figures["fields"].items()]
        )
        blocks: list[Block] = [Listing("Values by field", outcomes)]
        rows = result.table.head(ROWS_SHOWN)
        named = "name" in rows and "name" not in self.options.fields
        shown = [
            {"row": number, "document": row.get("name"), "field": name, "value": spelled(row[name])}
            | {"quotation": row[f"{name}_quote"], "page": row[f"{name}_page"]}
            for number, row in enumerate(rows.to_dict("records"), 1)
            for name in self.options.fields
            if pd.notna(row[name])
        ]
        if shown:
            caption = f"From the first {counted(len(rows), 'row')}. tables/{self.name}.csv has them all."
            values = pd.DataFrame(shown).drop(columns=[] if named else "document")
            blocks.append(Listing("Values and their quotations", values, caption, searchable=True))
        return blocks
