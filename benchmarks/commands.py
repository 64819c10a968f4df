"""Whole commands as a user runs them, start-up included, on a small and a large log."""

import csv
import resource
import time
from functools import partial
from statistics import quantiles

import msgspec
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks.model import wabbit
from benchmarks.results import Cost, alternate, compare, say, total
from benchmarks.service import fresh_topics
from benchmarks.workloads import by_user, multiplied
from nextpick.streams.kafka.topics import partition_of
from tests.rig import nextpick

COPIES = 20


def write_log(path, events):
    with path.open("w", newline="") as file:
        columns = [
            "user",
            "timestamp",
            "item",
            "tz_offset_minutes",
            "latitude",
            "longitude",
            "wifi",
        ]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for event in events:
            writer.writerow(msgspec.to_builtins(event.record()) | {"timestamp": round(event.time)})
    return path


def command(count, *arguments):
    before, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = nextpick(*arguments, timeout=1800)
    assert done.returncode == 0, done.stderr
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - wall
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(cpu * 1e6 / count, wall * 1e6 / count)


def seconds(title, *arguments):
    cost = command(1e6, *arguments)
    say(f"  {title}: {cost.wall:.2f} s wall, {cost.cpu:.2f} s CPU")


def evaluate(broker, events, rounds):
    peer = wabbit(by_user(events))
    many = multiplied(events, COPIES)
    with fresh_topics(broker) as rig:
        small = write_log(rig.folder / "small.csv", multiplied(events, 1))
        large = write_log(rig.folder / "large.csv", many)
        say(f"evaluate --models habit, on {len(events):,} and {len(many):,} events")
        costs = alternate(
            rounds,
            small=partial(command, len(events), "evaluate", small, "--models=habit"),
            large=partial(command, len(many), "evaluate", large, "--models=habit"),
            wabbit=lambda: total(measure() for measure in peer),
        )
        compare(costs, "small", "wabbit")
        compare(costs, "large", "wabbit")


def run(broker, events, _):
    many = multiplied(events, COPIES)
    with fresh_topics(broker) as rig:
        small = write_log(rig.folder / "small.csv", multiplied(events, 1))
        large = write_log(rig.folder / "large.csv", many)
        say("Commands")
        seconds("--help", "--help")
        seconds("evaluate, all models, small", "evaluate", small)
        seconds("evaluate, all models, large", "evaluate", large)
        seconds("evaluate --report, small", "evaluate", small, f"--report={rig.folder / 'report'}")
        for log in (small, large):
            report = f"--report={rig.folder / 'report'}"
            seconds(
                f"evaluate --models habit --report, {log.stem}",
                "evaluate",
                log,
                "--models=habit",
                report,
            )
            seconds(f"publish --dry-run, {log.stem}", "publish", log, "--dry-run")
            seconds(f"predict, {log.stem}", "predict", log, "--user=user0")
            seconds(f"train, {log.stem}", "train", log, f"--output={rig.folder / 'prior'}")
            with fresh_topics(broker) as other:
                seconds(f"publish, {log.stem}", "publish", log, *other.flags)
        start = time.perf_counter()
        rig.worker().ready()
        say(f"  worker, from launch to ready: {time.perf_counter() - start:.2f} s")
        nextpick("publish", small, *rig.flags)
        rig.settle()
        seconds("send predict", "send", "predict", "--user=user0", *rig.flags)
        round_trips(rig, many[-1].time)


def round_trips(rig, now):
    producer = Producer(
        {"bootstrap.servers": rig.brokers, "linger.ms": 0, "socket.nagle.disable": True}
    )
    consumer = Consumer({"bootstrap.servers": rig.brokers, "group.id": "unused"})
    home = partition_of("user0", rig.partitions)
    consumer.assign([TopicPartition(rig.topics.predictions, home, OFFSET_END)])
    consumer.poll(2)
    request, times = (
        msgspec.json.encode({"user": "user0", "timestamp": now, "command": "predict"}),
        [],
    )
    for _ in range(500):
        start = time.perf_counter()
        producer.produce(rig.topics.commands, request, "user0", home)
        assert consumer.poll(10)
        times.append((time.perf_counter() - start) * 1000)
    producer.flush()
    consumer.close()
    cuts = quantiles(times, n=100)
    say(f"  predict command, round trip: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")
