"""Many users: beside Kafka Streams, with a small cache, in recovery, and under ever new ones."""

import threading
import time
from functools import partial
from itertools import islice
from statistics import median

from msgspec.structs import replace

from benchmarks.population import in_turn, really_spaced, seed_changelog, templates
from benchmarks.results import alternate, compare, say
from benchmarks.service import drain, encoded, fresh_topics, produce, started
from benchmarks.workloads import by_user

CACHED = 20_000  # The worker's default, and about what the peer's cache of 256 MiB holds.
# Users, events for each, and the cache. The default one would keep two fifths of the 50,000.
LOADS = {"in no cache": (50_000, 18, 1), "in memory": (1000, 900, CACHED)}


def resident(worker):
    return worker.metric("process_resident_memory_bytes")


def ours(broker, made, users, records, skip=0.1, cached=CACHED):
    with fresh_topics(broker) as rig:
        seed_changelog(rig, made, users)
        produce(rig, records)
        worker = rig.worker("--session-seconds=15", f"--cache-users={cached}")
        cost = drain(rig, worker.process, len(records), skip=skip, broker=broker)
        describe(rig, worker, users, len(records))
        return cost


def describe(rig, worker, users, events):
    rig.settle(600)
    hits, written = worker.metric("cache_hits_total"), worker.metric("changelog_bytes_total")
    disk = sum(file.stat().st_size for file in worker.folder.rglob("*.sst"))
    say(
        f"  {users:,} users: {hits / events:.0%} cache hits, "
        f"{written / events:,.0f} changelog bytes an event, "
        f"{resident(worker) / 2**20:,.0f} MiB resident, {disk / 2**20:,.0f} MiB on disk, "
        f"recovered in {worker.metric('recovery_seconds_sum'):.1f} s"
    )


def theirs(broker, records, skip):
    with fresh_topics(broker) as rig:
        produce(rig, records)
        with started(rig, "kafka_streams") as process:
            return drain(rig, process, len(records), skip=skip, broker=broker)


def beside_kafka_streams(broker, events, rounds):
    """The first third is left out: in it the peer makes its users, and the JVM warms up.

    A shorter load flatters nextpick, as the JVM is still compiling, and RocksDB not yet compacting.
    """
    made = templates(events)
    for title, (users, each, cached) in LOADS.items():
        say(f"{users:,} users in turn, each {title}")
        records = encoded(in_turn(made, users, each))
        costs = alternate(
            rounds,
            nextpick=partial(ours, broker, made, users, records, 1 / 3, cached),
            kafka_streams=partial(theirs, broker, records, 1 / 3),
        )
        compare(costs, "nextpick", "kafka_streams")


def with_controls(broker, events, rounds):
    made = templates(events, hiding=True)
    for title, (users, each, cached) in LOADS.items():
        say(f"{users:,} users who have hidden an item, in turn, each {title}")
        records = encoded(in_turn(made, users, each // 6))
        alternate(rounds, nextpick=partial(ours, broker, made, users, records, 1 / 3, cached))


def many_users(broker, events, rounds):
    """Each user's first event is left out, as it comes after a recovery."""
    say(f"Established users at their real spacing, with a cache of {CACHED:,}")
    made = templates(events)

    def measure(users, each):
        records = encoded([*in_turn(made, users, 1), *really_spaced(made, users, each, first=1)])
        return partial(ours, broker, made, users, records, 0.1 + 1 / (1 + each))

    compare(alternate(rounds, few=measure(1000, 200), many=measure(200_000, 3)), "many", "few")


def million(broker, events, rounds):
    """All have an event after the recovery, and then 300,000 of them another."""
    say("A million established users on one worker, in turn")
    made, users = templates(events), 1_000_000
    records = encoded(islice(in_turn(made, users, 2), users + 300_000))
    with fresh_topics(broker) as rig:
        seed_changelog(rig, made, users)
        produce(rig, records[:users])
        worker = rig.worker("--session-seconds=15")
        first = drain(rig, worker.process, users)
        rig.settle(600)
        produce(rig, records[users:])
        second = drain(rig, worker.process, len(records) - users, before=users)
        describe(rig, worker, users, len(records))
    for title, cost in (("first events", first), ("second events", second)):
        say(f"  {title}: {cost.cpu:.0f} µs CPU, {1e6 / cost.wall:,.0f} a second")


def memory(broker, events, rounds):
    """What a worker grows by over the second half of its users, less that of one with no cache."""
    made, users = templates(events), 3 * CACHED
    records = encoded(in_turn(made, users, 1))

    def growth(cached):
        with fresh_topics(broker) as rig:
            seed_changelog(rig, made, users)
            rig.worker(disk="own").ready().stop()  # A recovery leaves freed memory to be reused.
            worker, sizes = rig.worker(f"--cache-users={cached}", disk="own").ready(), []
            for half in (records[: users // 2], records[users // 2 :]):
                produce(rig, half, rate=3000)
                rig.settle()
                sizes.append(resident(worker))
        return sizes[1] - sizes[0]

    size = median(growth(2 * users) - growth(1) for _ in range(rounds)) / (users / 2)
    say(f"Resident memory for a cached user: {size / 1000:.1f} kB")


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
                f"{resident(worker) / 2**20:,.0f} MiB resident"
            )
        rig.settle()
