"""What one input record does. It is learned, answered, forwarded, a repeat, or rejected."""

import re
from typing import NamedTuple

import msgspec
from aiokafka import ConsumerRecord

from nextpick.models.config import ModelConfig
from nextpick.models.predictor import Context
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits, wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Command, Prediction, Rejection, Usage
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.topics import Layout, partition_of
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.users import User, Users

_ORIGIN = "nextpick-origin"  # On a forwarded record: "topic id:partition:offset".
_FORWARDED = re.compile(rb"([\w-]{0,36}):(\d{1,9}):(\d{1,18})")
_REPLY_BYTES = 900_000
_KEY_BYTES = 4 * limits.ID_LENGTH

_encode = msgspec.json.Encoder().encode
_usage, _call, _command = wire.Decoder(Usage), wire.Decoder(Call), wire.Decoder(Command)


class PartitionContext(NamedTuple):
    """What all of a worker's partitions have in common."""

    layout: Layout
    config: ModelConfig
    normaliser: Normaliser
    outbox: Outbox
    metrics: Metrics


class Processor:
    """Handles one partition's records. It never waits, so a checkpoint sees whole records."""

    def __init__(
        self, partition: int, users: Users, forwarded: dict[str, int], shared: PartitionContext
    ) -> None:
        self._partition = partition
        self._users = users
        self._forwarded = forwarded
        self._layout, self._config, self._normaliser, self._outbox, self._metrics = shared
        self._topics = shared.layout.topics
        self._board = shared.metrics.scoreboard

    def handle(self, record: ConsumerRecord) -> None:
        origin = self._origin(record)
        if origin is None:
            self._metrics.duplicates += 1
            return
        try:
            if record.topic == self._topics.commands:
                self._obey(record, origin)
            else:
                self._learn(record, origin)
        except Refusal as refusal:
            self._reject(record, origin, refusal, record.value)

    def _origin(self, record: ConsumerRecord) -> str | None:
        """The input's id, or None for a second copy of a forwarded record."""
        for name, value in record.headers:
            if name == _ORIGIN and (found := _FORWARDED.fullmatch(value or b"")):
                topic_id, partition, offset = found[1].decode(), int(found[2]), int(found[3])
                if (
                    topic_id == self._layout.ids[record.topic]
                    and partition < self._layout.partitions
                ):
                    source = f"{record.topic}:{partition}"
                    if offset <= self._forwarded.get(source, -1):
                        return None
                    self._forwarded[source] = offset
                    return f"{source}:{offset}"
        return f"{record.topic}:{record.partition}:{record.offset}"

    def _forward(self, record: ConsumerRecord, user: str) -> bool:
        """Send the record on if its user lives on another partition."""
        if user in self._users.cached:
            return False
        home = partition_of(user, self._layout.partitions)
        if home == self._partition:
            return False
        origin = f"{self._layout.ids[record.topic]}:{record.partition}:{record.offset}"
        headers = [(_ORIGIN, origin.encode())]
        self._outbox.add(record.topic, home, user.encode(), record.value, record.timestamp, headers)
        self._metrics.forwarded += 1
        return True

    def _learn(self, record: ConsumerRecord, origin: str) -> None:
        decode = _call if record.topic == self._topics.calls else _usage
        arrival = record.timestamp / 1000
        parts = wire.elements(record.value)
        events: list[tuple[int | None, Event]] = []
        refused: list[tuple[int, Refusal]] = []
        if parts is None:
            events.append((None, self._normaliser.event(decode(record.value), arrival)))
        else:
            for index, part in enumerate(parts):
                try:
                    events.append((index, self._normaliser.event(decode(part), arrival)))
                except Refusal as refusal:
                    refused.append((index, refusal))
            if len({event.user for _, event in events}) > 1:
                raise Refusal(
                    "invalid_field", "an array holds one user's events, but `user` varies"
                )
            events.sort(key=lambda entry: entry[1].time)
        if events:
            name = events[0][1].user
            if self._forward(record, name):
                return
            refused += self._apply(self._user(name, record.timestamp), events, record, origin)
        for index, cause in refused:
            self._reject(record, origin, cause, parts[index] if parts else None, index)

    def _apply(
        self,
        user: User,
        events: list[tuple[int | None, Event]],
        record: ConsumerRecord,
        origin: str,
    ) -> list[tuple[int, Refusal]]:
        """Learn the events, and publish a list for each domain that changed."""
        profile, shown = user.profile, user.head.shown

        def score(domain: Domain, event: Event, _: Context) -> None:
            self._board.score(domain, event.item, shown.get(domain.name), profile.sampled)

        refused, latest = [], {}
        for index, event in events:
            try:
                is_new = profile.learn(event, score)
            except Refusal as refusal:
                if index is None:
                    raise
                refused.append((index, refusal))
                continue
            if is_new:
                user.learned(event)
                latest[event.domain] = event
                self._metrics.events[self._board.label(event.domain)] += 1
            else:
                self._metrics.duplicates += 1
        for name, event in latest.items():
            prediction, domain = profile.predict_ahead(event, origin), profile.domains[name]
            self._publish(prediction)
            shown[name] = self._board.shown(
                domain, prediction.items, domain.last, "ahead", self._config.list_length
            )
            self._users.changed(user, record.timestamp)
        return refused

    def _obey(self, record: ConsumerRecord, origin: str) -> None:
        if wire.elements(record.value) is not None:
            raise Refusal("invalid_field", "a command is one object, not an array")
        request = self._normaliser.request(_command(record.value), record.timestamp / 1000)
        if self._forward(record, request.user):
            return
        if request.action == "forget":
            domains = self._users.forget(request.user, record.timestamp)
            for domain in domains or [request.domain]:
                request.domain = domain
                self._publish(Profile(request.user, self._config).reply(request, origin))
        elif request.action == "predict":
            self._answer(self._users.get(request.user), request, record, origin)
        else:
            # This topic is read in order, so a command of the same millisecond came after.
            user = self._user(request.user, record.timestamp + 1)
            user.profile.control(request)
            user.outdated |= request.domain in user.profile.domains
            self._answer(user, request, record, origin)
        self._metrics.commands[request.action] += 1

    def _answer(self, user: User, request: Request, record: ConsumerRecord, origin: str) -> None:
        profile = user.profile
        reply = profile.reply(request, origin)
        self._publish(reply)
        if domain := profile.domains.get(request.domain):
            user.head.shown[domain.name] = self._board.shown(
                domain, reply.items, *profile.ranking_arguments(request, domain)
            )
            self._users.changed(user, record.timestamp)

    def _user(self, name: str, arrival: int) -> User:
        user = self._users.get(name)
        if arrival <= user.head.forgotten:
            raise Refusal("forgotten", "the record was published before its user's `forget`")
        return user

    def _publish(self, prediction: Prediction) -> None:
        value = _encode(prediction)
        if len(value) > _REPLY_BYTES:
            raise Refusal("over_limit", "the reply would not fit a Kafka record: lower `k`")
        self._outbox.add(self._topics.predictions, self._partition, prediction.user.encode(), value)
        self._metrics.predictions += 1

    def _reject(
        self,
        record: ConsumerRecord,
        origin: str,
        refusal: Refusal,
        value: bytes | None,
        index: int | None = None,
    ) -> None:
        key, size = record.key and record.key[:_KEY_BYTES], len(value or b"")
        rejection = Rejection(
            id=origin,
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            reason=refusal.reason,
            detail=refusal.detail,
            key=key,
            value=value and value[: limits.RECORD_BYTES],
            size=size,
            truncated=size > limits.RECORD_BYTES or key != record.key,
            index=index,
        )
        self._outbox.add(self._topics.rejected, self._partition, key, _encode(rejection))
        self._metrics.rejections[refusal.reason] += 1
