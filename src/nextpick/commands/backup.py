import sys
from contextlib import nullcontext
from pathlib import Path

import click

from nextpick.streams.kafka.settings import Connection
from nextpick.terminal import stored
from nextpick.terminal.options import settings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@stored.wait_flag
@settings(connection=Connection)
def backup(file: Path, wait: float, connection: Connection) -> None:
    """Write all users to FILE, or with - to the output. Workers can go on running.

    It also holds the remembered erasures, and how far the inputs had been read.
    """
    from nextpick.streams.archive import backups

    output = nullcontext(sys.stdout.buffer) if (is_piped := str(file) == "-") else None
    with output or backups.replacing(file) as stream, stored.reading(connection, wait) as copies:
        manifest, checksum = backups.write(copies, connection.topic_prefix, stream)
    click.echo(f"Backed up {stored.contents(manifest, checksum)}.", err=is_piped)
