"""`make chaos`: every fault, many times over. The seed fixes the load and the order of faults."""

import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from tests.chaos.brokers import Brokers
from tests.chaos.rigged import SAFEGUARDS
from tests.chaos.run import disturb


@click.command()
@click.option("--seed", default=1)
@click.option("--faults", default=116)
@click.option("--events", default=1_000_000, help="The least number of events.")
@click.option("--rate", default=1000, help="Events a second, less the pauses for commands.")
@click.option("--brokers", type=click.Choice([1, 3]), default=1)
@click.option("--only", multiple=True, help="A kind of fault. The default is all.")
@click.option("--without", type=click.Choice(list(SAFEGUARDS)), help="Sabotage the workers.")
def main(seed, faults, events, rate, brokers, only, without):
    def plan(names):
        chance = random.Random(seed)
        kinds = chance.sample(list(only or names), len(only or names))
        return chance.sample((kinds * faults)[:faults], faults)

    folder, say = Path(tempfile.mkdtemp(prefix="chaos-")), partial(print, flush=True)
    say(f"If this run fails, its logs and topics stay in {folder}")
    with Brokers(folder, brokers).running() as cluster:
        verdict = disturb(cluster, folder, plan, seed, without or "", events, rate, say)
    if not verdict.is_clean:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
