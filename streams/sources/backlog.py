"""Fetched records, waiting to be taken in about the order that they were published.

A source's key may spread one user over all its partitions. Any order gives the same user, but an
event that comes late costs a rebuild, and gets no list that follows from it.
"""

import math
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, TypeVar

from nextpick.streams.kafka.batches import Batch
from nextpick.streams.sources.formats import Record

K = TypeVar("K")

_FULL_BYTES = 2**20
_ROUND_RECORDS = 2_000
_PATIENCE_SECONDS = 1  # For a partition's next records, after which the others go on without it.


class Backlog:
    """One partition's. Batches stay compressed until they are about to be taken."""

    def __init__(self) -> None:
        self.next: int | None = None  # All before this offset has been sent on.
        self.has_more = True  # Whether Kafka has, or may have, records beyond these.
        self.awaits_schema = False
        self.batches: deque[Any] = deque()
        self.records: list[Record] = []
        self._taken_at = time.monotonic()

    @property
    def is_empty(self) -> bool:
        return not (self.records or self.batches)

    @property
    def is_full(self) -> bool:
        return sum(getattr(batch, "size", 1024) for batch in self.batches) >= _FULL_BYTES

    def open(self, count: int) -> float:
        """Inflate about so many records. Returns the time up to which it lacks none."""
        size, start = sum(len(record.value or b"") for record in self.records), self.next or 0
        while self.batches and len(self.records) < count and size < _FULL_BYTES:
            batch = self.batches.popleft()
            records = batch.records() if isinstance(batch, Batch) else [batch]
            self.records += [record for record in records if record.offset >= start]
            size += getattr(batch, "size", _FULL_BYTES)
        if not (self.batches or self.has_more):
            return math.inf
        if self.records:
            return max(map(_time, self.records))
        return -math.inf if time.monotonic() < self._taken_at + _PATIENCE_SECONDS else math.inf

    def up_to(self, horizon: float) -> list[Record]:
        late = (at for at, record in enumerate(self.records) if _time(record) > horizon)
        return self.records[: next(late, None)]

    def done(self, before: int) -> None:
        """The records before this offset have been sent on."""
        self.records = [record for record in self.records if record.offset >= before]
        self.next, self._taken_at = before, time.monotonic()


def next_round(backlogs: Mapping[K, Backlog]) -> dict[K, list[Record]]:
    """Of one topic's partitions, the records that no earlier one is still to come before."""
    ready = {key: backlog for key, backlog in backlogs.items() if not backlog.awaits_schema}
    count = max(32, _ROUND_RECORDS // max(1, len(ready)))
    horizon = min((backlog.open(count) for backlog in ready.values()), default=math.inf)
    for last in (horizon - 1, horizon):  # If it can, it keeps a millisecond's records together.
        if taken := {key: some for key, each in ready.items() if (some := each.up_to(last))}:
            break
    return taken


def _time(record: Record) -> int:
    return record.timestamp or 0
