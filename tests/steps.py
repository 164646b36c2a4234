"""Taking one step on tables in memory, with no run around it."""

from dataclasses import dataclass

from civicflow.preparation.options import Preparation
from civicflow.preparation.step import PreparationStep
from civicflow.studies.one_table import OneTable


@dataclass
class InMemory(OneTable):
    tables: dict = None
    user_function: object = None

    def table(self, name, *, as_written=False):
        return self.tables[name]

    def function(self, name):
        return self.user_function


def preparation(options, tables, function=None):
    options = Preparation.checked(options)
    context = InMemory("prepared", tables.get(options.source), tables=tables, user_function=function)
    return PreparationStep("prepared", options, context)


def prepare(options, tables, function=None):
    return preparation(options, tables, function).run()
