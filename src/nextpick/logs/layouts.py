"""Which column holds which field, and whose a file is if none holds the user."""

import os
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from nextpick.logs.batches import column_name, root
from nextpick.logs.exports import DETAILS, EXPORTS, NATIVE, Export
from nextpick.logs.flags import mapping_of
from nextpick.logs.log import Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.mapping import FIELDS, SIGNAL, paths

_SUFFIXES = {".gz", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".parquet"}


class Layouts:
    """A field is read from its --column, else under its own name, else under an export's."""

    def __init__(self, reading: Reading) -> None:
        self.mapping = mapping = mapping_of(reading)
        self._owner = reading.owner
        self._named_after: dict[str, str] = {}
        self._chosen = {column_name(place) for place in mapping.fields.values()}
        # The places given with --column and --where that no file has had so far.
        self.unused = dict.fromkeys(filter(None, mapping.fields.values()), "--column")
        self.unused |= dict.fromkeys([*mapping.where, *mapping.unless], "--where")
        self._paths = {*FIELDS, *DETAILS, *self.unused}
        self._paths.update(*(option for place in self.unused for option in paths(place)))
        self._paths.update(*(export.names.values() for export in EXPORTS))

    def wanted(self, names: Collection[str]) -> set[str]:
        """Those of these columns that may be read."""
        roots = (root(path, names) for path in self._paths)
        return {found[0] for found in roots if found} | {n for n in names if n.startswith(SIGNAL)}

    def fits(self, names: Collection[str]) -> Export | None:
        """The kind of log that has these columns, if any."""
        return next((kind for kind in _marked(names) if not self._missing(kind, names)), None)

    def places(self, export: Export, names: Collection[str]) -> dict[str, str]:
        """Where each field is, if these columns have it."""
        free = set(names) - self._chosen
        if export is not NATIVE:
            free.discard("id")  # A row number, which a reinstalled app uses again.
        chosen, found = self.mapping.fields, {}
        for field in (*FIELDS, *DETAILS, *chosen):
            if field in self.mapping.constants or chosen.get(field) == "":
                continue
            if field in chosen and _has(names, chosen[field]):
                found[field] = chosen[field]
            elif field in free:
                found[field] = field
            elif field in export.names and root(export.names[field], names):
                found[field] = export.names[field]
        return found

    def owner(self, export: Export, file: str) -> str | None:
        """The user of a file's rows, where they name none."""
        if self._owner or not export.one_user:
            return self._owner
        stem = Path(file)
        while stem.suffix.lower() in _SUFFIXES:
            stem = stem.with_suffix("")
        name = os.fsencode(stem.name).decode(errors="replace")
        if (other := self._named_after.setdefault(name, file)) != file:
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
        elif missing[0] == "direction":
            remedy += ", or give all rows one with --set direction=outgoing"
        elif missing[0] == "timestamp" and "date" in names and "time" in names:
            remedy = "join two with --column timestamp=date+time"
        if any(name[:1].isdecimal() for name in names) and "1" not in names:
            remedy += "; if this line is no header, pass --no-header and number the columns"
        wanted = ", ".join(f"`{field}`" for field in missing)
        return f"no column for {wanted} (found: {listed}): {remedy}"

    def _missing(self, export: Export, names: Collection[str]) -> list[str]:
        found = {*self.places(export, names), *self.mapping.constants}
        needed = [] if export.one_user or self._owner else ["user"]
        needed.append("timestamp")
        is_calls = "item" not in found and ("contact" in found or "direction" in found)
        needed += ["contact", "direction"] if is_calls else ["item"]
        return [field for field in needed if field not in found]


def is_native(names: Collection[str]) -> bool:
    return "user" in names and "timestamp" in names and ("item" in names or "contact" in names)


def _marked(names: Collection[str]) -> list[Export]:
    if is_native(names):
        return [NATIVE]
    return [export for export in EXPORTS if export.marks.issubset(names)]


def _has(names: Collection[str], place: str) -> bool:
    options = ([place], *paths(place))
    return any(all(root(path, names) for path in option) for option in options)
