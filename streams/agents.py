"""The Faust agents, and the way from an input, through the table of users, to a published list."""

from faust.types import StreamT

from nextpick.schemas import wire
from nextpick.schemas.errors import Refusal
from nextpick.streams.app import App
from nextpick.streams.handlers import arrays, commands, events, imports, rounds, routing
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.runtime.scheduler import Turn
from nextpick.streams.sources.relay import Round


def declare_agents(app: App) -> None:
    """A turn is a few milliseconds' worth of records. Leaving it sends what they caused."""

    @app.agent(app.inputs)
    async def learn_and_predict(turns: StreamT[Turn]) -> None:
        async for turn in turns:
            await turn.handle(take)

    @app.agent(app.imports)
    async def import_history(turns: StreamT[Turn]) -> None:
        async for turn in turns:
            await turn.handle(imports.take_parcels)

    if app.sources is not None:

        @app.agent(app.sources)
        async def map_sources(relayed: StreamT[Round]) -> None:
            async for records in relayed:
                async with records.handled():
                    async for partition, step in records.steps:
                        records.send(partition, step)


def take(records: list[Received], partition: PartitionContext) -> Steps:
    """Each of these, all of one topic, is learned, answered, forwarded, a repeat, or rejected.

    Single events, the usual case, gather into a round until a user comes again.
    """
    topic, normalise = records[0].topic, partition.normaliser.event
    decode, are_commands = events.decoder(topic, partition), topic == partition.topics.commands
    waiting: rounds.Round = {}
    for record in records:
        try:
            kind = routing.read_headers(record, partition) if record.headers else None
            parts = None if kind or are_commands else wire.elements(record.value)
            if kind or are_commands or parts:
                if waiting:
                    yield from rounds.learn_round(waiting, partition)
                    waiting = {}
                yield from _take_other(record, kind, parts, partition)
                continue
            given = decode(record.value or b"")
            event = normalise(given, record.arrival)
            is_respelled = given.user != event.user and partition.position.had_format1
            if event.user in waiting or is_respelled:
                yield from rounds.learn_round(waiting, partition)
                waiting = {}
            if not (is_respelled and routing.is_moved(event.user, given.user, record, partition)):
                waiting[event.user] = event, record
        except Refusal as refusal:
            partition.reject(record, refusal, record.value)
    if waiting:
        yield from rounds.learn_round(waiting, partition)


def _take_other(
    record: Received, kind: str | None, parts: list[bytes] | None, partition: PartitionContext
) -> Steps:
    if kind == routing.SECOND_COPY:
        partition.metrics.duplicates += 1
    elif kind == routing.CLAIM:
        routing.hand_over((record.key or b"").decode(errors="replace"), record.topic, partition)
    elif kind == routing.PARCEL:
        yield from imports.take_parcel(record, partition)
    elif parts:
        yield from arrays.learn_array(parts, record, partition)
    else:
        yield from commands.obey(record, partition)
