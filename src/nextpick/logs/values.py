"""From a file's batches to the values of each field, without the rows that are left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from nextpick.logs import signals
from nextpick.logs.batches import Batch
from nextpick.logs.cells import Cells
from nextpick.logs.choices import Doubts
from nextpick.logs.exports import DETAILS, Export, Known
from nextpick.logs.layouts import Layouts
from nextpick.logs.log import FileLog, Unreadable
from nextpick.logs.settings import Reading
from nextpick.logs.spool import Spool
from nextpick.schemas.mapping import Columns, localise


class Rows(NamedTuple):
    lines: Sequence[int]
    fields: Columns


def values(
    batches: Iterator[Batch], reading: Reading, layouts: Layouts, log: FileLog
) -> Iterator[Rows]:
    """A later row may be the one that shows how to read an earlier one, which then waits for it.

    It yields at least once for each batch, with no rows if none are ready.
    """
    file, doubts, waiting = None, Doubts(), Spool[Rows]()
    for batch in _selected(batches, layouts, log):
        if not batch.lines:
            yield Rows((), {})
            continue
        file = file or _File(batch, Known(reading, doubts), layouts, log)
        cells = file.cells(batch)
        read = file.read(cells)
        if not doubts.open:
            yield file.finish(*read)
            continue
        waiting.add(cells)
        if doubts.settle():
            yield from (file.finish(*file.read(cells)) for cells in waiting.drain())
        else:
            yield Rows((), {})
    doubts.at_end = True
    if file is not None:
        yield from (file.finish(*file.read(cells)) for cells in waiting.drain())


def _selected(batches: Iterator[Batch], layouts: Layouts, log: FileLog) -> Iterator[Batch]:
    for batch in batches:
        for path, flag in list(layouts.unused.items()):
            if flag == "--where" and batch.lookup(path) is not None:
                del layouts.unused[path]
        if (kept := layouts.mapping.kept(batch.lookup, len(batch.lines))) is not None:
            log.left_out["rows that --where does not keep"] += kept.count(False)
            batch = batch.keep(kept)
        yield batch


class _File:
    """The first batch tells what kind of log a file is."""

    def __init__(self, first: Batch, known: Known, layouts: Layouts, log: FileLog) -> None:
        export = layouts.fits(first.names)
        if export is None:
            raise Unreadable(layouts.complaint(first.names), first.lines[0])
        if "item" not in layouts.mapping.fields:
            export.check(first.names)
        has_user = "user" in (*layouts.places(export, first.names), *layouts.mapping.constants)
        self._owner = None if has_user else layouts.owner(export, log.file)
        self._export: Export = export
        self._known, self._layouts, self._log = known, layouts, log
        self._cells = Cells(known.reading, first.form, known.doubts)

    def cells(self, batch: Batch) -> Rows:
        layouts, count = self._layouts, len(batch.lines)
        places = layouts.places(self._export, batch.names)
        signals.choose(places, batch.names, layouts.mapping, self._log)
        fields: Columns = dict.fromkeys((*self._export.names, *DETAILS), ("",) * count)
        fields |= replace(layouts.mapping, fields=places).apply(batch.lookup, count)
        for field, place in places.items():
            if place in layouts.unused and any(cell is not None for cell in fields[field]):
                del layouts.unused[place]
        if self._owner is not None and "user" not in places:
            fields["user"] = [self._owner] * count
        return Rows(batch.lines, fields)

    def read(self, cells: Rows) -> tuple[Rows, Counter[str]]:
        """It counts nothing, since the same cells may be read again."""
        lines, fields = cells.lines, dict(cells.fields)
        left_out = Counter(filter(None, omissions := self._export.adapt(fields, self._known)))
        if left_out:
            kept = [why is None for why in omissions]
            lines = list(compress(lines, kept))
            fields = {field: list(compress(column, kept)) for field, column in fields.items()}
        read = {
            f: self._cells.column(f, column) for f, column in fields.items() if f not in DETAILS
        }
        return Rows(lines, read), left_out

    def finish(self, rows: Rows, left_out: Counter[str]) -> Rows:
        self._log.left_out.update(left_out)
        if "context" not in self._layouts.mapping.fields:
            signals.drop_foreign(rows.fields, self._log)
        signals.gather(rows.fields, len(rows.lines))
        localise(rows.fields, len(rows.lines))
        return rows
