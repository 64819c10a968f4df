"""What the commands that read or write all users share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.options import option

if TYPE_CHECKING:
    from nextpick.streams.archive.backups import Backup, Manifest
    from nextpick.streams.archive.copies import Copies

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

wait_flag = option(
    "--wait",
    type=click.FloatRange(min=0),
    default=10,
    help="Seconds to wait for workers to save the inputs so far.",
)
ids_flag = click.option(
    "--user-ids", type=FILE, help="A file with one user id a line, to name users still in format 1."
)
from_flag = option(
    "--from-brokers", help="The cluster that the backup was made on, if it is not --brokers."
)


@contextmanager
def reading(connection: Connection, wait: float) -> Iterator["Copies"]:
    """Shows the progress, and says afterwards if the workers were behind."""
    from nextpick.streams.archive.copies import Copies
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.terminal.progress import progress

    with progress("Reading") as show:
        yield (copies := Copies(Cluster(connection), wait, show))
    if copies.unsaved:
        click.echo(
            f"Up to {copies.unsaved:,} input records are not in this, as no worker has saved them "
            "yet: check that workers run, or raise --wait.",
            err=True,
        )


def checked(path: Path) -> "Backup":
    from nextpick.streams.archive.backups import Backup
    from nextpick.terminal.progress import progress

    with progress("Checking") as show:
        return Backup(path, show)


def origin(manifest: "Manifest", connection: Connection, brokers: str | None) -> Connection:
    """The deployment that a backup was made of."""
    return replace(connection, topic_prefix=manifest.prefix, brokers=brokers or connection.brokers)


def contents(manifest: "Manifest", checksum: str) -> str:
    from datetime import UTC, datetime

    return (
        f"{manifest.users:,} users and {manifest.erased:,} erased ones, from the "
        f"{manifest.partitions} partitions of {manifest.prefix} at "
        f"{datetime.fromtimestamp(manifest.time, UTC):%Y-%m-%dT%H:%M:%SZ} (checksum {checksum})"
    )
