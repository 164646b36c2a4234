"""The verbs that help to write a study file."""

from typing import Annotated

from cyclopts import Group, Parameter, validators

from civicflow.cli.output import sample_lines, show
from civicflow.tables.options import ReadOptions

CHOOSING = Group("Choosing the list", validator=validators.LimitedChoice())


def new(
    name: str,
    /,
    *,
    origin: Annotated[str, Parameter(name="--from")],
    pick: Annotated[int | None, Parameter(validator=validators.Number(gte=1), group=CHOOSING)] = None,
    example: Annotated[str | None, Parameter(group=CHOOSING)] = None,
    model: Annotated[bool, Parameter(negative="", group=CHOOSING)] = False,
    rate: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading the cells")] = None,
) -> None:
    """Write NAME.toml, a study that runs as it is, from a web address, a file or another study.

    Parameters
    ----------
    name
        The new study's name.
    origin
        The address of a list, an API, a data set or a file; a file; a built-in study or a study file.
    pick
        Take the list with this number, of those that an earlier try has shown.
    example
        Take the list that has this text in one of its rows.
    model
        Ask the language model which rows are the records, if the rules are unsure.
    rate
        The most requests a second, now and in the study. The default is 1.
    """
    from civicflow.drafting.lists import ListChoice
    from civicflow.drafting.new import new_study

    keys = ({"rate": rate} if rate else {}) | (reading.model_dump(exclude_defaults=True) if reading else {})
    written = new_study(name.removesuffix(".toml"), origin, keys, ListChoice(pick, example, model))
    if len(written.lists) > 1:
        lines = [line for number, found in enumerate(written.lists, 1) for line in found.lines(number)]
        again = f"For another, delete {written.study} and run this again with --pick N or --example TEXT."
        show({"Lists": [*lines, again]})
    if written.sample:
        show({f"Sample ({len(written.sample.rows):,} rows read)": sample_lines(written.sample)})
    if written.doubts:
        show({"Check": written.doubts})
    show({"Written": [str(path) for path in [written.study, *written.beside]]})
    print(f"\nNext: civicflow run {written.study}")


def schema() -> None:
    """Print the JSON Schema of the study file, for an editor."""
    from civicflow.studies.schema import schema_text

    print(schema_text(), end="")
