"""Copies what reached a deployment's inputs after its backup, to the one restored from it.

A copy carries its first arrival, so it acts as the original did, whenever and however often it
comes. That lets clients switch from the old topics to the new ones at any time.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.partitioner import murmur2

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.streams.archive.backups import Manifest
from nextpick.streams.archive.transport import Reader, sending
from nextpick.streams.handlers.routing import CLAIM, PARCEL
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.topics import ARRIVAL, Layout

_LARGEST = limits.RECORD_BYTES * 3 // 2  # Workers refuse any larger, and it might not fit.


@dataclass
class Carried:
    records: int = 0
    expired: int = 0  # Offsets that Kafka had deleted.


class _Commands(msgspec.Struct):
    """A command, or an import's parcel."""

    command: str = ""
    commands: list["_Commands"] = []


class CatchUp:
    """From the `old` topics, which the backup was made of, to the `new` ones."""

    def __init__(self, manifest: Manifest, old: Cluster, new: Cluster, layout: Layout) -> None:
        self.carried = Carried()
        self._manifest, self._old, self._new, self._layout = manifest, old, new, layout
        inputs = (*old.topics.inputs, old.topics.imports), (*new.topics.inputs, new.topics.imports)
        self._targets = dict(zip(*inputs, strict=True))
        ids = old.ids(self._targets)
        # Those that are still there, and have not been made anew.
        self.sources = [t for t in ids if manifest.topic_ids.get(t) in (ids[t], "", None)]
        if any(ids[topic] == layout.ids.get(topic) for topic in self.sources):
            self.sources = []  # They would be copied onto themselves.

    async def erasures(self) -> None:
        """Each `forget` and `remove` so far."""
        topics = [
            t for t in self.sources if t in (self._old.topics.commands, self._old.topics.imports)
        ]
        await self._copy(topics, _erases, 0, None)

    async def everything(self, quiet: float, on_progress: Callable[[float], None]) -> None:
        """Until the old topics have had nothing new for `quiet` seconds. With 0, all so far."""
        await self._copy(self.sources, self._lasts, quiet, on_progress)

    async def _copy(
        self,
        topics: list[str],
        wants: Callable[[Any], bool],
        quiet: float,
        on_progress: Callable[[float], None] | None,
    ) -> None:
        positions = self._manifest.positions
        places = [TopicPartition(t, n) for t in topics for n in range(self._manifest.partitions)]
        reached = {
            at: positions[at.partition].offsets.get(at.topic, 0) if at.partition in positions else 0
            for at in places
        }
        async with (
            Reader.of(self._old.connection, places) as reader,
            sending(self._new.connection) as out,
        ):
            heard, done = time.monotonic(), 0
            while True:
                asked, spans = time.monotonic(), await reader.spans(places)
                news = {at: span for at, span in spans.items() if span.stop > reached[at]}
                total = done + sum(span.stop - reached[at] for at, span in news.items())
                for at, span in news.items():
                    self.carried.expired += max(span.start - reached[at], 0)
                    unread = range(max(span.start, reached[at]), span.stop)
                    async for records in reader.read(at, unread):
                        for record in records:
                            if copy := wants(record) and self._copied(record):
                                out.add(*copy)
                                await out.count(record.value)
                    done, reached[at] = done + span.stop - reached[at], span.stop
                    if on_progress:
                        on_progress(done / total)
                await out.confirm()
                heard = asked if news else heard
                if asked >= heard + quiet:
                    return
                await asyncio.sleep(0.1)

    def _lasts(self, record: Any) -> bool:
        return record.topic != self._old.topics.commands or _actions(record) != {"predict"}

    def _copied(self, record: Any) -> tuple[Any, ...] | None:
        """The arguments of `Outbox.add`."""
        key, value, target = record.key, record.value, self._targets[record.topic]
        if not value or len(value) + len(key or b"") > _LARGEST:
            return None
        if target not in self._layout.ids:
            raise NextpickError(f"history waits to be imported, so {target} must exist: create it")
        given, arrival = dict(record.headers), round(time.time() * 1000)
        arrival = record.timestamp if 0 < record.timestamp < arrival else arrival
        if (first := given.get(ARRIVAL) or b"").isdigit() and len(first) < 16:
            arrival = min(arrival, int(first))
        headers = [(ARRIVAL, b"%d" % arrival), *((h, b"") for h in (CLAIM, PARCEL) if h in given)]
        # As from any client, a record with another key is forwarded by the workers.
        place = murmur2(key) & 0x7FFFFFFF if key else record.partition
        self.carried.records += 1
        return target, place % self._layout.partitions, key, value, None, headers


def _erases(record: Any) -> bool:
    return bool(_actions(record) & {"forget", "remove"})


def _actions(record: Any) -> set[str]:
    try:
        given = msgspec.json.decode(record.value or b"", type=_Commands)
    except (ValueError, RecursionError):
        return set()
    return {each.command for each in (given, *given.commands)}
