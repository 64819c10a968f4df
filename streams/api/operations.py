"""What each request does, on the worker that has its user."""

import asyncio
import time
import uuid
from collections.abc import Callable
from itertools import islice

import msgspec
from aiokafka.errors import KafkaError

from nextpick.models.user import export
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Request
from nextpick.schemas.records import Command, Prediction
from nextpick.streams.api.problems import Failure, unavailable
from nextpick.streams.handlers import commands
from nextpick.streams.handlers.context import Received, encode
from nextpick.streams.partition import Partition
from nextpick.streams.runtime.scheduler import TURN_SECONDS

_CATCH_UP_SECONDS = 0.05  # For a record that Kafka has just confirmed to come back from it.
_KAFKA_SECONDS = 5
_LINES_A_TURN = 500

_encode_lines = msgspec.json.Encoder().encode_lines


async def predict(request: Request, partition: Partition, is_leaving: bool) -> Prediction:
    """From the state so far. It waits a moment for the user's own events, but not for a backlog."""
    is_owed = partition.owes(request.user)
    if is_owed and not is_leaving:
        await _caught_up(request.user, partition)
        is_owed = partition.owes(request.user)
    context = partition.context
    user = context.users.get(request.user)
    reply = commands.reply(request, user, "http", context, keep=not is_leaving)
    reply.behind = is_leaving or is_owed or partition.is_behind
    context.metrics.commands["predict"] += 1
    return reply


async def publish(topic: str, user: str, value: bytes, partition: Partition) -> Received:
    """Returns once Kafka has the record."""
    number, key = partition.context.number, user.encode()
    try:
        async with asyncio.timeout(_KAFKA_SECONDS):
            at = await partition.context.outbox.producer.send_and_wait(topic, value, key, number)
    except (KafkaError, TimeoutError):
        raise unavailable("Kafka did not confirm the record") from None
    partition.promise(user, topic, at.offset)
    origin = f"{topic}:{number}:{at.offset}"
    return Received(
        topic, at.offset, key, value, at.timestamp / 1000, origin, [], at.timestamp_type == 1
    )


async def command(
    given: Command, user: str, partition: Partition, is_served: Callable[[], bool]
) -> Prediction:
    """Commands act by their time, so one that would wait for a backlog can be carried out now."""
    context, lane = partition.context, partition.live
    given.id = str(given.id) if given.id not in (None, "") else uuid.uuid4().hex
    key = user, given.id
    outcome = context.awaited.setdefault(key, asyncio.get_running_loop().create_future())
    try:
        record = await publish(context.topics.commands, user, encode(given), partition)
        await asyncio.wait([outcome], timeout=0 if partition.is_behind else _CATCH_UP_SECONDS)
        if not outcome.done() and is_served():
            until = time.perf_counter() + TURN_SECONDS
            for _ in commands.obey(record, context):
                if time.perf_counter() > until:
                    await asyncio.sleep(0)
                    until = time.perf_counter() + TURN_SECONDS
                    if not is_served():
                        break
            else:
                if lane.offsets()[record.topic] <= record.offset:
                    lane.done_early.add((record.topic, record.offset))
                await context.outbox.send()
    finally:
        context.awaited.pop(key, None)
    if not outcome.done():
        raise unavailable("the user has just moved to another worker")
    if isinstance(result := outcome.result(), Refusal):
        raise Failure.of(result, 409)
    return result


async def export_lines(user: str, partition: Partition) -> bytes:
    await _caught_up(user, partition)
    lines, chunks = export.lines(partition.context.users.get(user).profile), []
    while chunk := _encode_lines(islice(lines, _LINES_A_TURN)):
        chunks.append(chunk)
        await asyncio.sleep(0)
    if not chunks:
        raise Failure(404, "unknown_user", "nothing is held about this user")
    return b"".join(chunks)


async def _caught_up(user: str, partition: Partition) -> None:
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while partition.owes(user) and not partition.is_behind and time.monotonic() < deadline:
        await asyncio.sleep(0.001)
