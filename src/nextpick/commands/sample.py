import sys
from itertools import islice

import click

from nextpick.terminal.options import option


@click.command()
@option("--users", type=click.IntRange(1, 100_000), default=20, help="How many people.")
@option("--events", type=click.IntRange(min=1), default=10_000, help="How many rows in all.")
@option("--seed", default=0, help="The same seed gives the same log.")
def sample(users: int, events: int, seed: int) -> None:
    """Print a synthetic log, as JSON Lines, to try things on."""
    import msgspec

    from nextpick.schemas import synthetic

    for event in islice(synthetic.events(users, seed), events):
        sys.stdout.buffer.write(msgspec.json.encode(event.record()) + b"\n")
