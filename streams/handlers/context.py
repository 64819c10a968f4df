"""What a handler is given: one input, and the partition that it is on."""

from asyncio import Future
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from nextpick.models.config import ModelConfig
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Query, prediction
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Prediction, Rejection
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.topics import Layout
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.position import Position
from nextpick.streams.state.user import User
from nextpick.streams.state.users import Users

# A handler is a generator. It pauses in long work, so that the worker can serve others meanwhile.
Steps = Iterator[None]

_REPLY_BYTES = 900_000
_KEY_BYTES = 4 * limits.ID_LENGTH

encode = msgspec.json.Encoder().encode


class Received(Struct, gc=False):
    """An input record. `arrival` is when Kafka first got it, in epoch seconds."""

    topic: str
    offset: int
    key: bytes | None
    value: bytes | None
    arrival: float
    origin: str  # Its id: the topic, partition and offset where it first was.
    headers: list[tuple[str, bytes | None]]
    by_broker_clock: bool = True
    behind: bool = False  # Whether earlier events wait behind an open transaction.


class PartitionContext:
    def __init__(
        self,
        number: int,
        users: Users,
        position: Position,
        layout: Layout,
        config: ModelConfig,
        normaliser: Normaliser,
        outbox: Outbox,
        metrics: Metrics,
    ) -> None:
        self.number, self.users, self.position = number, users, position
        self.layout, self.topics = layout, layout.topics
        self.config, self.normaliser = config, normaliser
        self.outbox, self.metrics = outbox, metrics
        self.claimed: set[str] = set()  # Other spellings of user ids that were looked for.
        # The replies that HTTP clients wait for, by user and request id.
        self.awaited: dict[tuple[str, str | None], Future[Prediction | Refusal]] = {}

    def rebuilding(self, user: User, arrival: float) -> Steps:
        """Bring the models up to date, if they are due."""
        due = [name for name, domain in user.profile.domains.items() if domain.is_due]
        with self.users.holding(user):
            yield from user.profile.rebuilding()
        if user.profile.domains:
            self.users.changed(user, arrival)
        for name in due:
            user.head.shown.pop(name, None)  # Its slots are those of the old models.
        self.metrics.rebuilds += len(due)

    def publish_ahead(self, user: User, domain: Domain, time: float, record: Received) -> None:
        """The list for whenever the user looks next."""
        query: Query = domain.learned.last, "ahead", self.config.list_length, None
        items, slots = domain.listing(*query)
        self.publish(prediction(user.name, domain, time, "event", record.origin, items))
        user.head.shown[domain.name] = self.metrics.scoreboard.shown(domain, query, items, slots)
        if user.profile.domains:
            self.users.changed(user, record.arrival)

    def publish(self, made: Prediction) -> None:
        value = encode(made)
        if len(value) > _REPLY_BYTES:
            raise Refusal("over_limit", "the reply would not fit a Kafka record: lower `k`")
        self.outbox.add(self.topics.predictions, self.number, made.user.encode(), value)
        self.metrics.predictions += 1

    def reject(
        self,
        record: Received,
        refusal: Refusal,
        value: bytes | None,
        index: int | None = None,
        request_id: str | None = None,
    ) -> None:
        rejection = rejection_of(record, self.number, refusal, value, index, request_id)
        self.outbox.add(self.topics.rejected, self.number, rejection.key, encode(rejection))
        self.metrics.rejections[refusal.reason] += 1


def rejection_of(
    record: Received,
    partition: int,
    refusal: Refusal,
    value: bytes | None,
    index: int | None = None,
    request_id: str | None = None,
) -> Rejection:
    """What an erasure keeps out is not published again, so its rejection has no value."""
    key, size = record.key and record.key[:_KEY_BYTES], len(value or b"")
    value = None if refusal.reason == "forgotten" else value
    return Rejection(
        id=record.origin,
        topic=record.topic,
        partition=partition,
        offset=record.offset,
        reason=refusal.reason,
        detail=refusal.detail,
        key=key,
        value=value and value[: limits.RECORD_BYTES],
        size=size,
        truncated=size > limits.RECORD_BYTES or key != record.key,
        index=index,
        request_id=request_id,
    )
