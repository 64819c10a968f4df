"""From files and tables to events."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import get_args

from nextpick.logs import inputs, repeats
from nextpick.logs.batches import Object
from nextpick.logs.contacts import Contacts
from nextpick.logs.inputs import Input, Part
from nextpick.logs.layouts import Layouts
from nextpick.logs.log import Chunk, FileLog, Log, Tally, Unreadable
from nextpick.logs.rows import Rules
from nextpick.logs.settings import Reading
from nextpick.logs.values import values
from nextpick.schemas import wire
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Action, Command

__all__ = ["Input", "read_logs", "stream_logs"]

_CHUNK = 4096
_command = wire.Decoder(Command)


def read_logs(logs: Sequence[Input], normaliser: Normaliser, reading: Reading | None = None) -> Log:
    """All the events, in time order.

    Raises `NextpickError` for a file that is unreadable, ambiguous, or has only faulty rows.
    """
    reading, log = reading or Reading(), Log()
    reader = _Reader(logs, normaliser, reading, log)
    for chunk in reader.chunks():
        log.events += chunk.events
        log.leave_out("commands", len(chunk.requests))
        log.leave_out("lines that describe a user", len(chunk.about))
    reader.check()
    if reading.merge_repeats is not None:
        log.events.sort(key=attrgetter("time"))
        log.events = list(repeats.merged(log.events, reading.merge_repeats, log))
    log.repeated = repeats.repeats(log.events)  # In file order, which is their order in memory.
    log.events.sort(key=attrgetter("time"))
    log.usable, log.repeats = log.usable - len(log.repeated), len(log.repeated)
    return log


def stream_logs(
    logs: Sequence[Input],
    normaliser: Normaliser,
    reading: Reading | None = None,
    tally: Tally | None = None,
) -> Iterator[Chunk]:
    """The same in bounded memory and in file order, with the commands. `tally` fills as it goes.

    Repeats are not counted. A chunk may be empty, and an error may follow some chunks. With
    `merge_repeats` the events come last, by user and time, as they are sorted on disk.
    """
    reading, tally = reading or Reading(), tally or Tally()
    reader = _Reader(logs, normaliser, reading, tally)
    if reading.merge_repeats is None:
        yield from reader.chunks()
        reader.check()
        return
    sorter = repeats.Sorter()
    for chunk in reader.chunks():
        sorter.add(chunk.events)
        yield chunk._replace(events=[])
    reader.check()
    users = (repeats.merged(user, reading.merge_repeats, tally) for user in sorter.users())
    kept = chain.from_iterable(users)
    while events := list(islice(kept, _CHUNK)):
        yield Chunk(events, [], [])


class _Reader:
    def __init__(
        self, logs: Sequence[Input], normaliser: Normaliser, reading: Reading, tally: Tally
    ) -> None:
        self._layouts = Layouts(reading)
        self._parts = inputs.parts(logs)
        self._rules = Rules(normaliser, time.time(), reading.usage_domain)
        self._reading, self._tally = reading, tally

    def chunks(self) -> Iterator[Chunk]:
        total, done = sum(part.size for part in self._parts) or 1, 0

        def on_read(size: int) -> None:
            self._tally.progress = max(self._tally.progress, min((done + size) / total, 1.0))

        for part in self._parts:
            yield from self._file(part, on_read)
            on_read(part.size)
            done += part.size

    def check(self) -> None:
        """What only all the files together can show."""
        unused, tally = self._layouts.unused, self._tally
        if self._parts and not tally.usable and not ("--where" in unused.values() and tally.rows):
            causes = [f"{why}: {count:,}" for why, count in tally.left_out.items()]
            cause = f"all were left out ({'; '.join(causes)})" if causes else "there are no rows"
            names = [part.name for part in self._parts[:5]] + ["..."] * (len(self._parts) > 5)
            raise NextpickError(f"no usable row in {', '.join(names)}: {cause}")
        if self._parts and unused:
            place = max(unused, key=unused.__getitem__)  # A wrong --where hides the others.
            raise NextpickError(f"no log has a column {place!r}: check {unused[place]}")

    def _file(self, part: Part, on_read: Callable[[int], None]) -> Iterator[Chunk]:
        tally, log, others = self._tally, FileLog(part.name, self._tally), Chunk([], [], [])
        rows_before, refused_before = tally.rows, tally.refused.total()
        sift = partial(self._sift, others, log)
        has_rows, contacts = False, Contacts(self._rules.normaliser.region, log)
        try:
            batches = inputs.read(part, self._reading, self._layouts, log, sift, on_read)
            for rows in values(batches, self._reading, self._layouts, log):
                events = self._rules.events(*rows, log)
                if "direction" in rows.fields:
                    contacts.watch(events)
                chunk = Chunk(events, others.requests.copy(), others.about.copy())
                others.requests.clear()
                others.about.clear()
                tally.usable += len(events) + len(chunk.requests) + len(chunk.about)
                has_rows = has_rows or any(chunk)
                yield chunk
        except Unreadable as error:
            place = log.file if error.line is None else f"{log.file}, {log.unit} {error.line}"
            raise NextpickError(f"{place}: {error.cause}") from None
        if not has_rows and (commonest := log.causes.commonest()):
            refused = tally.refused.total() - refused_before
            raise NextpickError(f"{commonest[0]} (no usable row: {refused:,} refused)")
        contacts.finish()
        if tally.rows == rows_before:
            tally.empty_files.append(log.file)

    def _sift(self, others: Chunk, log: FileLog, objects: list[Object]) -> list[Object]:
        """Set aside the lines of `nextpick export` that are no events."""
        if not any("command" in row or "about" in row for _, row in objects):
            return objects
        events, is_mapped = [], bool(self._layouts.mapping.fields)
        for line, row in objects:
            if "user" in row and row.get("command") in get_args(Action):
                try:
                    record = _command(json.dumps(row).encode())
                    others.requests.append(self._rules.normaliser.request(record, self._rules.now))
                except Refusal as refusal:
                    log.refuse(line, refusal)
            elif row.get("about") is not None and ("user" in row or not is_mapped):
                others.about.append(row)
            else:
                events.append((line, row))
        return events
