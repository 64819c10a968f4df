"""What a `Recommender` and a `Client` both do, so that one can stand in for the other."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from math import isnan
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
        records, shared = [], _given(fields, EventFields)
        for event in given:
            if not isinstance(event, Mapping):
                raise TypeError("an event is a dictionary; a Recommender has learn_logs for tables")
            # A table's empty cell is None or NaN. An event with an empty time is not for now.
            filled = {k: v for k, v in event.items() if k == "timestamp" or not _is_empty(v)}
            records.append({"timestamp": self._now(), **filled, **shared})
        self._learn(records)

    def predict(self, user: Id, **fields: Unpack[PredictFields]) -> Prediction:
        """The list for now, or for the time of `timestamp`."""
        return self.send({"command": "predict", "user": user, **_given(fields, PredictFields)})

    def hide(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Keep an item off the lists until `unhide`."""
        return self._control("hide", user, fields, item=item)

    def unhide(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        return self._control("unhide", user, fields, item=item)

    def pin(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Put an item at the head of the lists until `unpin`."""
        return self._control("pin", user, fields, item=item)

    def unpin(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        return self._control("unpin", user, fields, item=item)

    def dismiss(
        self, user: Id, item: Id, duration: float | None = None, **fields: Unpack[CommandFields]
    ) -> Prediction:
        """Keep an item off the lists until it is used again, or for `duration` seconds."""
        return self._control("dismiss", user, fields, item=item, duration=duration)

    def add(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Offer a new app or contact for some days before its first use."""
        return self._control("add", user, fields, item=item)

    def undo(
        self, user: Id, event_id: Id | None = None, **fields: Unpack[CommandFields]
    ) -> Prediction:
        """Take back the event with this id, or else the latest."""
        return self._control("undo", user, fields, event_id=event_id)

    def remove(self, user: Id, item: Id, **fields: Unpack[CommandFields]) -> Prediction:
        """Erase an item's events so far."""
        return self._control("remove", user, fields, item=item)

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

    def _control(self, command: str, user: Id, fields: Record, **more: object) -> Prediction:
        return self.send(
            {"command": command, "user": user, **more, **_given(fields, CommandFields)}
        )

    def _now(self) -> float:
        """It never repeats or runs back, so that calls take effect in their order."""
        self._clock = now = max(time.time(), self._clock + 1e-6)
        return now


def _given(keywords: Record, allowed: type) -> Record:
    """A record may have unknown fields, but an unknown keyword is a slip."""
    if unknown := keywords.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in keywords.items() if value is not None}


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, float) and isnan(value))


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
