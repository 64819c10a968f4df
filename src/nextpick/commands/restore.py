from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.terminal import stored
from nextpick.terminal.options import settings

if TYPE_CHECKING:
    from nextpick.streams.archive.backups import Backup
    from nextpick.streams.archive.catching_up import CatchUp
    from nextpick.streams.archive.placing import Placed, Placing


@click.command()
@click.argument("file", type=stored.FILE)
@click.option("--check", is_flag=True, help="Only check the file, and say what it holds.")
@stored.ids_flag
@click.option(
    "--drop-unplaced", is_flag=True, help="Go on without the users who cannot be given a partition."
)
@stored.from_flag
@settings(connection=Connection, new_topics=NewTopics)
def restore(
    file: Path,
    check: bool,
    user_ids: Path | None,
    drop_unplaced: bool,
    from_brokers: str | None,
    connection: Connection,
    new_topics: NewTopics,
) -> None:
    """Load a backup into an unused --topic-prefix. Start its workers afterwards.

    --partitions gives it another count than the backup's. Erasures made since the backup are
    applied again if its topics are still there, and `nextpick catch-up` brings all the rest.
    """
    import asyncio

    from nextpick.streams.archive.catching_up import CatchUp
    from nextpick.streams.archive.names import names_in
    from nextpick.streams.archive.placing import Placing
    from nextpick.streams.archive.restoring import Restore
    from nextpick.streams.kafka.cluster import Cluster

    backup = stored.checked(file)
    manifest, held = backup.manifest, stored.contents(backup.manifest, backup.checksum)
    if check:
        click.echo(f"The file is whole. It holds {held}.")
        return
    count = new_topics.partitions or manifest.partitions
    with names_in(user_ids) as names:
        placing = Placing(manifest.placed_by, count, names)
        has_doubt = manifest.unplaced and count != manifest.placed_by
        lost = placing.unplaced(backup.chunks(lambda _: None)) if has_doubt else 0
        if lost and not drop_unplaced:
            raise NextpickError(
                f"{lost:,} users cannot be given a new partition, as they are still in format 1, "
                "which kept no id, or are damaged: list the ids in --user-ids, keep the count of "
                f"{manifest.placed_by}, or lose those users with --drop-unplaced"
            )
        new, old = Cluster(connection), Cluster(stored.origin(manifest, connection, from_brokers))
        layout = new.prepare(replace(new_topics, partitions=count))
        if layout.partitions != count:
            raise NextpickError(f"this broker gives every topic {layout.partitions} partitions")
        job = Restore(connection, layout, backup, lost)
        asyncio.run(job.write(_placed(backup, None if count == manifest.placed_by else placing)))
    since = "Workers will read the inputs on from where the backup was made."
    if not job.is_in_place:
        since = _erase_again(CatchUp(manifest, old, new, layout), old.topics.commands)
    asyncio.run(job.finish())
    click.echo(f"Restored {held} into the {count} partitions of {connection.topic_prefix}.")
    if lost:
        click.echo(f"Dropped {lost:,} of those users, who could not be placed.")
    click.echo(since)


def _placed(backup: "Backup", placing: "Placing | None") -> Iterator["Placed"]:
    from nextpick.terminal.progress import progress

    with progress("Restoring") as show:
        if not placing:
            for chunk in backup.chunks(show):
                yield from ((chunk.partition, key, value) for key, value in chunk.records)
            return
        if backup.manifest.unplaced:
            yield from placing.erasures(backup.chunks(lambda _: None))
        yield from placing.records(backup.chunks(show))


def _erase_again(catch_up: "CatchUp", commands: str) -> str:
    """Returns what to tell the operator."""
    import asyncio

    by_hand = "apply those since the backup from your own records, as docs/backup.md shows"
    if commands not in catch_up.sources:
        return f"Later erasures are NOT applied, as {commands} is gone or hidden: {by_hand}."
    asyncio.run(catch_up.erasures())
    if catch_up.carried.expired:
        return f"Some later erasures may NOT be applied, as {commands} has expired: {by_hand}."
    return (
        f"Applied {catch_up.carried.records:,} later erasures again. "
        "`nextpick catch-up` brings all else since the backup."
    )
