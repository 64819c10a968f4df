import click

from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.terminal.logfiles import LogFiles, log_files, summary
from nextpick.terminal.options import option, settings

speed_option = option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    help="Play the log at this many times its real pace. The default is as fast as possible.",
)


@click.command()
@speed_option
@option("--dry-run", is_flag=True, help="Only read, and sum up what would be sent and refused.")
@log_files()
@settings(connection=Connection, new_topics=NewTopics)
def publish(
    logs: LogFiles,
    speed: float | None,
    dry_run: bool,
    connection: Connection,
    new_topics: NewTopics,
) -> None:
    """Send logs to the input topics, in time order."""
    if dry_run:
        click.echo(summary(logs.read(quiet=True)))
        return

    import asyncio

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from nextpick.streams.kafka import client
    from nextpick.streams.kafka.cluster import Cluster

    cluster = Cluster(connection)
    events = logs.read().events
    partitions = cluster.partitions([cluster.topics.usage, cluster.topics.calls], new_topics)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Publishing", total=len(events))

        async def on_sent(count: int) -> None:
            bar.update(task, completed=count)

        asyncio.run(client.publish(cluster, partitions, events, on_sent, speed))
    click.echo(f"Published {len(events):,} events.")
