"""Real worker processes, and a plain kafka-python client to talk to them."""

import json
import signal
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from nextpick.deploy.broker import free_port
from nextpick.models.config import ModelConfig
from nextpick.models.user import export, snapshot
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.users import Users

ROOT = Path(__file__).parents[1]
T0 = 1_700_000_000
TOKEN = "a-token-for-tests"


def until(condition, seconds=90, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def nextpick(*arguments, timeout=240, **options):
    command = [sys.executable, "-m", "nextpick", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def usage(user, second, item, **more):
    return {"user": user, "timestamp": T0 + second, "item": item, **more}


def call(user, second, contact, direction="outgoing", **more):
    return {
        "user": user,
        "timestamp": T0 + second,
        "contact": contact,
        "direction": direction,
    } | more


def names(prediction):
    return [entry["item"] for entry in prediction["items"]]


class Table(dict):
    """In place of RocksDB."""

    def get_all(self, keys):
        return list(map(self.get, keys))

    def scan(self, start, end, count):
        return sorted((key, value) for key, value in self.items() if start <= key < end)[:count]


def stored_profile(table, user, config=None):
    config, table = config or ModelConfig(), Table(table)
    return Users(table, config, 1, Metrics(Scoreboard(config.list_length, ()))).get(user).profile


def contents(profile):
    """Its journals and controls, and its models byte for byte."""
    models = {
        name: (domain.events_seen, domain.items.pack(), domain.state().models)
        for name, domain in profile.domains.items()
    }
    return list(export.lines(profile)), models


def stored_snapshot(table, user, config=None):
    """The whole profile that a table's records add up to."""
    return snapshot.dump(stored_profile(table, user, config))


class Worker:
    def __init__(self, arguments, folder, module="nextpick", env=None, api=False):
        self.folder, self.port, self.lines = folder, free_port(), []
        self.api_port = api and free_port()
        command = [sys.executable, "-m", module, "worker"]
        command += [f"--data-dir={folder}", f"--http-port={self.port}"]
        command += [f"--api-port={self.api_port}", f"--api-token={TOKEN}"] * api
        command += map(str, arguments)
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, cwd=ROOT, env=env
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                self.lines.append(line)

    @property
    def log(self):
        return "".join(self.lines)

    def get(self, path):
        """The body, or None unless the answer is 200."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=2) as reply:
                return reply.read().decode()
        except OSError:
            return None

    def request(self, path, body=None, method=None, token=TOKEN):
        """To the API. Returns the status and the JSON, or for JSON Lines a list."""
        raw = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with closing(HTTPConnection("127.0.0.1", self.api_port, timeout=20)) as connection:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request(method or ("GET" if raw is None else "POST"), path, raw, headers)
            reply = connection.getresponse()
            lines = [json.loads(line) for line in reply.read().splitlines()]
        assert (reply.status == 503) == ("Retry-After" in reply.headers)
        return reply.status, lines if "ndjson" in reply.headers["Content-Type"] else lines[0]

    def ready(self):
        def check():
            assert self.process.poll() is None, self.log
            return self.get("/readyz")

        until(check, 180, "a ready worker")
        return self

    def metric(self, name, **labels):
        """The sum of the matching series."""
        lines = until(lambda: self.get("/metrics")).splitlines()
        full = name if name.startswith("process_") else f"nextpick_{name}"
        text = "\n".join(line for line in lines if line.startswith(full))
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == full and labels.items() <= sample.labels.items()
        )

    def wait(self, seconds=90):
        status = self.process.wait(seconds)
        self._reader.join()
        return status

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait(30)

    def kill(self):
        return self.stop(signal.SIGKILL)


class Rig:
    """A fresh set of topics on a broker."""

    def __init__(self, brokers, folder, partitions=4):
        self.brokers, self.folder, self.partitions = brokers, folder, partitions
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.topics = Topics.under(self.prefix)
        self.flags = [f"--brokers={brokers}", f"--topic-prefix={self.prefix}"]
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        if "producer" in vars(self):
            self.producer.close(timeout=1)

    def create(self):
        connection = Connection(brokers=self.brokers, topic_prefix=self.prefix)
        Cluster(connection).prepare(NewTopics(partitions=self.partitions))
        return self

    def worker(self, *flags, disk=None, **options):
        folder = self.folder / (disk or f"disk{len(self.workers)}")
        self.workers.append(Worker([*self.flags, "--session-seconds=4", *flags], folder, **options))
        return self.workers[-1]

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.brokers))

    @cached_property
    def producer(self):
        return KafkaProducer(bootstrap_servers=self.brokers)

    def send(self, topic, *values, **options):
        """Publish, keyed by user unless told otherwise. Returns the ids of the records."""
        sent = []
        for value in values:
            first = value[0] if isinstance(value, list) else value
            key = str(first.get("user")).encode() if isinstance(first, dict) else b"unknown"
            raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            sent.append(
                self.producer.send(getattr(self.topics, topic), raw, **{"key": key} | options)
            )
        done = [future.get(30) for future in sent]
        time.sleep(0.002)  # Records of the same millisecond have no order across topics.
        return [f"{at.topic}:{at.partition}:{at.offset}" for at in done]

    def records(self, topic, isolation="read_committed"):
        """All that a topic holds now."""
        places = [TopicPartition(getattr(self.topics, topic), n) for n in range(self.partitions)]
        reader = KafkaConsumer(
            bootstrap_servers=self.brokers,
            auto_offset_reset="earliest",
            isolation_level=isolation,
            fetch_max_wait_ms=20,
        )
        with closing(reader):
            reader.assign(places)
            ends = reader.end_offsets(places)
            while any(reader.position(at) < end for at, end in ends.items()):
                for batch in reader.poll(50, max_records=5000).values():
                    yield from batch

    def read(self, topic, **match):
        values = (json.loads(record.value) for record in self.records(topic))
        return [value for value in values if match.items() <= value.items()]

    def expect(self, topic, count=1, **match):
        def enough():
            found = self.read(topic, **match)
            return found if len(found) >= count else None

        return until(enough, what=f"{count} of {match} in {topic}")

    def command(self, command, user, second=10_000, **more):
        """Send a command and return its reply."""
        (sent,) = self.send(
            "commands", {"user": user, "timestamp": T0 + second, "command": command, **more}
        )
        return self.expect("predictions", id=sent)[0]

    def table(self):
        """The changelog's latest value for each key."""
        latest = {record.key: record.value for record in self.records("state")}
        return {key: value for key, value in latest.items() if value is not None}

    def unsaved(self):
        """Input records that no checkpoint has reported to the consumer group."""
        inputs = [TopicPartition(t, n) for t in self.topics.inputs for n in range(self.partitions)]
        with closing(KafkaConsumer(bootstrap_servers=self.brokers, group_id=self.prefix)) as reader:
            return sum(
                end - (reader.committed(at) or 0) for at, end in reader.end_offsets(inputs).items()
            )

    def settle(self, seconds=90):
        until(lambda: self.unsaved() == 0, seconds, "every input to be checkpointed")
