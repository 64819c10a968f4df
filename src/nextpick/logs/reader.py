"""From files to events."""

import time
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, compress
from operator import attrgetter
from pathlib import Path

from nextpick.logs import batches, jsonrows, rows, tables, text, xmlrows
from nextpick.logs.batches import Batch, Columns
from nextpick.logs.cells import Cells
from nextpick.logs.exports import DETAILS
from nextpick.logs.layouts import FIELDS, Layouts
from nextpick.logs.log import FileLog, Log, Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event
from nextpick.schemas.normaliser import Normaliser


def read_logs(paths: Sequence[Path], normaliser: Normaliser, reading: Reading | None = None) -> Log:
    """Raises `NextpickError` for a file that is unreadable, ambiguous, or has only faulty rows."""
    reading = reading or Reading()
    layouts = Layouts(reading)
    log = Log()
    for path in paths:
        log.extend(_read_file(path, normaliser, reading, layouts))
    if paths and not log.events:
        causes = [f"{why}: {count:,}" for why, count in log.left_out.items()]
        cause = f"all were left out ({'; '.join(causes)})" if causes else "there are no rows"
        raise NextpickError(f"no usable row in {', '.join(map(str, paths))}: {cause}")
    if paths and layouts.unused:
        raise NextpickError(f"no log has a column {min(layouts.unused)!r}: check --column")
    log.events.sort(key=attrgetter("time"))
    if reading.merge_repeats is not None:
        _merge_repeats(log, reading.merge_repeats)
    return log


def _read_file(path: Path, normaliser: Normaliser, reading: Reading, layouts: Layouts) -> Log:
    log = FileLog(file=str(path))
    try:
        with closing(text.blocks(path, reading.encoding)) as blocks:
            # The last row may be the one that shows how to read the first, so all are seen first.
            waiting = deque(_values(_batches(blocks, layouts, log), path, reading, layouts, log))
        now = time.time()
        while waiting:
            rows.add_events(*waiting.popleft(), normaliser, now, reading.usage_domain, log)
    except Unreadable as error:
        place = log.file if error.line is None else f"{log.file}, line {error.line}"
        raise NextpickError(f"{place}: {error.cause}") from None
    if log.refused and not log.events:
        commonest = log.refused.most_common(1)[0][0]
        raise NextpickError(
            f"{log.examples[commonest][0]} (no usable row: {log.refused.total():,} refused)"
        )
    if not log.rows:
        log.empty_files.append(log.file)
    return log


def _batches(blocks: Iterator[text.Block], layouts: Layouts, log: FileLog) -> Iterator[Batch]:
    """The format is told from the text, since exports and pipes have all sorts of names."""
    first = next(blocks, None)
    if first is None or (not first.text.strip() and next(blocks, None) is None):
        return iter(())
    if not first.text.strip():
        raise Unreadable("the file starts with pages of blank space: remove it", 1)
    blocks = chain([first], blocks)
    if xmlrows.recognises(first.text):
        return batches.of_objects(xmlrows.read(blocks), layouts.known)
    if jsonrows.recognises(first.text):
        return batches.of_objects(jsonrows.read(first.text, blocks, log), layouts.known)
    return tables.read(text.lines(blocks), layouts, log)


def _values(
    source: Iterator[Batch], path: Path, reading: Reading, layouts: Layouts, log: FileLog
) -> Iterator[tuple[Sequence[int], Columns]]:
    """The lines of the rows that are kept, and their values for each field that has a column."""
    first = next(source, None)
    if first is None:
        return
    export = layouts.fits(first.names)
    if export is None:
        raise Unreadable(layouts.complaint(first.names), first.lines[0])
    owner = None if "user" in layouts.sources(export, first.names) else layouts.owner(export, path)
    cells = Cells(reading, first.separator)
    for batch in chain([first], source):
        sources = layouts.sources(export, batch.names)
        layouts.unused.difference_update(sources.values())
        lines = batch.lines
        fields: Columns = dict.fromkeys((*export.names, *DETAILS), ("",) * len(lines))
        fields.update((field, batch.columns[name]) for field, name in sources.items())
        if owner is not None and "user" not in sources:
            fields["user"] = [owner] * len(lines)
        if any(omissions := export.adapt(fields, reading)):
            log.left_out.update(filter(None, omissions))
            kept = [why is None for why in omissions]
            lines = list(compress(lines, kept))
            fields = {field: list(compress(column, kept)) for field, column in fields.items()}
        # The garbage collector stops visiting a tuple of plain values, but never a list.
        values: Columns = {f: tuple(cells.column(f, fields[f])) for f in FIELDS if f in fields}
        yield array("q", lines), values


def _merge_repeats(log: Log, seconds: float) -> None:
    """Keep the first of each run of one item, where each follows the last within `seconds`."""
    previous: dict[tuple[str, str], Event] = {}
    kept = []
    for event in log.events:
        if event.direction is None:
            last = previous.get(key := (event.user, event.domain))
            previous[key] = event
            if last and last.item == event.item and event.time - last.time <= seconds:
                log.left_out["merged repeats"] += 1
                continue
        kept.append(event)
    log.events = kept
