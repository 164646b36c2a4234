"""`civicflow labels`: the review of a study's classify analysis."""

from cyclopts import App

from civicflow.cli.translations import add_review_commands

labels = App(
    name="labels", help="Review and correct the labels that a study's classify analysis is unsure of."
)
add_review_commands(labels)
