"""Declares the options of an analysis that is a function of the user's."""

from typing import Any

from civicflow.options import AnalysisOptions, Function, OneOrMore, Options


class Call(Options):
    """A call of `function(table, **tables, **options)`."""

    function: Function
    """`file.py:function` or `module:function`."""
    tables: OneOrMore[str] = []
    """Other steps, whose tables the function is given under their names."""
    options: dict[str, Any] = {}
    """Further keywords for the function."""
    cache: bool = False
    """Reuse the result while the code, the options and the tables are unchanged. Set it only if the
    function reads no file, clock or setting."""


class PythonOptions(Call, AnalysisOptions):
    """Call a function that returns a table, sentences and Plotly figures."""

    def needs(self) -> list[str]:
        return [*super().needs(), *self.tables]

    def may_use(self, column: str) -> bool:
        return True

    def is_pure(self) -> bool:
        return self.cache
