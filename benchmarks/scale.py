"""Many users: the rate with a small cache, recovery time, and memory under ever new users."""

import random
import threading
import time
from functools import partial
from statistics import median

import msgspec
from confluent_kafka import Producer
from msgspec.structs import replace

from benchmarks.results import alternate, compare, say
from benchmarks.service import PARTITIONS, drain, encoded, fresh_topics, produce
from benchmarks.workloads import by_user
from nextpick.models.config import ModelConfig
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.streams.kafka.topics import partition_of
from nextpick.streams.runtime.changelog import POSITION, Position
from nextpick.streams.state.users import TAIL, Head, head_key, part_key, user_key

ESTABLISHED = 1000  # Events that each user has behind them.


def templates(events):
    """Real users at many points of their logs: the snapshot, the tail, and what came next."""
    config, chance, made = ModelConfig(), random.Random(0), []
    for history in by_user(events):
        profile = Profile("", config)
        for at, event in enumerate(history[:-300], 1):
            profile.learn(event)
            if at >= ESTABLISHED and at % 50 == 0:
                cut = at + chance.randint(0, TAIL)
                made.append((snapshot.dump(profile), history[at:cut], history[cut : cut + 200]))
    assert made, f"the log needs a user with {ESTABLISHED + 300} events"
    return made


def seed_changelog(rig, made, users):
    """Write the state that a worker would have left."""
    producer = Producer({"bootstrap.servers": rig.brokers, "log_level": 3})
    for number in range(users):
        name, (whole, tail, _) = f"user{number}", made[number * 7919 % len(made)]
        key, home = user_key(name), partition_of(name, PARTITIONS)
        head = Head(active=1, parts=1, tail=[replace(event, user=name) for event in tail])
        producer.produce(rig.topics.state, whole, part_key(key, 0), home)
        producer.produce(rig.topics.state, msgspec.msgpack.encode(head), head_key(key), home)
        if number % 5000 == 0:
            producer.flush()
    for home in range(PARTITIONS):
        position = msgspec.json.encode(Position(snapshot.FORMAT, "seeded"))
        producer.produce(rig.topics.state, position, POSITION, home)
    assert producer.flush(120) == 0


def next_events(made, users, each):
    """Each user's next events at their real spacing, starting at random within the usual span."""
    chance = random.Random(0)
    span = median(coming[each - 1].time - coming[0].time for _, _, coming in made)
    timed = []
    for number in range(users):
        coming = made[number * 7919 % len(made)][2][:each]
        shift = chance.uniform(0, 2 * span) - coming[0].time
        timed += [(event.time + shift, replace(event, user=f"user{number}")) for event in coming]
    timed.sort(key=lambda entry: entry[0])
    return encoded(event for _, event in timed)


def rate(broker, made, users, records):
    with fresh_topics(broker) as rig:
        if made[0][0]:
            seed_changelog(rig, made, users)
        produce(rig, records)
        worker = rig.worker("--session-seconds=15", "--cache-users=20000")
        cost = drain(rig, worker.process, len(records))
        rig.settle()
        hits, written = worker.metric("cache_hits_total"), worker.metric("changelog_bytes_total")
        say(
            f"  {users:,} users: {hits / len(records):.0%} cache hits, "
            f"{written / len(records):,.0f} changelog bytes an event, "
            f"{worker.metric('process_resident_memory_bytes') / 2**20:,.0f} MiB resident"
        )
        return cost


def many_users(broker, events, rounds):
    new = [(None, [], history[:200]) for history in by_user(events) if len(history) >= 200]
    for kind, made in (("New", new), ("Established", templates(events))):
        say(f"{kind} users, with a cache of 20,000")
        few, many = next_events(made, 1000, 200), next_events(made, 200_000, 4)
        costs = alternate(
            rounds,
            few=partial(rate, broker, made, 1000, few),
            many=partial(rate, broker, made, 200_000, many),
        )
        compare(costs, "many", "few")


def recovery(broker, events, rounds):
    say("Recovery of established users")
    made = templates(events)
    for users in (10_000, 100_000):
        with fresh_topics(broker) as rig:
            seed_changelog(rig, made, users)
            for kind, disks in (("empty disk", range(rounds)), ("own disk", [rounds - 1] * rounds)):
                times = []
                for disk in disks:
                    worker = rig.worker(disk=f"disk{disk}").ready()
                    times.append(worker.metric("recovery_seconds_sum"))
                    worker.stop()
                say(f"  {users:,} users, {kind}: {median(times):.1f} s")


def soak(broker, events, minutes=15, rate=6000):
    """Every user is new, sends 20 events, and is never seen again."""
    say(f"Soak: {rate // 20} new users a second")
    openings = [history[:20] for history in by_user(events) if len(history) >= 20]
    records = (
        record
        for number in range(minutes * 60 * rate // 20)
        for record in encoded(
            replace(e, user=f"new{number}") for e in openings[number % len(openings)]
        )
    )
    with fresh_topics(broker) as rig:
        worker = rig.worker("--session-seconds=15").ready()
        threading.Thread(target=produce, args=(rig, records, rate), daemon=True).start()
        for minute in range(1, minutes + 1):
            time.sleep(60)
            say(
                f"  minute {minute}: {worker.metric('events_total'):,.0f} events, "
                f"{worker.metric('cached_users'):,.0f} users cached, "
                f"{worker.metric('process_resident_memory_bytes') / 2**20:,.0f} MiB resident"
            )
        rig.settle()
