"""The caller's own signals, from `context.NAME` columns and `context` objects.

Segment and others also write a `context`, which describes their library and the device. It is
not learned unless a flag names it.
"""

from collections.abc import Collection
from typing import Any

from nextpick.logs.layouts import is_native
from nextpick.logs.log import FileLog
from nextpick.schemas import limits
from nextpick.schemas.mapping import SIGNAL, Column, Columns, Mapping

_FOREIGN = (
    "`context` looks like another program's, and is not learned: choose signals with "
    "--column context.NAME=PATH, or none with --column context="
)
_PLAIN = {str, int, float, bool, type(None)}


def choose(places: dict[str, str], names: Collection[str], given: Mapping, log: FileLog) -> None:
    """Correct the places of the signals, where no flag gives them."""
    if "context" in given.fields:
        return
    columns = [name for name in names if name.startswith(SIGNAL)]
    is_foreign = not is_native(names) and ("context" in places or len(columns) > limits.SIGNALS)
    if is_foreign or any("." in name.removeprefix(SIGNAL) for name in columns):
        places.pop("context", None)
        if not any(field.startswith(SIGNAL) for field in given.fields):
            log.note(_FOREIGN)
    else:
        taken = {*given.fields, *given.fields.values(), *given.constants}
        places.update((name, name) for name in columns if name not in taken)


def gather(values: Columns, count: int, log: FileLog) -> None:
    """Make one column of them all."""
    named = {f.removeprefix(SIGNAL): values.pop(f) for f in list(values) if f.startswith(SIGNAL)}
    if not named and "context" not in values:
        return
    contexts = [_own(context, log) for context in values.get("context", [None] * count)]
    for name, column in named.items():
        _add(contexts, name, column)
    values["context"] = [context or None for context in contexts]


def _own(context: Any, log: FileLog) -> dict[str, Any]:
    if type(context) is dict:
        known = {name: value for name, value in context.items() if value is not None}
        if len(known) <= limits.SIGNALS and _PLAIN.issuperset(map(type, known.values())):
            return known
    if context is not None:
        log.note(_FOREIGN)
    return {}


def _add(contexts: list[dict[str, Any]], name: str, column: Column) -> None:
    for context, value in zip(contexts, column, strict=True):
        if value is not None:
            context[name] = value
