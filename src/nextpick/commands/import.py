from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option, settings

if TYPE_CHECKING:
    from nextpick.logs.log import Chunk
    from nextpick.schemas.transfer import Line


@click.command("import")
@log_files()
@option(
    "--wait",
    type=click.FloatRange(min=1),
    default=120,
    help="Seconds without progress after which to give up.",
)
@settings(connection=Connection)
def import_(logs: LogFiles, wait: float, connection: Connection) -> None:
    """Load history into the running workers, and wait until it is learned.

    It may be of any size, and from before, after or among the live events. Nothing is learned
    twice, so after an interruption just run it again.
    """
    import asyncio

    from nextpick.logs.log import Tally
    from nextpick.streams.kafka import importing
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.terminal.progress import progress

    cluster, totals, tally = Cluster(connection), importing.Totals(), Tally()
    partitions = cluster.partitions(cluster.topics.optional)
    with progress("Reading") as show:

        def lines() -> Iterator["Line"]:
            for chunk in logs.stream(tally):
                yield from _lines(chunk)
                show(tally.progress)

        history = importing.by_user(lines(), totals)
    with progress("Learning") as show:

        def on_progress() -> None:
            show(totals.answered / max(totals.lines, 1))

        asyncio.run(importing.send(cluster, partitions, history, totals, on_progress, wait))
    refused = totals.refused + tally.refused
    click.echo(
        f"Imported {totals.users:,} users: {totals.learned:,} events learned, "
        f"{totals.repeated:,} repeated, {totals.beyond:,} beyond the history that is kept, "
        f"{refused.total():,} refused."
    )
    if totals.commands:
        click.echo(f"Carried out {totals.commands:,} commands.")
    for reason, count in refused.most_common():
        click.echo(f"Refused as {reason}: {count:,}")


def _lines(chunk: "Chunk") -> Iterator["Line"]:
    import msgspec

    from nextpick.schemas.normaliser import user_id
    from nextpick.schemas.transfer import Earlier, Removed

    yield from (request.record() for request in chunk.requests)
    yield from (event.record() for event in chunk.events)
    for fields in chunk.about:
        try:
            line: Earlier | Removed = msgspec.convert(fields, Earlier | Removed)
        except msgspec.ValidationError as error:
            raise NextpickError(f"an `about` line is not as `export` wrote it: {error}") from None
        line.user = user_id(line.user)
        yield line
