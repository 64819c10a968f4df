"""Sends on what a source's records became."""

import msgspec
from aiokafka import TopicPartition

from nextpick.streams.handlers.context import Received, rejection_of
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.topics import ARRIVAL, Topics, partition_of
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.sources.convert import Step

_encode = msgspec.json.Encoder().encode


class Sender:
    def __init__(self, outbox: Outbox, topics: Topics, partitions: int, metrics: Metrics) -> None:
        self.outbox = outbox
        self._topics, self._partitions, self._metrics = topics, partitions, metrics

    def add(self, source: TopicPartition, step: Step) -> None:
        """An event keeps its first arrival, so that a `forget` holds against it."""
        add, topics, count = self.outbox.add, self._topics, self._partitions
        for arrival, event in step.events:
            topic = topics.usage if event.direction is None else topics.calls
            headers = [(ARRIVAL, b"%d" % round(arrival * 1000))]
            user = event.user
            add(
                topic,
                partition_of(user, count),
                user.encode(),
                _encode(event.record()),
                None,
                headers,
            )
        for value, refusal in step.refused:
            offset, key = value.record.offset, value.record.key
            origin = f"{source.topic}:{source.partition}:{offset}"
            record = Received(source.topic, offset, key, None, value.arrival, origin, [])
            rejection = rejection_of(
                record, source.partition, refusal, value.raw, value.index_in_array
            )
            add(topics.rejected, source.partition % count, rejection.key, _encode(rejection))
            self._metrics.rejections[refusal.reason] += 1
        counts = self._metrics.source_records
        counts[source.topic, "sent"] += len(step.events)
        counts[source.topic, "rejected"] += len(step.refused)
        counts[source.topic, "left_out"] += step.left_out
