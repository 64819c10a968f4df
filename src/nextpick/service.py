"""What a `Recommender` and a `Client` both do, so that one can stand in for the other."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict, Unpack

import msgspec

from nextpick.schemas.errors import Refusal
from nextpick.schemas.records import Direction, Erased, Prediction

Id = str | int
Record = Mapping[str, Any]


class CommandFields(TypedDict, total=False):
    """A `timestamp` is a datetime, RFC 3339 or epoch seconds. The default is now."""

    timestamp: datetime | str | float
    domain: str
    id: Id


class SituationFields(CommandFields, total=False):
    tz_offset_minutes: int
    latitude: float
    longitude: float
    wifi: str
    cell: str
    context: Mapping[str, str | bool | float | None]


class EventFields(SituationFields, total=False):
    user: Id
    item: Id
    contact: Id
    direction: Direction
    duration: float


class PredictFields(SituationFields, total=False):
    k: int
    candidates: Sequence[Id]
    explain: bool
    fill: bool
    shown: bool


class Service(ABC):
    """Fields are those of docs/records.md. A bad one raises `Refusal`, which names it.

    Each command but `forget` returns the user's new list.
    """

    _clock = 0.0

    def learn(
        self, events: Record | Iterable[Record] | None = None, /, **fields: Unpack[EventFields]
    ) -> None:
        """Learn one event or many, of any users and in any order. Keywords apply to each.

        An event with a `contact` is a call. One with a `timestamp` can be sent again at no harm.
        """
        given = [events] if isinstance(events, Mapping) else [{}] if events is None else events
        self._learn([{"timestamp": self._now(), **event, **fields} for event in given])

    def predict(self, user: Id, **fields: Unpack[PredictFields]) -> Prediction:
        """The list for now, or for the time of `timestamp`."""
        return self.send({"command": "predict", "user": user, **fields})

    def hide(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Keep an item off the lists until `unhide`."""
        return self.send({"command": "hide", "user": user, "item": item, **fields})

    def unhide(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        return self.send({"command": "unhide", "user": user, "item": item, **fields})

    def pin(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Put an item at the head of the lists until `unpin`."""
        return self.send({"command": "pin", "user": user, "item": item, **fields})

    def unpin(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        return self.send({"command": "unpin", "user": user, "item": item, **fields})

    def dismiss(
        self, user: Id, item: Id, duration: float | None = None, **fields: Unpack[CommandFields]
    ) -> Prediction:
        """Keep an item off the lists until it is used again, or for `duration` seconds."""
        record = {"command": "dismiss", "user": user, "item": item, "duration": duration}
        return self.send({**record, **fields})

    def add(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Offer a new app or contact for some days before its first use."""
        return self.send({"command": "add", "user": user, "item": item, **fields})

    def undo(
        self, user: Id, event_id: Id | None = None, **fields: Unpack[CommandFields]
    ) -> Prediction:
        """Take back the event with this id, or else the latest."""
        return self.send({"command": "undo", "user": user, "event_id": event_id, **fields})

    def remove(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Erase an item's events so far."""
        return self.send({"command": "remove", "user": user, "item": item, **fields})

    def forget(self, user: Id) -> Erased:
        """Erase all of a user so far, and say what that was."""
        return self.send({"command": "forget", "user": user}).erased or Erased(0, 0, [])

    @abstractmethod
    def send(self, command: Record) -> Prediction:
        """Carry out any command, given as its record."""

    @abstractmethod
    def export(self, user: Id) -> list[dict[str, Any]]:
        """All that is held about a user, as the lines of `nextpick export`."""

    @abstractmethod
    def _learn(self, events: list[dict[str, Any]]) -> None: ...

    def _now(self) -> float:
        """It never repeats or runs back, so that calls take effect in their order."""
        self._clock = now = max(time.time(), self._clock + 1e-6)
        return now


def encode(value: object) -> bytes:
    """As JSON. Values from numpy and pandas count as their plain selves."""
    try:
        return _encode(value)
    except (TypeError, ValueError) as error:
        raise Refusal("invalid_field", f"the record cannot be written as JSON: {error}") from None


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
