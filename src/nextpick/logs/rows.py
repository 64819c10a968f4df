"""Each row becomes a record, and the rules make it an event."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from msgspec import ValidationError, convert

from nextpick.logs.bulk import Bulk
from nextpick.logs.choices import Ambiguous
from nextpick.logs.log import FileLog, Unreadable
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.mapping import Columns
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Usage


# A tuple is checked several times faster than a dict is built. Both kinds take the same tuple:
# `item` and `contact` share a place, and usage ignores what follows it.
class _UsageRow(Usage, array_like=True):
    pass


class _CallRow(Call, array_like=True):
    pass


class Rules:
    """For the rows of files. `now` stands for the arrival of each."""

    def __init__(self, normaliser: Normaliser, now: float, usage_domain: str | None) -> None:
        self.normaliser = normaliser
        self.now = now
        self._usage_domain = usage_domain
        self._bulk = Bulk(normaliser, now)

    def events(self, lines: Sequence[int], values: Columns, log: FileLog) -> list[Event]:
        """The other rows are added to the log as refusals."""
        calls = kinds(values, len(lines))
        if self._usage_domain is not None:
            values["domain"] = [
                self._usage_domain if domain is None and not call else domain
                for domain, call in zip(values.get("domain", repeat(None)), calls, strict=False)
            ]
        if (events := self._bulk.events(values, calls)) is not None:
            return events
        events = []
        for line, record in zip(lines, records(values, calls), strict=True):
            if isinstance(record, Ambiguous):
                raise Unreadable(record.detail, line)
            try:
                if isinstance(record, Refusal):
                    raise record
                events.append(self.normaliser.event(record, self.now))
            except Refusal as refusal:
                log.refuse(line, refusal)
        return events


def kinds(values: Columns, count: int) -> list[bool]:
    """Whether each row is a call. From here on, `values["contact"]` has the items too."""
    absent = (None,) * count
    items, contacts = values.get("item", absent), values.get("contact", absent)
    if "contact" not in values and ("item" in values or "direction" not in values):
        values["contact"] = items
        return [False] * count
    if "item" not in values:
        values["contact"] = contacts
        return [True] * count
    directions = values.get("direction", absent)
    calls = [
        bool(contact or direction) if item is None else contact is not None and bool(direction)
        for item, contact, direction in zip(items, contacts, directions, strict=True)
    ]
    values["contact"] = [contacts[row] if call else items[row] for row, call in enumerate(calls)]
    return calls


def records(values: Columns, calls: list[bool]) -> Iterator[Any]:
    """Each row's record, or a `Refusal` that names the field."""
    absent = (None,) * len(calls)
    rows = zip(*map(values.get, Call.__struct_fields__, repeat(absent)), strict=True)
    for call, row in zip(calls, rows, strict=True):
        try:
            yield convert(row, _CallRow if call else _UsageRow)
        except (ValidationError, UnicodeError):
            yield _by_name(row, Call if call else Usage)


def _by_name(row: tuple[Any, ...], kind: type[Usage] | type[Call]) -> Any:
    fields = {}
    for field, value in zip(kind.__struct_fields__, row, strict=False):
        for cell in value.values() if type(value) is dict else [value]:
            if isinstance(cell, Ambiguous):
                return Ambiguous(f"`{field}` {cell.detail}")
            if isinstance(cell, Refusal):
                return Refusal(cell.reason, cell.detail)
        if value is not None:
            fields[field] = value
    try:
        return convert(fields, kind)
    except (ValidationError, UnicodeError) as error:
        cause = str(error).replace("Object missing required field", "no value for")
        return Refusal("invalid_field", cause[:300])
