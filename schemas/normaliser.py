"""From a typed record to an event or a request. The worker and the log readers both use this."""

from collections.abc import Iterable
from typing import TypeVar
from unicodedata import normalize

from nextpick.schemas import phones, times
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request, Situation
from nextpick.schemas.records import APP, CALL, Call, Command, Input, Signals, Usage
from nextpick.schemas.settings import Locale

S = TypeVar("S", bound=Situation)


class Normaliser:
    """`arrival` is when the record was received, in epoch seconds. Methods raise `Refusal`."""

    def __init__(self, locale: Locale) -> None:
        self.zone = times.zone_named(locale.timezone) if locale.timezone else None
        self.region = phones.region_named(locale.region) if locale.region else None

    def event(self, record: Usage | Call, arrival: float) -> Event:
        """An event's time is never later than its arrival."""
        event = self._situation(Event, record, arrival)
        if event.time > arrival:
            event.time, event.stamp = arrival, event.time
        if isinstance(record, Call):
            event.domain = record.domain or CALL
            event.item = self._contact(record.contact)
            event.direction = record.direction
            event.duration = record.duration
        else:
            event.item = self._contact(record.item) if event.domain == CALL else str(record.item)
        return event

    def request(self, record: Command, arrival: float) -> Request:
        """Only `predict` can be for a time after its arrival."""
        request = self._situation(Request, record, arrival)
        request.action, request.k, request.explain = record.command, record.k, record.explain
        request.fill, request.shown, request.arrival = record.fill, record.shown, arrival
        if record.command != "predict":
            request.time = min(request.time, arrival)
        if record.command == "undo" and record.event_id is not None:
            request.event_id = str(record.event_id)
        if record.command == "dismiss":
            request.duration = record.duration
        if record.command not in ("predict", "undo", "forget"):
            if record.item is None:
                raise Refusal("invalid_field", f"`{record.command}` needs the field `item`")
            request.contact = self._contact(record.item)
            request.item = request.contact if request.domain == CALL else str(record.item)
        if record.candidates is not None:
            request.candidates = _distinct(map(str, record.candidates))
            if request.domain != APP:
                request.contacts = _distinct(map(self._contact, record.candidates))
            if request.domain == CALL:
                request.candidates = request.contacts
        return request

    def _contact(self, name: str | int) -> str:
        return phones.contact(str(name), self.region)

    def _situation(self, kind: type[S], record: Input, arrival: float) -> S:
        time, offset = times.instant(record.timestamp, record.tz_offset_minutes, self.zone, arrival)
        latitude, longitude = record.latitude, record.longitude
        if latitude is None or longitude is None:
            latitude = longitude = None
        return kind(
            user_id(record.user),
            record.domain or APP,
            time,
            offset,
            latitude,
            longitude,
            None if record.wifi is None else str(record.wifi) or None,
            None if record.cell is None else str(record.cell) or None,
            None if record.id is None else str(record.id) or None,
            _signals(record.context) if record.context else None,
        )


def user_id(given: str | int) -> str:
    """The one spelling of a user's id: composed accents, and no outer spaces."""
    text = str(given)
    return normalize("NFC", text.strip()) or text


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]


def _signals(given: Signals) -> dict[str, str] | None:
    """As text, so that true and "true", or 2.0 and "2", are one value. Empty ones are left out."""
    known = {name: given[name] for name in sorted(given) if given[name] not in (None, "")}
    return {
        name: value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        for name, value in known.items()
    } or None
