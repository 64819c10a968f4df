"""`nextpick train`."""

from pathlib import Path

import click

from nextpick.logfiles import LogFiles, log_files
from nextpick.options import option


@click.command()
@log_files()
@option(
    "--output",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file to write the prior to.",
)
@option("--seed", type=click.IntRange(min=0), default=0, help="Seed of the random choices.")
def train(logs: LogFiles, output: Path, seed: int) -> None:
    """Fit a prior for the habit model on your own logs.

    Use it with --prior FILE, or with --prior DOMAIN=FILE for one domain.
    """
    from models.habit import training
    from schemas.times import zone_named

    zone = zone_named(logs.locale.timezone) if logs.locale.timezone else None
    training.train(logs.read().events, output, seed=seed, zone=zone)
