"""Each row becomes a record, and the rules make it an event."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from msgspec import ValidationError, convert

from nextpick.logs.batches import Columns
from nextpick.logs.choices import Later
from nextpick.logs.log import FileLog, Unreadable
from nextpick.schemas.errors import Refusal
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Usage


# A tuple is checked several times faster than a dict is built. Both kinds take the same tuple:
# `item` and `contact` share a place, and usage ignores what follows it.
class _UsageRow(Usage, array_like=True):
    pass


class _CallRow(Call, array_like=True):
    pass


_Kind = type[Usage] | type[Call]
_RECORDS: dict[_Kind, _Kind] = {_UsageRow: Usage, _CallRow: Call}


def add_events(
    lines: Sequence[int],
    values: Columns,
    normaliser: Normaliser,
    now: float,
    usage_domain: str | None,
    log: FileLog,
) -> None:
    """Add each row to the log, as an event or as a refusal."""
    absent = (None,) * len(lines)
    kinds, names = _kinds(values, absent)
    if usage_domain is not None:
        values["domain"] = [
            usage_domain if domain is None and kind is _UsageRow else domain
            for domain, kind in zip(values.get("domain", absent), kinds, strict=True)
        ]
    values["contact"] = names
    rows = zip(*map(values.get, Call.__struct_fields__, repeat(absent)), strict=True)
    add, event = log.events.append, normaliser.event
    for line, kind, row in zip(lines, kinds, rows, strict=True):
        try:
            try:
                record = convert(row, kind)
            except ValidationError:
                record = _settled(row, _RECORDS[kind], line)
            add(event(record, now))
        except Refusal as refusal:
            log.refuse(line, refusal)


def _kinds(values: Columns, absent: Sequence[None]) -> tuple[Sequence[_Kind], Sequence[Any]]:
    """Each row's kind, and its item or contact."""
    items, contacts = values.get("item", absent), values.get("contact", absent)
    if "contact" not in values and ("item" in values or "direction" not in values):
        return [_UsageRow] * len(absent), items
    if "item" not in values:
        return [_CallRow] * len(absent), contacts
    directions = values.get("direction", absent)
    calls = [
        bool(contact or direction) if item is None else contact is not None and bool(direction)
        for item, contact, direction in zip(items, contacts, directions, strict=True)
    ]
    names = [contacts[row] if call else items[row] for row, call in enumerate(calls)]
    return [_CallRow if call else _UsageRow for call in calls], names


def _settled(row: tuple[Any, ...], kind: _Kind, line: int) -> Usage | Call:
    """The record of a row that waited for the rest of its file, or a refusal naming the field."""
    fields = {}
    for field, value in zip(kind.__struct_fields__, row, strict=False):
        if isinstance(value, Later):
            try:
                value = value.settle()
            except Unreadable as error:
                raise Unreadable(f"`{field}` {error.cause}", line) from None
        if isinstance(value, Refusal):
            raise Refusal(value.reason, value.detail)
        if value is not None:
            fields[field] = value
    try:
        return convert(fields, kind)
    except ValidationError as error:
        cause = str(error).replace("Object missing required field", "no value for")
        raise Refusal("invalid_field", cause) from None
