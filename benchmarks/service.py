"""One worker on real Kafka, beside Quix Streams with River and beside a Faust echo agent."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import msgspec
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource

from benchmarks.results import Cost, alternate, compare, say
from benchmarks.workloads import in_arrays, multiplied
from tests.rig import ROOT, Rig, until

PARTITIONS = 12
ARRAY = 50


def encoded(groups):
    """The key and the value for each event, or list of events."""
    encode = msgspec.json.encode
    return [
        (each[0].user, encode([event.record() for event in each]))
        if isinstance(each, list)
        else (each.user, encode(each.record()))
        for each in groups
    ]


def produce(rig, records, rate=None):
    options = {"partitioner": "murmur2_random", "linger.ms": 1, "enable.idempotence": True}
    producer = Producer({"bootstrap.servers": rig.brokers, "log_level": 3} | options)
    producer.list_topics(rig.topics.usage)
    start = time.perf_counter()
    for number, (key, value) in enumerate(records):
        if rate and (early := start + number / rate - time.perf_counter()) > 0.001:
            time.sleep(early)
        producer.produce(rig.topics.usage, value, key)
        if not rate and number % 50_000 == 0:
            producer.flush()
    assert producer.flush(60) == 0


@contextmanager
def fresh_topics(broker):
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(broker.address, Path(folder), PARTITIONS) as rig,
    ):
        yield rig.create()
    with rig.admin() as admin:
        admin.delete_topics(list(rig.topics))


@contextmanager
def started(rig, who):
    """Yields the process of `nextpick` or of a peer."""
    if who == "nextpick":
        process = rig.worker("--session-seconds=15").process
    else:
        command = [sys.executable, "-m", f"benchmarks.peers.{who}", rig.brokers, rig.prefix]
        process = subprocess.Popen([*command, rig.folder / who], cwd=ROOT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def output_count(rig):
    places = [TopicPartition(rig.topics.predictions, n) for n in range(rig.partitions)]
    with closing(KafkaConsumer(bootstrap_servers=rig.brokers)) as reader:
        yield lambda: sum(reader.end_offsets(places).values())


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(rig, process, records, events_each=1):
    """The cost of a backlog, from its first tenth on, so that start-up is left out."""
    with output_count(rig) as count:

        def at_least(wanted):
            assert process.poll() is None
            done = count()
            return done >= wanted and (done, cpu_seconds(process), time.perf_counter())

        first, last = (until(partial(at_least, n), 1800) for n in (records // 10, records))
    events, cpu, wall = (end - start for start, end in zip(first, last, strict=True))
    return Cost(cpu * 1e6 / events / events_each, wall * 1e6 / events / events_each)


def throughput(broker, who, records, events_each=1):
    with fresh_topics(broker) as rig:
        produce(rig, records)
        with started(rig, who) as process:
            return drain(rig, process, len(records), events_each)


def p99(broker, who, records, rate):
    """Milliseconds from the producer's clock to the broker's, leaving out the first fifth."""
    with fresh_topics(broker) as rig, started(rig, who), output_count(rig) as count:
        with rig.admin() as admin:
            stamped = {"message.timestamp.type": "LogAppendTime"}
            admin.alter_configs([ConfigResource("topic", rig.topics.predictions, stamped)])
        produce(rig, records[:1000])
        until(lambda: count() == 1000)
        produce(rig, records[1000:], rate)
        until(lambda: count() == len(records), 600)
        # Each input has one output, at the same offset of the same partition.
        sent = {(r.partition, r.offset): r.timestamp for r in rig.records("usage")}
        steady = sorted(sent.values())[len(sent) // 5]
        pairs = ((sent[r.partition, r.offset], r.timestamp) for r in rig.records("predictions"))
        cuts = quantiles([end - start for start, end in pairs if start >= steady], n=100)
    say(f"  {who}: p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms")
    return cuts[98]


def run(broker, events, rounds):
    load = multiplied(events, users=200, each=500)
    singles = encoded(load)
    say(f"One worker, one event a record, {len(load):,} events of 200 users")
    contestants = ("nextpick", "quix", "echo")
    costs = alternate(rounds, **{w: partial(throughput, broker, w, singles) for w in contestants})
    compare(costs, "nextpick", "quix")
    compare(costs, "nextpick", "echo")

    rate = 1e6 / median(cost.wall for cost in costs["nextpick"]) / 2
    say(f"Latency at half our rate, {rate:,.0f} events a second")
    paced = encoded(multiplied(events, users=500, each=500))[: round(rate * 20)]
    ratios = [
        p99(broker, "nextpick", paced, rate) / p99(broker, "echo", paced, rate)
        for _ in range(rounds)
    ]
    say(f"  nextpick's p99 is {median(ratios):.2f}x that of echo")

    say(f"One worker, arrays of {ARRAY}")
    arrays = encoded(in_arrays(multiplied(events, users=500, each=500), ARRAY))
    pair = contestants[:2]
    costs = alternate(rounds, **{w: partial(throughput, broker, w, arrays, ARRAY) for w in pair})
    compare(costs, *pair)
