"""Declares the options of `classify`."""

from pathlib import Path

from pydantic import Field

from civicflow.options import AnalysisOptions, OneOrMore


class ClassifyOptions(AnalysisOptions):
    """Fill in the blanks of a label column from a text column, and say how far to trust the result."""

    title = "Labels in {file}"

    text: str
    """The column that holds each row's name or description."""

    label: str
    """The column whose blanks are to be filled. The labels that it has are never changed."""

    features: OneOrMore[str] = Field(default_factory=list)
    """Further columns to learn from: categories, amounts, and codes by their prefixes."""

    codes: OneOrMore[str] = Field(default_factory=list)
    """Columns to learn from as codes, whatever they look like."""

    time: str | None = None
    """A column of years or dates. The threshold is then set on later periods, learning from earlier ones."""

    amount: str | None = None
    """A column of money, to total by label and to order the review list by. Default: count rows."""

    precision: float = Field(0.9, gt=0, lt=1)
    """The share of accepted guesses, and of accepted lookups, that must be right. The rest go to review."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the folds and the forest's samples."""

    # These three are applied after the analysis, so they are in no cache key.
    corrections: Path | None = Field(None, exclude=True)
    """A review sheet with labels in its column category. They win over lookups and guesses."""

    llm: bool = Field(False, exclude=True)
    """Ask the language model about the names left for review. It sees those names and the labels only."""

    instructions: str = Field("", max_length=20_000, exclude=True)
    """What the language model should know, such as what each label covers."""

    @property
    def named(self) -> list[str]:
        return [self.text, self.label, *self.features, *self.codes, *filter(None, [self.time, self.amount])]
