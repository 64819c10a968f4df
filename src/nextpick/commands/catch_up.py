from pathlib import Path

import click

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal import stored
from nextpick.terminal.options import option, settings


@click.command("catch-up")
@click.argument("file", type=stored.FILE)
@option(
    "--until-quiet",
    type=click.FloatRange(min=0),
    default=0,
    help="Keep copying until the old topics have had nothing new for this many seconds.",
)
@stored.from_flag
@settings(connection=Connection)
def catch_up(
    file: Path, until_quiet: float, from_brokers: str | None, connection: Connection
) -> None:
    """After `restore`, copy the events and commands since the backup FILE to --topic-prefix.

    Clients can switch to the new topics meanwhile. Nothing is learned twice, so it is safe to run
    it again.
    """
    import asyncio

    from nextpick.streams.archive.catching_up import CatchUp
    from nextpick.streams.archive.transport import last_of_state
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.streams.state.position import POSITION, Position
    from nextpick.terminal.progress import progress

    backup = stored.checked(file)
    manifest = backup.manifest
    new, old = Cluster(connection), Cluster(stored.origin(manifest, connection, from_brokers))
    job = CatchUp(manifest, old, new, new.inspect())
    if missing := [topic for topic in manifest.topic_ids if topic not in job.sources]:
        raise NextpickError(
            f"cannot copy from {missing[0]}, which is gone, hidden, made anew, or itself the "
            "target: give the new --topic-prefix, and check --from-brokers and the ACLs"
        )
    last = asyncio.run(last_of_state(new))
    if not last or last.key != POSITION or Position.decode(last.value).restored != backup.checksum:
        raise NextpickError(
            f"{connection.topic_prefix} was not restored from {file}, so its users would be mixed "
            "with others: check --topic-prefix and the file, or run `nextpick restore` first"
        )
    with progress("Copying") as show:
        asyncio.run(job.everything(until_quiet, show))
    carried = job.carried
    click.echo(f"Copied {carried.records:,} records to {connection.topic_prefix}.")
    if carried.expired:
        raise NextpickError(
            f"up to {carried.expired:,} more had expired, as the backup is older than the topics' "
            "retention: restore a newer one if you can, or apply erasures as docs/backup.md shows"
        )
