import time
import uuid
from typing import Any, get_args

import click

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import Action
from nextpick.schemas.settings import Locale
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.options import option, settings
from nextpick.terminal.requests import build, request_flags


@click.command()
@click.argument("command", type=click.Choice(get_args(Action)))
@click.option("--user", required=True, help="Whom the command is for.")
@click.option("--item", help="The item that the command is about.")
@click.option("--domain", help="app (the default), call, or another.")
@click.option("--at", help="The command's time, as RFC 3339 or epoch. The default is now.")
@click.option("--duration", type=float, help="For dismiss: the most seconds that it lasts.")
@click.option("--event-id", help="For undo: the event's id. The default is the latest event.")
@request_flags(click.option)
@option("--json", "as_json", is_flag=True, help="Print the reply as JSON.")
@option("--wait", type=click.FloatRange(min=0), default=30, help="Seconds to wait for the reply.")
@settings(connection=Connection)
def send(at: str | None, as_json: bool, wait: float, connection: Connection, **flags: Any) -> None:
    """Send a command to the workers and print the reply.

    \b
    nextpick send predict --user u1 --domain call --k 5
    nextpick send pin --user u1 --item org.mail
    nextpick send forget --user u1
    """
    import asyncio

    from nextpick.schemas.normaliser import Normaliser
    from nextpick.streams.kafka.client import ask
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.terminal.display import show

    flags |= {"timestamp": at or time.time(), "id": uuid.uuid4().hex}
    command, _ = build(flags, Normaliser(Locale()), time.time())
    cluster = Cluster(connection)
    count = cluster.partitions([cluster.topics.commands, cluster.topics.predictions])
    if reply := asyncio.run(ask(cluster, count, command, wait)):
        show(reply, as_json)
    elif wait:
        raise NextpickError(
            f"the command was sent, but no reply came in {wait:g} s: "
            "is a worker running? If so, see `nextpick tail --rejected --from-start`"
        )
