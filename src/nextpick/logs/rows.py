"""Each row becomes a record, and the rules make it an event."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from msgspec import ValidationError, convert

from nextpick.logs.bulk import Bulk
from nextpick.logs.choices import Ambiguous
from nextpick.logs.log import FileLog, Unreadable
from nextpick.logs.values import Rows
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.mapping import Column, Columns
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Usage


# A tuple is checked several times faster than a dict is built. Both kinds take the same tuple:
# `item` and `contact` share a place, and usage ignores what follows it.
class _UsageRow(Usage, array_like=True):
    pass


class _CallRow(Call, array_like=True):
    pass


class Rules:
    """`now` stands for the arrival of every row."""

    def __init__(self, normaliser: Normaliser, now: float, usage_domain: str | None) -> None:
        self.normaliser = normaliser
        self.now = now
        self._usage_domain = usage_domain
        self._bulk = Bulk(normaliser, now)

    def events(self, rows: Rows, log: FileLog) -> list[Event]:
        """The other rows are added to the log as refusals."""
        values, absent = rows.fields, (None,) * len(rows.lines)
        calls, values["contact"] = _kinds(values, absent)
        if self._usage_domain is not None:
            values["domain"] = [
                self._usage_domain if domain is None and not call else domain
                for domain, call in zip(values.get("domain", absent), calls, strict=True)
            ]
        if (events := self._bulk.events(values, calls)) is not None:
            return events
        events = []
        records = zip(*map(values.get, Call.__struct_fields__, repeat(absent)), strict=True)
        for line, call, row in zip(rows.lines, calls, records, strict=True):
            try:
                try:
                    record: Any = convert(row, _CallRow if call else _UsageRow)
                except ValidationError:
                    record = _by_name(row, Call if call else Usage, line)
                events.append(self.normaliser.event(record, self.now))
            except Refusal as refusal:
                log.refuse(line, refusal)
        return events


def _kinds(values: Columns, absent: Sequence[None]) -> tuple[list[bool], Column]:
    """Whether each row is a call, and its item or contact."""
    items, contacts = values.get("item", absent), values.get("contact", absent)
    if "contact" not in values and ("item" in values or "direction" not in values):
        return [False] * len(absent), items
    if "item" not in values:
        return [True] * len(absent), contacts
    directions = values.get("direction", absent)
    calls = [
        bool(contact or direction) if item is None else contact is not None and bool(direction)
        for item, contact, direction in zip(items, contacts, directions, strict=True)
    ]
    return calls, [c if call else i for call, c, i in zip(calls, contacts, items, strict=True)]


def _by_name(row: tuple[Any, ...], kind: type[Usage] | type[Call], line: int) -> Any:
    """Raises a refusal that names the field."""
    fields = {}
    for field, value in zip(kind.__struct_fields__, row, strict=False):
        for cell in value.values() if type(value) is dict else [value]:
            if isinstance(cell, Ambiguous):
                raise Unreadable(f"`{field}` {cell.detail}", line)
            if isinstance(cell, Refusal):
                raise Refusal(cell.reason, cell.detail)
        if value is not None:
            fields[field] = value
    try:
        return convert(fields, kind)
    except ValidationError as error:
        cause = str(error).replace("Object missing required field", "no value for")
        raise Refusal("invalid_field", cause) from None
