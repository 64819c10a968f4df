"""One partition's fetched records, waiting to be taken in the order that they were published."""

from collections import deque
from collections.abc import Sequence

from nextpick.streams.kafka.batches import Batch, Record

_FULL_RECORDS, _FULL_BYTES = 4_000, 2**20
_RUN_RECORDS, _RUN_BYTES = 48, 2**15


class Queue:
    """One topic's records. Only the batch that is being taken is inflated."""

    def __init__(self, topic: str, start: int, end: int) -> None:
        self.topic = topic
        self.next = start  # The offset of the next record to take.
        self.fetched = start  # All before this offset has been fetched.
        self.end = end  # What is known to be there to fetch.
        self.highwater = end  # Beyond `end` only behind an open transaction.
        self.is_current = False  # Whether Kafka has been asked for it as lately as for the others.
        self.fetched_at = 0.0  # When the open batch was.
        self.records: list[Record] = []  # Of the open batch, last first.
        self.run_length = 1  # So many of those are handled together.
        self.batches: deque[Batch] = deque()

    @property
    def is_empty(self) -> bool:
        return not (self.records or self.batches)

    @property
    def is_full(self) -> bool:
        if self.is_empty:
            return False
        waiting = self.fetched - self.next
        return waiting >= _FULL_RECORDS or sum(b.size for b in self.batches) >= _FULL_BYTES

    @property
    def lacks_records(self) -> bool:
        """Whether its next record may be in Kafka, but is not here."""
        return self.is_empty and (self.fetched < self.end or not self.is_current)

    def first_timestamp(self) -> float:
        return (self.records[-1] if self.records else self.batches[0]).timestamp

    def pop(self, most: int) -> list[Record]:
        """Records of one batch."""
        if not self.records:
            batch = self.batches.popleft()
            records = batch.records()
            self.records = [record for record in reversed(records) if record.offset >= self.next]
            self.fetched_at = batch.fetched
            self.run_length = min(max(_RUN_BYTES * len(records) // batch.size, 1), _RUN_RECORDS)
        count = min(most, self.run_length)
        run = self.records[: -count - 1 : -1]
        del self.records[-count:]
        return run


class Inputs:
    """Takes its queues by timestamp. The last queue is of commands, unless it is the only one.

    A command waits until Kafka has said where the others end, after the command was fetched.
    """

    def __init__(self, queues: Sequence[Queue]) -> None:
        self.queues = queues
        self.commands = queues[-1] if len(queues) > 1 else None
        self.cleared = queues[-1].end  # The commands before this offset need not wait.
        self._only: Queue | None = None  # While set, the others are known to have nothing.

    def review(self) -> None:
        """To be called when any queue's figures have changed."""
        self._only = None

    def pop_run(self, queue: Queue) -> list[Record]:
        """The chosen queue's next record and, of events, some that are next after it."""
        if queue is self.queues[-1]:
            return queue.pop(1)
        if queue is self._only:
            return queue.pop(_RUN_RECORDS)
        run = queue.pop(1)
        while len(run) < queue.run_length and queue.records and self.choose() is queue:
            run += queue.pop(1)
        return run

    def choose(self) -> Queue | None:
        """The queue to take from, or None if more must be known first."""
        if (only := self._only) and (only.records or only.batches):
            return only
        waiting = [queue for queue in self.queues if not queue.is_empty]
        if not waiting or any(queue.lacks_records for queue in self.queues):
            return None
        queue = min(waiting, key=Queue.first_timestamp)
        if queue is self.commands:
            offset = queue.records[-1].offset if queue.records else queue.batches[0].offset
            return queue if offset < self.cleared else None
        self._only = queue if len(waiting) == 1 else None
        return queue
