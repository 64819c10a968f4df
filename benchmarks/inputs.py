"""Loading a log in each format, and a worker on a source against one on direct input."""

import csv
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import msgspec
import pyarrow.csv
import pyarrow.parquet
from confluent_kafka import Producer

from benchmarks.results import Cost, alternate, compare, say, timed
from benchmarks.service import cpu_seconds, encoded, fresh_topics, output_count, produce
from benchmarks.workloads import multiplied
from nextpick.logs.reader import read_logs
from nextpick.schemas.events import Request
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from tests.rig import nextpick, stored_profile, until
from tests.sources import company, topics
from tests.sources.registry import StandIn

COPIES = 10
WARM_UP = 2_000
KINDS = ("segment", "avro", "protobuf")


def files(events, rounds):
    events = multiplied(events, COPIES)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("csv", "jsonl", "parquet")}
        rows = [msgspec.to_builtins(e.record()) | {"timestamp": round(e.time)} for e in events]
        with paths["csv"].open("w", newline="") as file:
            writer = csv.DictWriter(file, sorted(set().union(*rows) - {"domain"}), None, "ignore")
            writer.writeheader()
            writer.writerows(rows)
        paths["jsonl"].write_bytes(msgspec.json.Encoder().encode_lines(rows))
        del rows
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(paths["csv"]), paths["parquet"])
        say(f"Loading {len(events):,} rows")
        load = {
            name: partial(read_logs, [path], Normaliser(Locale())) for name, path in paths.items()
        }
        assert load["parquet"]().events == load["csv"]().events
        costs = alternate(rounds, **{n: partial(timed, f, len(events)) for n, f in load.items()})
        compare(costs, "parquet", "csv")


def write_source(rig, topic, write, events):
    """With no keys, and a producer's default settings."""
    producer = Producer({"bootstrap.servers": rig.brokers})
    for number, event in enumerate(events, 1):
        producer.produce(topic, write(event))
        if number % 10_000 == 0:
            producer.flush()
    producer.flush()


def cost(broker, kind, events):
    """Of all the work on a backlog. A source runs ahead of the learning, so none is left out.

    The worker is stopped while the backlog is written.
    """
    with fresh_topics(broker) as rig, StandIn() as registry, output_count(rig) as count:
        topic = topics.create(rig, "source")
        flags = [topics.flag(rig, company.source(kind, topic), registry.toml)] * (kind in KINDS)
        worker = rig.worker("--session-seconds=300", *flags).ready()

        def send(some):
            if kind in KINDS:
                write_source(rig, topic, company.writer(kind, topic, registry), some)
            else:
                produce(rig, encoded(some))

        send(events[:WARM_UP])
        until(lambda: count() >= WARM_UP)
        worker.process.send_signal(signal.SIGSTOP)
        send(events[WARM_UP:])
        cpu, wall = cpu_seconds(worker.process), time.perf_counter()
        worker.process.send_signal(signal.SIGCONT)
        until(lambda: count() >= len(events), 1800)
        spent = cpu_seconds(worker.process) - cpu, time.perf_counter() - wall
        if late := worker.metric("late_events_total"):
            say(f"  {kind}: {late / len(events):.1%} of the events came late")
    return Cost(*(seconds * 1e6 / (len(events) - WARM_UP) for seconds in spent))


def users(broker, kind, events):
    """Each user's journal, and their list for now once the models have settled."""
    with fresh_topics(broker) as rig, StandIn() as registry:
        topic = topics.create(rig, "source")
        rig.worker(topics.flag(rig, company.source(kind, topic), registry.toml)).ready()
        if kind in KINDS:
            write_source(rig, topic, company.writer(kind, topic, registry), events)
        else:
            log = rig.folder / "log.jsonl"
            log.write_bytes(msgspec.json.Encoder().encode_lines([e.record() for e in events]))
            assert nextpick("import", log, *rig.flags, timeout=1800).returncode == 0
        topics.settle(rig, topic, seconds=1800)
        assert rig.read("rejected") == []
        table, found = rig.table(), {}
    for user in {event.user for event in events}:
        profile = stored_profile(table, user)
        profile.settle(everything=True)
        reply = profile.reply(Request(user, "app", events[-1].time), "")
        found[user] = topics.journal(table, user), reply.items
    return found


def same_users(broker, events, _):
    imported = users(broker, "import", events)
    say(f"{len(events):,} events of {len(imported):,} users, from a source and by import")
    for kind in KINDS:
        found = users(broker, kind, events)
        journals, lists = (sum(found[u][n] == imported[u][n] for u in imported) for n in range(2))
        say(f"  {kind}: the same journal for {journals:,} users, the same list for {lists:,}")


def run(broker, events, rounds):
    files(events, rounds)
    events = multiplied(events, 2)
    say(f"One worker, {len(events):,} events, sent directly and through a source")
    costs = alternate(rounds, **{k: partial(cost, broker, k, events) for k in ("direct", *KINDS)})
    for kind in KINDS:
        compare(costs, "direct", kind)
