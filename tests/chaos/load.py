"""Continuous synthetic load, and the result that an undisturbed run of it must have."""

import json
import random
import threading
import time
from collections import Counter
from typing import NamedTuple

import msgspec
from confluent_kafka import Producer

from nextpick.models.config import ModelConfig
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas import synthetic
from nextpick.schemas.events import Request
from nextpick.streams.kafka.topics import partition_of
from tests.rig import stored_snapshot

TICK = 0.05
MOST_EVENTS = 5_000_000


class Verdict(NamedTuple):
    events: int
    lost: int  # Events missing from the stored counts.
    learned_twice: int
    wrong_models: int  # Users whose stored profile differs by even one byte.
    unanswered: int
    rejected: int
    conflicting: int  # Repeated predictions that differ from the first.
    repeated_share: float

    @property
    def is_clean(self):
        return self.events > 0 and not any(self[1:-1])


class Load(threading.Thread):
    """Single events and arrays, a tenth of the users on a wrong partition, and some commands."""

    def __init__(self, rig, seed, users, rate):
        super().__init__(daemon=True)
        self.rig, self.rate = rig, rate
        self.chance = random.Random(seed)
        self.source = synthetic.events(users, seed)
        self.producer = Producer(
            {
                "bootstrap.servers": rig.brokers,
                "enable.idempotence": True,
                "message.timeout.ms": 300_000,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self.inputs, self.ids, self.failures = [], set(), []
        self.events = 0
        self.stopping = threading.Event()

    def run(self):
        ticks = 0
        while not self.stopping.wait(TICK) and self.events < MOST_EVENTS:
            batches = {}
            for _ in range(round(self.rate * TICK)):
                event = next(self.source)
                batches.setdefault((event.user, event.domain), []).append(event)
            for batch in batches.values():
                for group in [batch] if self.chance.random() < 0.2 else [[e] for e in batch]:
                    self.send_events(group)
            ticks += 1
            if ticks % 20 == 0:
                self.send_commands([batch[-1] for batch in batches.values()])
            self.producer.poll(0)
        self.producer.flush()

    def send_events(self, events):
        records = [event.record() for event in events]
        topic = self.rig.topics.calls if events[0].direction else self.rig.topics.usage
        self.produce(topic, events[0].user, records if len(records) > 1 else records[0])
        self.inputs += events
        self.events += len(events)

    def send_commands(self, recent):
        """Order across topics is by time, so these keep a clear distance from the events."""
        self.producer.flush()
        time.sleep(0.1)
        for event in [event for event in recent if not is_stray(event.user)][:4]:
            action = self.chance.choice(["predict", "hide", "unhide", "remove", "remove", "forget"])
            fields = {"user": event.user, "domain": event.domain, "item": event.item}
            command = fields | {"timestamp": event.time, "command": action}
            self.produce(self.rig.topics.commands, event.user, command)
            self.inputs.append(Request(**fields, time=event.time, action=action))
        self.producer.flush()
        time.sleep(0.1)

    def produce(self, topic, user, value):
        partition = (partition_of(user, self.rig.partitions) + is_stray(user)) % self.rig.partitions
        self.producer.produce(
            topic, msgspec.json.encode(value), user, partition, on_delivery=self.delivered
        )

    def delivered(self, error, record):
        if error:
            self.failures.append(error)
        self.ids.add(f"{record.topic()}:{record.partition()}:{record.offset()}")

    def finish(self):
        self.stopping.set()
        self.join(400)
        assert not self.is_alive() and not self.failures

    def verdict(self):
        """Compare what Kafka holds with the same inputs run through `Profile` alone."""
        config, table = ModelConfig(), self.rig.table()
        lost = twice = wrong = 0
        for user, expected in self.undisturbed(config).items():
            stored = stored_snapshot(table, user)
            wrong += stored != snapshot.dump(expected)
            got, due = counts(snapshot.load(user, config, stored)), counts(expected)
            lost, twice = lost + (due - got).total(), twice + (got - due).total()
        first, total, conflicting = {}, 0, 0
        for record in self.rig.records("predictions"):
            found = json.loads(record.value)
            content = hash(record.value)
            conflicting += first.setdefault((found["id"], found["domain"]), content) != content
            total += 1
        unanswered = len(self.ids - {origin for origin, _ in first})
        rejected = len(self.rig.read("rejected"))
        repeated = (total - len(first)) / total
        return Verdict(self.events, lost, twice, wrong, unanswered, rejected, conflicting, repeated)

    def undisturbed(self, config):
        profiles = {}
        for given in self.inputs:
            action = given.action if isinstance(given, Request) else None
            if given.user not in profiles or action == "forget":
                profiles[given.user] = Profile(given.user, config)
            if action is None:
                profiles[given.user].learn(given)
            elif action not in ("predict", "forget"):
                profiles[given.user].control(given)
        return profiles


def is_stray(user):
    return user.endswith("7")


def counts(profile):
    return Counter({name: domain.events_seen for name, domain in profile.domains.items()})
