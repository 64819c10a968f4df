"""One worker on real Kafka, beside Quix Streams with River and beside a Faust echo agent."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from statistics import median, quantiles

import msgspec
import uvloop
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource

from benchmarks.results import Cost, alternate, compare, say
from benchmarks.workloads import in_arrays, multiplied
from nextpick.deploy.broker import jars
from nextpick.streams.kafka.connection import producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import partition_of
from tests.rig import ROOT, Rig, until

PARTITIONS = 12
ARRAY = 50
COPIES = 3


def encoded(groups):
    """The key and the value for each event, or list of events."""
    encode = msgspec.json.encode
    return [
        (each[0].user, encode([event.record() for event in each]))
        if isinstance(each, list)
        else (each.user, encode(each.record()))
        for each in groups
    ]


def produce(rig, records, rate=None, topic="usage"):
    """With a rate, a few milliseconds' worth at a time, whether or not Kafka has confirmed them."""
    home = lru_cache(4096)(partial(partition_of, partitions=rig.partitions))

    async def send():
        async with producing(Connection(brokers=rig.brokers)) as producer:
            outbox, start = Outbox(producer), time.perf_counter()
            for number, (key, value) in enumerate(records, 1):
                outbox.add(getattr(rig.topics, topic), home(key), key.encode(), value)
                if number % (round(rate * 0.004) if rate else 2000) == 0:
                    await outbox.send()
                    await asyncio.sleep(start + number / rate - time.perf_counter() if rate else 0)
            await outbox.flush()

    uvloop.run(send())


@contextmanager
def fresh_topics(broker):
    with (
        tempfile.TemporaryDirectory() as folder,
        Rig(broker.address, Path(folder), PARTITIONS) as rig,
    ):
        yield rig.create()
    with rig.admin() as admin:
        admin.delete_topics([*rig.topics, *rig.topics.optional])


@contextmanager
def started(rig, who):
    """Yields the process of `nextpick` or of a peer."""
    if who == "nextpick":
        process = rig.worker("--session-seconds=15").process
    elif who == "kafka_streams":
        folder = ROOT / "benchmarks" / "peers" / who
        java = ["java", "-cp", jars(folder / "pom.xml") / "*", folder / "Peer.java"]
        arguments = [rig.brokers, rig.prefix, rig.folder / who]
        process = subprocess.Popen([*java, *arguments], stderr=subprocess.DEVNULL)
    else:
        command = [
            sys.executable,
            "-Wignore",
            "-m",
            f"benchmarks.peers.{who}",
            rig.brokers,
            rig.prefix,
        ]
        process = subprocess.Popen(
            [*command, rig.folder / who], cwd=ROOT, stdout=subprocess.DEVNULL
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def output_count(rig, topic="predictions"):
    places = [TopicPartition(getattr(rig.topics, topic), n) for n in range(rig.partitions)]
    with closing(KafkaConsumer(bootstrap_servers=rig.brokers)) as reader:
        yield lambda: sum(reader.end_offsets(places).values())


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(rig, process, records, events_each=1, skip=0.1, before=0, broker=None):
    """The cost of a backlog, without the share `skip` at its start, or its last tenth.

    `before` counts the outputs that earlier records have had. A `broker` has its cost printed.
    """
    with output_count(rig) as count:

        def at_least(wanted):
            assert process.poll() is None
            done = count() - before
            theirs = cpu_seconds(broker.process) if broker else 0
            return done >= wanted and (done, cpu_seconds(process), time.perf_counter(), theirs)

        first, last = (until(partial(at_least, n), 1800) for n in (records * skip, records * 0.9))
    events, cpu, wall, theirs = (end - start for start, end in zip(first, last, strict=True))
    if broker:
        say(f"  {cpu * 1e6 / events:.1f} µs CPU, and {theirs * 1e6 / events:.1f} in the broker")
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


def latency(broker, records, rate, rounds):
    measure = partial(p99, broker, records=records[: round(rate * 15)], rate=rate)
    ratios = [measure("nextpick") / measure("echo") for _ in range(rounds)]
    say(f"  nextpick's p99 is {median(ratios):.2f}x that of echo")


def run(broker, events, rounds):
    load = multiplied(events, COPIES)
    singles = encoded(load)
    say(f"One worker, one event a record, {len(load):,} events")
    contestants = ("nextpick", "quix", "echo")
    costs = alternate(rounds, **{w: partial(throughput, broker, w, singles) for w in contestants})
    compare(costs, "nextpick", "quix")
    compare(costs, "nextpick", "echo")

    for who in ("nextpick", "echo"):
        rate = 1e6 / median(cost.wall for cost in costs[who]) / 2
        say(f"Latency at half the rate of {who}, {rate:,.0f} events a second")
        latency(broker, singles, rate, rounds)

    say(f"One worker, arrays of {ARRAY}")
    arrays = encoded(in_arrays(load, ARRAY))
    pair = contestants[:2]
    costs = alternate(rounds, **{w: partial(throughput, broker, w, arrays, ARRAY) for w in pair})
    compare(costs, *pair)
