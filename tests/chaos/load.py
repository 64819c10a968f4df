"""Continuous synthetic load, with all that phones and backends get wrong."""

import heapq
import random
import threading
import time
from collections import defaultdict

import msgspec
from confluent_kafka import Producer

from nextpick.schemas import synthetic
from nextpick.streams.kafka.topics import partition_of

TICK = 0.05
MOST_EVENTS = 2_000_000  # So that no journal of 300 users fills.
LATE_SHARE, REPEATED_SHARE = 0.05, 0.02
ACTIONS = ["predict", "predict", "hide", "unhide", "remove", "forget"]
# How a user's records travel, by the last digit of the id. All others go straight to their place.
WAYS = {"4": "import", "5": "source", "6": "http", "7": "stray", "8": "stray"}


def way_of(user):
    return WAYS.get(user[-1], "straight")


def new_producer(rig):
    return Producer(
        {
            "bootstrap.servers": rig.brokers,
            "enable.idempotence": True,
            "message.timeout.ms": 300_000,
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 2000,
            "log_level": 0,
        }
    )


class Load(threading.Thread):
    """Single events and arrays, some late and some twice, and commands.

    A stray user's records each go to any partition. `ways` can have a `send(events)` for the
    others, which returns the events that are still to be published.
    """

    def __init__(self, rig, seed, users, rate, ways=None, is_quiet=None):
        super().__init__(daemon=True)
        self.rig, self.rate, self.ways = rig, rate, ways or {}
        self.chance = random.Random(seed)
        self.source = synthetic.events(users, seed)
        self.producer = new_producer(rig)
        self.inputs = []  # In the order sent: lists of events, and the ids of commands.
        self.due = set()  # The ids of the records that must be answered.
        self.events, self.failures = 0, []
        self.stopping, self.is_quiet = threading.Event(), is_quiet or threading.Event()
        self._later = []  # A heap of (tick, number, event, is_due).
        self._reborn = {}  # The last time of each forgotten user, who then goes by the real clock.

    def run(self):
        tick = 0
        while not self.stopping.wait(TICK) and self.events < MOST_EVENTS:
            if self.is_quiet.is_set():
                continue
            tick += 1
            fresh = [self.next_event() for _ in range(round(self.rate * TICK))]
            self.send([*self.disorder(fresh, tick), *self.held_until(tick)])
            if tick % 10 == 0:
                self.send_commands({event.user: event for event in fresh}.values())
            self.producer.poll(0)
        self.send(self.held_until(float("inf")))
        self.producer.flush()

    def next_event(self):
        event = next(self.source)
        if last := self._reborn.get(event.user):
            event.time = self._reborn[event.user] = round(max(last + 0.001, time.time() - 0.05), 3)
        self.events += 1
        return event

    def disorder(self, events, tick):
        """Of an event and its repeat, either may be the one that is answered."""
        for number, event in enumerate(events, self.events):
            luck, later = self.chance.random(), tick + self.chance.randrange(1, 400)
            if luck < LATE_SHARE + REPEATED_SHARE:
                heapq.heappush(self._later, (later, number, event, luck < LATE_SHARE))
            if luck >= LATE_SHARE:
                yield event, luck >= LATE_SHARE + REPEATED_SHARE

    def held_until(self, tick):
        while self._later and self._later[0][0] <= tick:
            yield heapq.heappop(self._later)[2:]

    def send(self, entries):
        batches = defaultdict(list)
        for event, is_due in entries:
            batches[event.user, event.domain].append((event, is_due))
        for (user, _), batch in batches.items():
            for group in [batch] if self.chance.random() < 0.2 else [[each] for each in batch]:
                events, is_due = [event for event, _ in group], any(due for _, due in group)
                self.inputs.append(events)
                if way := self.ways.get(way_of(user)):
                    events, is_due = way.send(events), False
                if records := [event.record() for event in events]:
                    topic = self.rig.topics.calls if events[0].direction else self.rig.topics.usage
                    self.produce(topic, user, records if len(records) > 1 else records[0], is_due)

    def send_commands(self, recent):
        """Order across topics is by time, so these keep a clear distance from the events."""
        if self.producer.flush(0.5):  # Kafka is away, and the events must keep coming.
            return
        time.sleep(0.01)
        for event in list(recent)[:3]:
            user, action = event.user, self.chance.choice(ACTIONS)
            if action == "forget" and int(user.removeprefix("user")) % 3:
                action = "predict"  # Most users keep all their history, where a loss would show.
            command = {"user": user, "domain": event.domain, "item": event.item, "command": action}
            command |= {"timestamp": event.time, "id": f"command{len(self.inputs)}"}
            self.inputs.append(command["id"])
            if way_of(user) == "http" and "http" in self.ways:
                self.ways["http"].command(command)
            else:
                self.produce(self.rig.topics.commands, user, command, True)
            if action == "forget":
                self._reborn.setdefault(user, event.time)
        self.producer.flush()
        time.sleep(0.06)

    def produce(self, topic, user, value, is_due):
        def delivered(error, record):
            if error:
                self.failures.append(error)
            elif is_due and (record.offset() or 0) > 0:  # A retry may not learn its offset.
                self.due.add(f"{record.topic()}:{record.partition()}:{record.offset()}")

        count = self.rig.partitions
        is_stray = way_of(user) == "stray"
        partition = self.chance.randrange(count) if is_stray else partition_of(user, count)
        self.producer.produce(
            topic, msgspec.json.encode(value), user, partition, on_delivery=delivered
        )

    def finish(self):
        self.stopping.set()
        self.join(400)
        assert not self.is_alive() and not self.failures
