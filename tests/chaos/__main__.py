"""`make chaos`: every fault, many times over. The seed fixes the load and the order of faults."""

import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from tests.chaos.faults import broker_and_cable, disturb


@click.command()
@click.option("--seed", default=1)
@click.option("--faults", default=115)
@click.option("--events", default=1_000_000, help="The least number of events.")
@click.option("--only", multiple=True, help="A kind of fault. The default is all.")
@click.option("--without", type=click.Choice(["fencing", "offsets"]), help="Sabotage the workers.")
def main(seed, faults, events, only, without):
    def plan(names):
        chosen = (list(only or names) * faults)[:faults]
        return random.Random(seed).sample(chosen, faults)

    with tempfile.TemporaryDirectory() as scratch, broker_and_cable(Path(scratch)) as kafka:
        say = partial(print, flush=True)
        verdict = disturb(*kafka, Path(scratch), plan, seed, without or "", events, say=say)
    print(f"{faults} faults: {verdict}")
    sys.exit(0 if verdict.is_clean else 1)


if __name__ == "__main__":
    main()
