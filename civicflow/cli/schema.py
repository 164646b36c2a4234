"""The verb `schema`."""


def schema() -> None:
    """Print the JSON Schema of the study file, for an editor."""
    from civicflow.studies.schema import schema_text

    print(schema_text(), end="")
