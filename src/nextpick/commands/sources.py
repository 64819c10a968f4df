from collections import Counter
from pathlib import Path

import click

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.settings import Locale
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.options import settings


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--records",
    type=click.IntRange(1, 100_000),
    default=20,
    show_default=True,
    help="How many to read from each topic.",
)
@settings(connection=Connection, locale=Locale)
def sources(file: Path, records: int, connection: Connection, locale: Locale) -> None:
    """Try a file of sources: show what each topic's first records would become.

    It is a dry run of `nextpick worker --sources FILE`, and changes nothing. The events go to
    standard output as JSON Lines, and the rest to standard error.
    """
    import asyncio

    from nextpick.schemas.normaliser import Normaliser
    from nextpick.streams.kafka.cluster import Cluster
    from nextpick.streams.sources import config, convert, preview
    from nextpick.terminal.display import harmless, json_text

    converters = convert.converters(config.load(file), Normaliser(locale))
    cluster = Cluster(connection)
    partitions = preview.check_topics(converters, cluster)
    useless = []

    async def show(topic: str) -> None:
        counts = Counter[str]()
        steps = preview.first_steps(cluster, topic, partitions[topic], converters[topic], records)
        async for partition, step in steps:
            for _, event in step.events:
                click.echo(json_text(event.record()))
            for value, refusal in step.refused:
                origin = f"{topic}:{partition}:{value.record.offset}"
                click.echo(harmless(f"{origin}  {refusal.reason}  {refusal.detail}"), err=True)
            counts.update(usable=len(step.events), refused=len(step.refused), left=step.left_out)
        click.echo(
            f"{topic}: {counts['usable']:,} usable, {counts['refused']:,} refused, "
            f"{counts['left']:,} left out",
            err=True,
        )
        if counts["refused"] and not counts["usable"]:
            useless.append(topic)

    async def show_all() -> None:
        for topic in converters:
            await show(topic)

    asyncio.run(show_all())
    if useless:
        raise NextpickError(f"no record of {useless[0]} could be used: correct {file}")
