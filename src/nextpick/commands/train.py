"""`nextpick train`."""

from pathlib import Path

import click

from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option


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
    from nextpick.offline import train_on

    fitted = train_on(logs.read, logs.paths, output, logs.locale, seed)
    click.echo(
        f"Wrote {output}, fitted on {fitted.selections:,} selections "
        f"in {fitted.histories:,} histories."
    )
    if fitted.is_small:
        click.echo(
            "That is few, so the shipped prior may do better: compare `nextpick evaluate` with "
            "and without --cross-validate.",
            err=True,
        )
