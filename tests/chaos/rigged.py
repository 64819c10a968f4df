"""`nextpick`, with traps in the checkpoint and with safeguards that can be switched off.

A file named `trap` in the folder $CHAOS_FOLDER holds "STEP SIGNAL". The worker sends itself the
signal the next time a checkpoint reaches the step. $CHAOS_WITHOUT is one of `SAFEGUARDS`.
"""

import asyncio
import os
import signal
import sys
import uuid
from contextvars import ContextVar
from pathlib import Path

from aiokafka import AIOKafkaProducer, TopicPartition

from nextpick.cli import main
from nextpick.streams.assignment import Assignment
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.partition import Partition
from nextpick.streams.runtime import changelog, watchdog
from nextpick.streams.runtime.consumer import InputConsumer
from nextpick.streams.runtime.offsets import Offsets
from nextpick.streams.runtime.watchdog import PATIENCE_SECONDS
from nextpick.streams.state.store import Store
from nextpick.streams.state.users import Users

STEPS = ("frozen", "delivered", "written", "committed", "copied")

checkpointing = ContextVar("checkpointing", default=False)


def reach(step):
    trap = Path(os.environ["CHAOS_FOLDER"], "trap")
    if checkpointing.get() and trap.exists():
        wanted, name = trap.read_text().split()
        if wanted == step:
            trap.unlink()
            signal.raise_signal(signal.Signals[name])


def before(owner, method, action):
    original = getattr(owner, method)

    def wrapped(*arguments):
        action()
        return original(*arguments)

    setattr(owner, method, wrapped)


def set_traps():
    before(Partition, "checkpoint", lambda: checkpointing.set(True))
    before(Outbox, "flush", lambda: reach("frozen"))
    before(changelog.Changelog, "commit", lambda: reach("delivered"))
    before(AIOKafkaProducer, "commit_transaction", lambda: reach("written"))
    before(Store, "write", lambda: reach("committed"))
    before(Users, "changes_stored", lambda: reach("copied"))


def stall_on_signal():
    """SIGUSR1 ends the tasks that the group's client needs, as a fault within it would."""
    start = InputConsumer.start

    def stall(client):
        watchdog.PATIENCE_SECONDS = 6
        client._client._sync_task.cancel()
        client._fetcher._fetch_task.cancel()

    def start_and_listen(self):
        watchdog.PATIENCE_SECONDS = PATIENCE_SECONDS
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, stall, self._consumer)
        return start(self)

    InputConsumer.start = start_and_listen


def print_tasks():
    """Where every task waits, for the log of a run that fails."""
    for task in asyncio.all_tasks():
        places, step = [], task.get_coro()
        while frame := getattr(step, "cr_frame", None):
            places.append(f"{frame.f_code.co_qualname}:{frame.f_lineno}")
            step = step.cr_await
        print("cancelled " * task.cancelling() + " > ".join(places), file=sys.stderr)


def without_fencing():
    """Checkpoints stay atomic, but a new owner no longer shuts out the old one."""
    producing = changelog.producing
    changelog.producing = lambda connection, transactional_id: producing(
        connection, transactional_id=uuid.uuid4().hex
    )


def without_offsets():
    """Commit what was fetched to the group and resume from there, as a plain consumer does."""
    start, spans, resume = InputConsumer.start, Offsets.spans, Partition.resume
    members, committed = [], {}

    def start_and_keep(self):
        members.append(self)
        return start(self)

    async def spans_and_committed(self, topics, number):
        for at in (TopicPartition(topic, number) for topic in topics):
            committed[at] = await members[-1]._consumer.committed(at) or 0
        return await spans(self, topics, number)

    def resume_from_committed(self, topic, *rest):
        self.context.position.offsets[topic] = committed[topic, self.context.number]
        return resume(self, topic, *rest)

    def fetched_offsets(self):
        held = self.partitions.items()
        return {TopicPartition(q.topic, n): q.fetched for n, each in held for q in each.queues}

    InputConsumer.start, Offsets.spans = start_and_keep, spans_and_committed
    Partition.resume, Assignment._saved_offsets = resume_from_committed, fetched_offsets


SAFEGUARDS = {"fencing": without_fencing, "offsets": without_offsets}

if __name__ == "__main__":
    set_traps()
    stall_on_signal()
    before(watchdog.Stalled, "__init__", print_tasks)
    if missing := os.environ.get("CHAOS_WITHOUT"):
        SAFEGUARDS[missing]()
    main()
