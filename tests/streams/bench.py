"""One partition's handlers, with a dictionary for RocksDB and a list for Kafka."""

import json

from nextpick.models.config import ModelConfig
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from nextpick.streams.agents import take
from nextpick.streams.handlers.context import PartitionContext, Received
from nextpick.streams.handlers.imports import take_parcels
from nextpick.streams.kafka.topics import Layout, Topics
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.exposition import Exposition
from nextpick.streams.monitoring.metrics import Metrics, Status
from nextpick.streams.state.layout import logged
from nextpick.streams.state.position import Position
from nextpick.streams.state.users import Users
from tests.rig import T0, Table

TOPICS = Topics.under("t")
NOW = T0 + 10**8


class Bench:
    def __init__(self, capacity=100, partitions=1, number=0, config=None, table=(), region=None):
        self.table, self.sent, self.offset, self.written = Table(table), [], 0, 0
        self.changelog = Table(table)
        self.config = config or ModelConfig()
        self.metrics = Metrics(Scoreboard(self.config.list_length, ()))
        self.users = Users(self.table, self.config, capacity, self.metrics)
        layout = Layout(TOPICS, partitions, dict.fromkeys(TOPICS, "id"))
        position, normaliser = (
            Position(2, "", had_format1=bool(table)),
            Normaliser(Locale(None, region)),
        )
        self.context = PartitionContext(
            number, self.users, position, layout, self.config, normaliser, self, self.metrics
        )

    def add(self, topic, partition, key, value, timestamp=None, headers=()):
        self.sent.append((topic, value, list(headers), key, partition))

    def add_all(self, topic, partition, records):
        for key, value in records:
            self.add(topic, partition, key, value)

    def take(self, topic, value, *more, **options):
        return self.take_all(topic, [value], *more, **options)

    def take_all(self, topic, values, headers=(), key=None, arrival=None):
        """Returns the lists and the rejections that the records caused."""
        records, sent = [], len(self.sent)
        for value in values:
            raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            self.offset += 1
            origin = f"{topic}:{self.context.number}:{self.offset}"
            at = arrival or NOW + self.offset / 1000
            records.append(Received(topic, self.offset, key, raw, at, origin, list(headers)))
        for _ in (take_parcels if topic == TOPICS.imports else take)(records, self.context):
            pass
        return [json.loads(each[1]) for each in self.sent[sent:] if each[0] not in TOPICS.inputs]

    def events(self, *values, **options):
        return [out for value in values for out in self.take(TOPICS.usage, value, **options)]

    def command(self, command, user="u", second=10**6, arrival=None, **fields):
        value = {"user": user, "timestamp": T0 + second, "command": command, **fields}
        return self.take(TOPICS.commands, value, arrival=arrival)[-1]

    def checkpoint(self):
        stored = self.users.take_changes()
        sent = {key: logged(key, value) for key, value in stored.items()}
        self.written += sum(len(key) + len(value or b"") for key, value in sent.items())
        for table, changes in ((self.changelog, sent), (self.table, stored)):
            for key, value in changes.items():
                table[key] = value
                if value is None:
                    del table[key]
        self.users.changes_stored()

    def figure(self, name, **labels):
        samples = (
            s for family in Exposition(self.metrics, Status).collect() for s in family.samples
        )
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"nextpick_{name}" and labels.items() <= sample.labels.items()
        )

    def outcomes(self):
        m = self.metrics
        counted = m.events, m.commands, m.rejections
        return sum(each.total() for each in counted) + m.duplicates + m.forwarded + m.beyond_history
