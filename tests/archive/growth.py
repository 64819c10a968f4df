"""The documented move to another partition count, while clients publish, and a check of it."""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter

import msgspec
from confluent_kafka import Producer

from nextpick.models.user import export
from nextpick.schemas.events import Request
from nextpick.streams.kafka.topics import ARRIVAL, partition_of
from nextpick.streams.state.layout import HEAD
from tests.rig import nextpick, stored_profile, until
from tests.streams.bench import TOPICS, Bench

ACTIONS = ["pin", "pin", "hide", "hide", "unhide", "unpin", "dismiss", "undo", "remove", "forget"]


def run(*arguments):
    done = nextpick(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Clients(threading.Thread):
    """A share `switched` of the records goes to the new topics. One in ten has a wrong partition.

    The events are sent with their times moved to now, as an erasure keeps out all before it.
    """

    def __init__(self, old, new, events, rate):
        super().__init__(daemon=True)
        self.rigs, self.events, self.rate, self.switched = (old, new), events, rate, 0.0
        self.producer = Producer({"bootstrap.servers": old.brokers, "enable.idempotence": True})
        self.chance, self.sent, self.stopping = random.Random(1), Counter(), threading.Event()
        self.users = set()

    def run(self):
        for count, event in enumerate(self.events):
            event.time = round(time.time() - 0.001, 6)
            self.users.add(event.user)
            self.send("calls" if event.direction else "usage", event.user, event.record())
            if count % 25 == 0:
                command = {"user": event.user, "domain": event.domain, "item": event.item}
                command |= {"command": self.chance.choice(ACTIONS), "timestamp": event.time}
                self.send("commands", event.user, command)
            if count % 20 == 0 and self.stopping.wait(20 / self.rate):
                break
        assert self.producer.flush(60) == 0

    def send(self, topic, user, value):
        rig = self.rigs[self.chance.random() < self.switched]
        partition = (
            partition_of(user, rig.partitions) + (self.chance.random() < 0.1)
        ) % rig.partitions
        self.producer.produce(
            getattr(rig.topics, topic), msgspec.json.encode(value), user, partition
        )
        self.sent[rig.prefix] += 1

    def wait_for(self, records):
        goal = self.sent.total() + records
        until(lambda: self.sent.total() >= goal or not self.is_alive(), 600)


def grow(old, new, clients, step, flags=()):
    """`old` has a worker. About `step` records are sent between two steps."""
    clients.start()
    clients.wait_for(3 * step)
    run("backup", file := old.folder / "grow.backup", *old.flags)
    clients.wait_for(step)
    run("restore", file, f"--partitions={new.partitions}", *new.flags)
    command = [sys.executable, "-m", "nextpick", "catch-up", file, "--until-quiet=2", *new.flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as copying:
        new.worker(*flags).ready()
        for clients.switched in (0.3, 0.7, 1.0):
            clients.wait_for(step // 2)
        clients.stopping.set()
        clients.join()
    assert copying.returncode == 0 and clients.sent[new.prefix]
    new.settle(300)
    return file


def undisturbed(rigs, config):
    """One partition that took what clients sent, once and in the order that Kafka got it."""
    sent = [
        (record.timestamp, place, record.offset, record.value)
        for rig in rigs
        for place, topic in enumerate(("usage", "calls", "commands"))
        for record in rig.records(topic)
        if ARRIVAL not in dict(record.headers)
    ]
    bench = Bench(capacity=10**6, config=config)
    for stamp, place, _, value in sorted(sent):
        bench.take(TOPICS.inputs[place], value, arrival=stamp / 1000)
        bench.sent.clear()
    bench.checkpoint()
    return bench.table


def standing(table, user, config, at):
    """All that is held about a user, and their counts and lists once the models have settled."""
    profile = stored_profile(table, user, config)
    profile.settle(everything=True)
    replies = [profile.reply(Request(user, name, at, k=20), "") for name in sorted(profile.domains)]
    return list(export.lines(profile)), json.loads(msgspec.json.encode(replies))


def differences(old, new, users, config):
    """The users who are not as they would have been without the move."""
    expected, table, now = undisturbed((old, new), config), new.table(), time.time()
    assert {k for k in table if k[:1] == HEAD} == {k for k in expected if k[:1] == HEAD}
    return [
        u for u in users if standing(table, u, config, now) != standing(expected, u, config, now)
    ]
