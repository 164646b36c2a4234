"""The verb `demo`."""

from pathlib import Path

from civicflow.cli.output import show


def demo(*, out: Path = Path("civicflow-demo")) -> None:
    """Run the built-in studies on a local portal of generated records. Needs no network, key or server.

    Parameters
    ----------
    out
        The folder for the reports, and for the demo's own database.
    """
    from civicflow.flows.demo import run_demo

    outcomes = run_demo(out)
    show({name: [first for first, *_ in outcome.findings.values()] for name, outcome in outcomes.items()})
    print("\nAll of these records are generated, and a practice stand-in answered for the language model.")
    print("Open a report in your browser:")
    for outcome in outcomes.values():
        print(f"  {outcome.report}")
