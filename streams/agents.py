"""The Faust agents, and the way from an input, through the table of users, to a published list."""

from faust.types import StreamT

from nextpick.schemas import wire
from nextpick.schemas.errors import Refusal
from nextpick.streams.app import App
from nextpick.streams.handlers import commands, events, imports, routing
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.runtime.scheduler import Turn
from nextpick.streams.sources.relay import Round


def declare_agents(app: App) -> None:
    """A turn is a few milliseconds' worth of records. Leaving it sends what they caused."""

    @app.agent(app.inputs)
    async def learn_and_predict(turns: StreamT[Turn]) -> None:
        async for turn in turns:
            async with turn:
                for record, partition in turn:
                    turn.run(take(record, partition))

    @app.agent(app.imports)
    async def import_history(turns: StreamT[Turn]) -> None:
        async for turn in turns:
            async with turn:
                for record, partition in turn:
                    turn.run(imports.take_parcel(record, partition))

    if app.sources is not None:

        @app.agent(app.sources)
        async def map_sources(rounds: StreamT[Round]) -> None:
            async for records in rounds:
                async with records.handled():
                    async for partition, step in records.steps:
                        records.send(partition, step)


def take(record: Received, partition: PartitionContext) -> Steps:
    """Each record ends up learned, answered, forwarded, a repeat, or rejected."""
    topics = partition.topics
    try:
        kind = routing.read_headers(record, partition) if record.headers else None
        if kind == routing.SECOND_COPY:
            partition.metrics.duplicates += 1
        elif kind == routing.CLAIM:
            routing.hand_over((record.key or b"").decode(errors="replace"), record.topic, partition)
        elif kind == routing.PARCEL:
            yield from imports.take_parcel(record, partition)
        elif record.topic == topics.commands:
            yield from commands.obey(record, partition)
        elif (parts := wire.elements(record.value)) is not None:
            yield from events.learn_array(parts, record, partition)
        else:
            # The usual case: one event.
            decode = events.decode_call if record.topic == topics.calls else events.decode_usage
            given = decode(record.value or b"")
            event = partition.normaliser.event(given, record.arrival)
            if user := routing.local_user(event.user, given.user, record, partition):
                domain = events.learn(user, event, record.arrival, partition)
                if user.profile.is_due:
                    yield from partition.rebuilding(user, record.arrival)
                if domain:
                    partition.publish_ahead(user, domain, event.time, record.origin)
    except Refusal as refusal:
        partition.reject(record, refusal, record.value)
