"""The verbs for practising on generated records."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from civicflow.cli.output import show
from civicflow.practice.trouble import Fault, Trouble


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


def portal(
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8765,
    people: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=500_000))] = 300,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    weeks: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=1000))] = 0,
    latency: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=600))] = 0,
    misbehave: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))] = 0,
    fault: tuple[Fault, ...] = (),
) -> None:
    """Serve sites of generated records on this machine, to practise on, until Ctrl-C.

    Parameters
    ----------
    port
        The port on 127.0.0.1. With 0, any free one.
    people
        The number of officials in the register of declarations.
    seed
        Another seed gives other records.
    weeks
        Serve the inspected places so many weeks later. Each week, one more fails.
    latency
        The seconds that each reply takes.
    misbehave
        The share of requests that go wrong, such as 0.1. With --fault, the default is all.
    fault
        A way to go wrong. It can be repeated. The default is every way that a later try can get past.
    """
    from civicflow.practice.portal import Portal

    trouble = Trouble(*fault, share=misbehave or 1) if misbehave or fault else None
    with Portal(seed=seed, people=people, latency=latency, trouble=trouble, port=port) as running:
        running.places.pass_weeks(weeks)
        print(f"The practice portal is at {running.url} until Ctrl-C. Its records are generated.")
        inputs = " ".join(f"--input {name}={running.url}" for name in ("schools", "incomes", "boundaries"))
        print(f"Try: civicflow run chicago-schools {inputs} --set rate=20")
        settings = " ".join(f"{name}={value}" for name, value in running.model_settings.items())
        print(f"To have it stand in for a language model, set {settings}", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                while running.log:
                    visit = running.log.pop(0)
                    print(f"{visit.fault or visit.status} {visit.method} {visit.target!a}", flush=True)
                time.sleep(0.1)
