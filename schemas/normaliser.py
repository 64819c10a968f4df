"""From a typed record to an event or a request. The worker and the log readers both use this."""

from typing import TypeVar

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
        event = self._situation(Event, record, arrival)
        if isinstance(record, Call):
            event.domain = record.domain or CALL
            event.item = phones.contact(str(record.contact), self.region)
            event.direction = record.direction
            event.duration = record.duration
        else:
            event.item = self._item(record.item, event.domain)
        return event

    def request(self, record: Command, arrival: float) -> Request:
        request = self._situation(Request, record, arrival)
        request.action, request.k, request.explain = record.command, record.k, record.explain
        if record.command in ("hide", "unhide", "remove"):
            if record.item is None:
                raise Refusal("invalid_field", f"`{record.command}` needs the field `item`")
            request.item = self._item(record.item, request.domain)
        if record.candidates is not None:
            names = (self._item(name, request.domain) for name in record.candidates)
            request.candidates = [name for name in dict.fromkeys(names) if name]
        return request

    def _item(self, name: str | int, domain: str) -> str:
        return phones.contact(str(name), self.region) if domain == CALL else str(name)

    def _situation(self, kind: type[S], record: Input, arrival: float) -> S:
        time, offset = times.instant(record.timestamp, record.tz_offset_minutes, self.zone, arrival)
        latitude, longitude = record.latitude, record.longitude
        if latitude is None or longitude is None:
            latitude = longitude = None
        return kind(
            str(record.user),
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


def _signals(given: Signals) -> dict[str, str] | None:
    """As text, so that true and "true", or 2.0 and "2", are one value. Empty ones are left out."""
    known = {name: given[name] for name in sorted(given) if given[name] not in (None, "")}
    return {
        name: value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        for name, value in known.items()
    } or None
