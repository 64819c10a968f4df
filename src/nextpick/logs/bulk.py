"""Events from whole columns at once, where no row is faulty.

The rules stay in the records and the `Normaliser`. Each column is checked against its field's
type, and each distinct user, item and context goes through the normaliser once.
"""

from collections.abc import Iterable
from functools import partial
from itertools import repeat
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np

from nextpick.logs.columns import Memo, Moments, Numbers, distinct, each, like
from nextpick.schemas import times
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.mapping import Column, Columns
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import APP, CALL, Call, Direction, Usage

_LISTS: dict[str, Any] = {f.name: GenericAlias(list, f.type) for f in msgspec.structs.fields(Call)}
_LISTS["direction"] = list[Direction | None]


class Bulk:
    def __init__(self, normaliser: Normaliser, now: float) -> None:
        self._normaliser = normaliser
        self._now = now
        self._users = Memo(lambda user: self._event(user=user).user)
        self._texts = Memo(lambda text: self._event(wifi=text).wifi)
        self._contexts = Memo(lambda text: self._event(context=msgspec.json.decode(text)).context)
        self._items = Memo(lambda kind: Memo(partial(self._item, *kind)))

    def events(self, values: Columns, calls: list[bool]) -> list[Event] | None:
        """`values["contact"]` has each row's item or contact. None if a row needs a closer look."""
        try:
            return self._events(dict(values), calls) if calls else []
        except (msgspec.ValidationError, Refusal, KeyError, UnicodeError):
            return None

    def _events(self, values: Columns, calls: list[bool]) -> list[Event] | None:
        some, every = any(calls), all(calls)
        for field in ("direction", "duration"):
            if not some:
                values.pop(field, None)
            elif field in values and not every:
                pairs = zip(values[field], calls, strict=True)
                values[field] = [cell if call else None for cell, call in pairs]
        for field in values.keys() & _LISTS.keys() - {"timestamp"}:
            values[field] = _checked(field, values[field])
        directions = distinct(values["direction"]) if some else ()
        if None in directions and (every or sum(map(bool, values["direction"])) < sum(calls)):
            return None
        stamps, offsets, latest = self._times(values["timestamp"], values.get("tz_offset_minutes"))
        if latest > self._now:
            return None
        domains, items = self._domains_and_items(values, calls, some == every)
        fields: dict[str, Iterable[Any]] = {
            "user": each(self._users.__getitem__, values["user"]),
            "domain": domains,
            "time": stamps,
            "offset": offsets,
            "item": items,
            **_positions(values),
            **{f: values[f] for f in ("direction", "duration") if f in values},
            **{
                f: each(self._texts.__getitem__, values[f]) for f in ("wifi", "cell") if f in values
            },
        }
        if "id" in values:  # These seldom repeat.
            fields["id"] = [None if id is None else str(id) or None for id in values["id"]]
        if "context" in values:
            written = map(msgspec.json.encode, values["context"])
            fields["context"] = map(self._contexts.__getitem__, written)
        return list(map(Event, *(fields.get(f, repeat(None)) for f in Event.__struct_fields__)))

    def _times(self, stamps: Column, offsets: Column | None) -> tuple[Column, Iterable[Any], float]:
        """Each row's time and offset, and the latest time."""
        zone, now = self._normaliser.zone, self._now
        is_typed = isinstance(stamps, Moments) and (stamps.has_zone or offsets is None)
        if is_typed and isinstance(stamps, Moments) and (known := stamps.instants(zone)):
            pairs = zip(offsets or (), known[1], strict=False)
            stamps, offsets = known[0], [b if a is None else a for a, b in pairs] or known[1]
        elif not isinstance(stamps, Numbers) and type(stamps[0]) is not str:
            stamps = Numbers(np.array(msgspec.convert(list(stamps), list[float])))
        given: Iterable[Any] = offsets or repeat(None)
        if isinstance(stamps, Numbers):
            ends = [float(stamps.array.min()), float(stamps.array.max())]  # NaN if any is empty.
            read = [times.instant(end, None, None, now)[0] for end in ends]
            for unit in (1, 1000):
                if read == [end / unit for end in ends]:
                    return (stamps.array / unit).tolist(), given, read[1]
        stamps = msgspec.convert(list(stamps), _LISTS["timestamp"])
        instants = map(times.instant, stamps, given, repeat(zone), repeat(now))
        stamps, offsets = zip(*instants, strict=True)
        return stamps, offsets, max(stamps)

    def _domains_and_items(
        self, values: Columns, calls: list[bool], alike: bool
    ) -> tuple[Column, Column]:
        names, given = values["contact"], values.get("domain", [None])
        if alike and len(set(distinct(given))) == 1:
            domain = distinct(given)[0] or (CALL if calls[0] else APP)
            return [domain] * len(calls), each(self._items[calls[0], domain].__getitem__, names)
        pairs = zip(values.get("domain", repeat(None)), calls, strict=False)
        domains = [self._texts[domain or (CALL if call else APP)] for domain, call in pairs]
        rows = zip(calls, domains, names, strict=True)
        return domains, [self._items[call, domain][name] for call, domain, name in rows]

    def _item(self, call: bool, domain: str, name: Any) -> str:
        if call:
            return self._event(Call, domain=domain, contact=name, direction="outgoing").item
        return self._event(domain=domain, item=name).item

    def _event(self, kind: type[Usage] | type[Call] = Usage, **fields: Any) -> Event:
        record = {"user": "u", "timestamp": self._now, "item": "i"} | fields
        checked: Any = msgspec.convert(record, kind)
        return self._normaliser.event(checked, self._now)


def _checked(field: str, cells: Column) -> Column:
    """Raises unless each cell fits the field's type. Whole numbers become floats where need be."""
    if not isinstance(cells, Numbers):
        return like(cells, msgspec.convert(list(distinct(cells)), _LISTS[field]))
    msgspec.convert(cells.ends(), _LISTS[field])
    is_float = field in ("latitude", "longitude", "duration")
    return Numbers(cells.array.astype(float, copy=False)) if is_float else cells


def _positions(values: Columns) -> Columns:
    """Half a position is none."""
    if "latitude" not in values or "longitude" not in values:
        return {}
    north, east = values["latitude"], values["longitude"]
    if isinstance(north, Numbers) and isinstance(east, Numbers):
        half = np.isnan(north.array + east.array)
        return {
            f: Numbers(np.where(half, np.nan, c.array))
            for f, c in [("latitude", north), ("longitude", east)]
        }
    return {
        "latitude": [None if e is None else n for n, e in zip(north, east, strict=True)],
        "longitude": [None if n is None else e for n, e in zip(north, east, strict=True)],
    }
