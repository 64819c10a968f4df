"""Any number of established users, copied from a log's users at many points of their histories."""

import random
from statistics import median
from typing import NamedTuple

import msgspec
from confluent_kafka import Producer
from msgspec.structs import replace

from benchmarks.workloads import by_user
from nextpick.models.user import snapshot
from nextpick.streams.kafka.topics import placement_of
from nextpick.streams.state.layout import HEAD, decode_head, encode_head, user_key
from nextpick.streams.state.position import POSITION, Position
from tests.streams.bench import Bench

ESTABLISHED = range(600, 900)  # Events that each user has behind them.
COMING = 300


class Template(NamedTuple):
    """What is stored of one user, under the key of the id "-", and their next events."""

    stored: dict
    coming: list


def templates(events, hiding=False):
    """With `hiding`, each user has hidden an item."""
    chance, made = random.Random(0), []
    for history in by_user(events):
        bench = Bench(capacity=1)
        stops = set(chance.sample(ESTABLISHED, 12))
        if hiding:
            bench.command("hide", "-", item=history[0].item)
        for at, event in enumerate(history[: min(len(history) - COMING, ESTABLISHED.stop)], 1):
            bench.events(msgspec.json.encode(replace(event, user="-").record()), arrival=event.time)
            bench.checkpoint()
            if at in stops:
                own = {key: value for key, value in bench.changelog.items() if user_key("-") in key}
                made.append(Template(own, history[at : at + COMING]))
    assert made, f"the log needs a user with {ESTABLISHED.stop + COMING} events"
    return made


def template_of(made, number):
    return made[number * 7919 % len(made)]


def stored_values(made, number):
    """The id's hash for placing the user, then their keys and values."""
    name = f"user{number}"
    key, placement, values = user_key(name), placement_of(name), {}
    for old, value in template_of(made, number).stored.items():
        if old[:1] == HEAD:
            value = encode_head(replace(decode_head(value), user=name, placement=placement))
        values[old[:1] + key + old[1 + len(key) :]] = value
    return placement, values


def seed_changelog(rig, made, users):
    """Write the state that a worker would have left."""
    settings = {"log_level": 3, "linger.ms": 100, "queue.buffering.max.messages": 10**6}
    producer = Producer({"bootstrap.servers": rig.brokers} | settings)
    for number in range(users):
        placement, values = stored_values(made, number)
        for key, value in values.items():
            producer.produce(rig.topics.state, value, key, placement % rig.partitions)
        if number % 5000 == 0:
            producer.flush()
    for home in range(rig.partitions):
        position = msgspec.json.encode(Position(snapshot.FORMAT, "seeded"))
        producer.produce(rig.topics.state, position, POSITION, home)
    assert producer.flush(120) == 0


def in_turn(made, users, each):
    """Every user's next event, then every user's one after that. At their end they begin again."""
    for step in range(each):
        laps, at = divmod(step, COMING)
        for number in range(users):
            coming = template_of(made, number).coming
            time = coming[at].time + laps * (coming[-1].time - coming[0].time + 60)
            yield replace(coming[at], user=f"user{number}", time=time)


def really_spaced(made, users, each, first=0):
    """Each user's next events at their real spacing, starting at random within the usual span."""
    chance, timed = random.Random(0), []
    span = median(coming[first + each - 1].time - coming[first].time for _, coming in made)
    for number in range(users):
        coming = template_of(made, number).coming[first : first + each]
        shift = chance.uniform(0, 2 * span) - coming[0].time
        timed += [(event.time + shift, number, event) for event in coming]
    timed.sort(key=lambda entry: entry[:2])
    return (replace(event, user=f"user{number}") for _, number, event in timed)
