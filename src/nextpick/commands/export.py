import sys
from pathlib import Path

import click

from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal import stored
from nextpick.terminal.options import settings


@click.command()
@click.option("--user", help="Whom to export.")
@click.option("--all", "everyone", is_flag=True, help="Export all users.")
@stored.ids_flag
@stored.wait_flag
@settings(connection=Connection)
def export(
    user: str | None, everyone: bool, user_ids: Path | None, wait: float, connection: Connection
) -> None:
    """Print what is held about one user or all, as JSON Lines.

    `import`, `evaluate` and `train` read them. Workers may be running or not.
    """
    if everyone == (user is not None):
        raise click.UsageError("give either --user or --all")
    import msgspec

    from nextpick.streams.archive import exporting
    from nextpick.streams.archive.names import names_in

    encode, counts = msgspec.json.Encoder().encode_lines, exporting.Exported()
    with names_in(user_ids) as names, stored.reading(connection, wait) as copies:
        try:
            users = (
                exporting.all_users(copies, names, counts)
                if user is None
                else [exporting.one_user(copies, user)]
            )
        except Refusal as refusal:
            raise NextpickError(refusal.detail) from None
        written = sum(sys.stdout.buffer.write(encode(lines)) for lines in users)
    if not (everyone or written):
        raise NextpickError("nothing is held about this user: check the id and --topic-prefix")
    if everyone:
        click.echo(f"Exported {counts.users:,} users.", err=True)
    causes = [
        f"{counts.unnamed:,} are in format 1, which kept no id (list the ids in --user-ids)"
        * bool(counts.unnamed),
        f"{counts.damaged:,} have damaged state (`forget` resets it)" * bool(counts.damaged),
    ]
    if any(causes):
        raise NextpickError(f"users were left out: {', and '.join(filter(None, causes))}")
