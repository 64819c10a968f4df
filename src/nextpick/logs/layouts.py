"""Which column holds which field, and whose a file is if none holds the user."""

import os
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from nextpick.logs.batches import column_name
from nextpick.logs.exports import DETAILS, EXPORTS, NATIVE, Export
from nextpick.logs.log import Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import Call, Usage

FIELDS = tuple(dict.fromkeys(Usage.__struct_fields__ + Call.__struct_fields__))

_SUFFIXES = {".gz", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml"}


class Layouts:
    """A field is read from its --column, else under its own name, else under an export's."""

    def __init__(self, reading: Reading) -> None:
        self._owner = reading.owner
        self._named_after: dict[str, Path] = {}
        self._chosen = dict(map(_pair, reading.column))
        # The names given with --column that no file has had so far.
        self.unused = set(self._chosen.values()) - {""}
        self.known = {*FIELDS, *DETAILS, *self.unused}
        self.known.update(*(export.names.values() for export in EXPORTS))

    def fits(self, names: Collection[str]) -> Export | None:
        """The kind of log that has these columns, if any."""
        return next((kind for kind in _marked(names) if not self._missing(kind, names)), None)

    def sources(self, export: Export, names: Collection[str]) -> dict[str, str]:
        """The column of each field that has one."""
        free = set(names).difference(self._chosen.values())
        if export is not NATIVE:
            free.discard("id")  # A row number, which a reinstalled app uses again.
        found = {}
        for field in FIELDS + DETAILS:
            chosen = self._chosen.get(field)
            if chosen and chosen in names:
                found[field] = chosen
            elif chosen != "" and (name := field if field in free else export.names.get(field)):
                found[field] = name
        return {field: name for field, name in found.items() if name in names}

    def owner(self, export: Export, path: Path) -> str | None:
        """The user of a file's rows, where they name none."""
        if self._owner or not export.one_user:
            return self._owner
        stem = path
        while stem.suffix.lower() in _SUFFIXES:
            stem = stem.with_suffix("")
        name = os.fsencode(stem.name).decode(errors="replace")
        if (other := self._named_after.setdefault(name, path)) != path:
            raise Unreadable(
                f"it would be the same user as {other}: rename one, or pass --owner if they are"
            )
        return name

    def complaint(self, names: Collection[str]) -> str:
        """Why these are not the columns of a log."""
        missing = min((self._missing(kind, names) for kind in _marked(names)), key=len)
        listed = ", ".join(repr(name[:30]) for name in islice(names, 12)) or "none"
        remedy = f"name it with --column {missing[0]}=NAME"
        if missing[0] == "user":
            remedy += ", or name the one user with --owner"
        wanted = ", ".join(f"`{field}`" for field in missing)
        return f"no column for {wanted} (found: {listed}): {remedy}"

    def _missing(self, export: Export, names: Collection[str]) -> list[str]:
        found = self.sources(export, names)
        needed = [] if export.one_user or self._owner else ["user"]
        needed.append("timestamp")
        is_calls = "item" not in found and ("contact" in found or "direction" in found)
        needed += ["contact", "direction"] if is_calls else ["item"]
        return [field for field in needed if field not in found]


def _marked(names: Collection[str]) -> list[Export]:
    if {"user", "timestamp"}.issubset(names) and ("item" in names or "contact" in names):
        return [NATIVE]
    return [export for export in EXPORTS if export.marks.issubset(names)]


def _pair(given: str) -> tuple[str, str]:
    field, equals, name = given.partition("=")
    if not equals or column_name(field) not in FIELDS + DETAILS:
        raise NextpickError(
            f"--column {given!r} is not FIELD=NAME, as in user=device_id; the fields are "
            + ", ".join(FIELDS)
        )
    return column_name(field), column_name(name)
