"""The caller's own signals, from `context.NAME` columns and `context` objects.

Segment and others also write a `context`, which describes their library and the device. It is
not learned unless a flag names it.
"""

from collections.abc import Collection
from typing import Any

from nextpick.logs.layouts import is_native
from nextpick.logs.log import FileLog
from nextpick.schemas import limits
from nextpick.schemas.mapping import SIGNAL, Columns, Mapping

_FOREIGN = (
    "`context` looks like another program's, and is not learned: choose signals with "
    "--column context.NAME=PATH, or none with --column context="
)


def choose(places: dict[str, str], names: Collection[str], given: Mapping, log: FileLog) -> None:
    """Correct the places of the signals, where no flag gives them."""
    if "context" in given.fields:
        return
    columns = [name for name in names if name.startswith(SIGNAL) and name.isprintable()]
    is_foreign = not is_native(names) and ("context" in places or len(columns) > limits.SIGNALS)
    if is_foreign or any("." in name.removeprefix(SIGNAL) for name in columns):
        places.pop("context", None)
        if not any(field.startswith(SIGNAL) for field in given.fields):
            log.note(_FOREIGN)
    else:
        taken = {*given.fields, *given.fields.values(), *given.constants}
        places.update((name, name) for name in columns if name not in taken)


def drop_foreign(values: Columns, log: FileLog) -> None:
    """A `context` that no record could hold is not meant for nextpick."""
    if "context" in values:
        given = values["context"]
        values["context"] = own = [context if _is_own(context) else None for context in given]
        if own.count(None) > given.count(None):
            log.note(_FOREIGN)


def gather(values: Columns, count: int) -> None:
    """Make one column of them all."""
    for field in [field for field in values if field.startswith(SIGNAL)]:
        name, contexts = field.removeprefix(SIGNAL), values.get("context", [None] * count)
        values["context"] = [
            (context or {}) | {name: value}
            if value is not None and isinstance(context, dict | None)
            else context
            for context, value in zip(contexts, values.pop(field), strict=True)
        ]


def _is_own(context: Any) -> bool:
    return (
        type(context) is dict
        and len(context) <= limits.SIGNALS
        and not any(isinstance(value, dict | list) for value in context.values())
    )
