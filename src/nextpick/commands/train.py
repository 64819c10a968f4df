"""`nextpick train`."""

import os
from pathlib import Path

import click

from nextpick.schemas.errors import NextpickError
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option

_FEW_SELECTIONS = 2000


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
    if not os.access(output.parent, os.W_OK):
        raise NextpickError(f"cannot write {output}: its folder is missing or read-only")
    if output.exists() and any(map(output.samefile, logs.paths)):
        raise NextpickError(f"--output {output} is one of the logs: name a new file")

    from nextpick.models.habit.training import fit as training
    from nextpick.schemas.times import zone_named

    zone = zone_named(logs.locale.timezone) if logs.locale.timezone else None
    histories, selections = training.train(logs.read().events, output, seed=seed, zone=zone)
    click.echo(f"Wrote {output}, fitted on {selections:,} selections in {histories:,} histories.")
    if selections < _FEW_SELECTIONS:
        click.echo(
            "That is few, so the shipped prior may do better: compare `nextpick evaluate` with "
            "and without --cross-validate.",
            err=True,
        )
