import time
import uuid
from typing import get_args

import click

from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.records import Action
from nextpick.schemas.settings import Locale
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.options import option, settings


@click.command()
@click.argument("command", type=click.Choice(get_args(Action)))
@click.option("--user", required=True, help="Whom the command is for.")
@click.option("--item", help="The item to hide, unhide or remove.")
@click.option("--domain", help="app (the default), call, or another.")
@click.option("--k", type=int, help="Length of the list to predict.")
@click.option("--candidates", help="Rank only these, as A,B,C.")
@click.option("--explain", is_flag=True, help="Ask for the reasons behind each item.")
@click.option("--at", help="The time to predict for, as RFC 3339 or epoch. The default is now.")
@option("--json", "as_json", is_flag=True, help="Print the reply as JSON.")
@option("--wait", type=click.FloatRange(min=0), default=30, help="Seconds to wait for the reply.")
@settings(connection=Connection)
def send(
    candidates: str | None,
    at: str | None,
    as_json: bool,
    wait: float,
    connection: Connection,
    **fields: object,
) -> None:
    """Send a command to the workers and print the reply.

    \b
    nextpick send predict --user u1 --domain call --k 5
    nextpick send hide --user u1 --item org.mail
    nextpick send forget --user u1
    """
    import asyncio

    import msgspec

    from nextpick.schemas import wire
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.schemas.records import Command
    from nextpick.streams.kafka.client import ask
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.terminal.display import show

    fields |= {
        "timestamp": at or time.time(),
        "id": uuid.uuid4().hex,
        "candidates": candidates and candidates.split(","),
    }
    try:
        command = wire.Decoder(Command)(msgspec.json.encode(fields))
        Normaliser(Locale()).request(command, time.time())
    except (Refusal, UnicodeError) as refusal:
        raise NextpickError(str(refusal)) from None
    cluster = Cluster(connection)
    count = cluster.partitions([cluster.topics.commands, cluster.topics.predictions])
    if reply := asyncio.run(ask(cluster, count, command, wait)):
        show(reply, as_json)
    elif wait:
        raise NextpickError(
            f"the command was sent, but no reply came in {wait:g} s: "
            "is a worker running? If so, see `nextpick tail --rejected --from-start`"
        )
