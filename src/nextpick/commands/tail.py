from contextlib import suppress

import click

from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.options import option, settings


@click.command()
@option("--user", help="Only this user's.")
@option("--json", "as_json", is_flag=True, help="Print each record as a line of JSON.")
@option("--from-start", is_flag=True, help="Begin with the oldest record that Kafka still has.")
@option("--rejected", is_flag=True, help="Follow the refused inputs instead.")
@settings(connection=Connection)
def tail(
    user: str | None, as_json: bool, from_start: bool, rejected: bool, connection: Connection
) -> None:
    """Follow the predictions, until Ctrl-C."""
    import asyncio

    import msgspec

    from nextpick.schemas.records import Prediction, Rejection
    from nextpick.streams.kafka.client import following
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.streams.kafka.topics import partition_of
    from nextpick.terminal.display import harmless, json_text, show

    cluster = Cluster(connection)
    topic = cluster.topics.rejected if rejected else cluster.topics.predictions
    count = cluster.partitions([topic])
    partitions = range(count) if user is None or rejected else [partition_of(user, count)]

    def print_record(value: bytes) -> None:
        if rejected:
            refused = msgspec.json.decode(value, type=Rejection)
            if user is None or refused.key == user.encode():
                line = harmless(f"{refused.id}  {refused.reason}  {refused.detail}")
                click.echo(json_text(refused) if as_json else line)
        else:
            prediction = msgspec.json.decode(value, type=Prediction)
            if user in (None, prediction.user):
                show(prediction, as_json)

    async def follow() -> None:
        async with following(cluster, topic, partitions, from_start) as batches:
            click.echo(f"Following {topic}.", err=True)
            async for values in batches:
                for value in values:
                    try:
                        print_record(value)
                    except ValueError:
                        click.echo("Skipped a record that nextpick did not write.", err=True)

    with suppress(KeyboardInterrupt):
        asyncio.run(follow())
