"""From a source's records to events, by the same mapping and rules as the rows of a file."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import orjson
from msgspec import Struct

from nextpick.logs import rows, signals
from nextpick.logs.cells import Cells
from nextpick.logs.choices import Doubts
from nextpick.logs.settings import Reading
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.mapping import Column, Mapping, dig, localise, paths
from nextpick.schemas.normaliser import Normaliser
from nextpick.streams.kafka.batches import refuse_oversize
from nextpick.streams.sources import formats
from nextpick.streams.sources.config import HEADERS, KEY, TIMESTAMP, Sources, Topic
from nextpick.streams.sources.formats import Decoder, Record

# The most work between two pauses.
_STEP_VALUES, _STEP_BYTES = 64, 128 * 1024


class Value(Struct, gc=False):
    """A record's value or, with an `index`, one element of it."""

    content: Any
    record: Record
    arrival: float
    key: Any = None
    index_in_array: int | None = None

    @property
    def raw(self) -> bytes | None:
        if self.index_in_array is None:
            whole: bytes | None = self.record.value
            return whole
        try:
            return orjson.dumps(self.content, str)
        except orjson.JSONEncodeError:  # It writes less deep than it reads.
            return None


class Step(NamedTuple):
    """What became of some records. Each event comes with its arrival."""

    events: list[tuple[float, Event]]
    refused: list[tuple[Value, Refusal]]
    left_out: int


def converters(sources: Sources, normaliser: Normaliser) -> dict[str, "Converter"]:
    registry = formats.registry_of(sources)
    return {
        name: Converter(topic, formats.decoder_of(topic, registry), normaliser)
        for name, topic in sources.topics.items()
    }


class Converter:
    """For one topic. The result depends on nothing but the record, so a second copy is a repeat."""

    def __init__(self, topic: Topic, format: Decoder, normaliser: Normaliser) -> None:
        self._mappings, self._format, self._normaliser = topic.mappings, format, normaliser
        self._cells = Cells(Reading(decimal="point"), "topic", Doubts())
        places = [
            place for m in topic.mappings for place in (*m.fields.values(), *m.where, *m.unless)
        ]
        read = {path for place in places for option in paths(place) for path in option}
        self._needs_key = any(path.partition(".")[0] == KEY for path in read)

    def steps(self, records: Iterable[Record]) -> Iterator[Step]:
        """Raises `SchemaNeeded` once all the records before that one are done."""
        values: list[Value] = []
        refused: list[tuple[Value, Refusal]] = []
        now, tombstones, size = time.time(), 0, 0
        for record in records:
            if len(values) + len(refused) + tombstones >= _STEP_VALUES or size >= _STEP_BYTES:
                yield from self._steps(values, refused, tombstones)
                values, refused, tombstones, size = [], [], 0, 0
            stamp = (record.timestamp or 0) / 1000
            arrival = stamp if limits.EARLIEST_TIME <= stamp < now else now
            if record.value is None:
                tombstones += 1
                continue
            size += len(record.value)
            try:
                values += self._values(record, arrival)
            except Refusal as refusal:
                refused.append((Value(None, record, arrival), refusal))
            except formats.SchemaNeeded as needed:
                needed.offset = record.offset
                yield from self._steps(values, refused, tombstones)
                raise
        yield from self._steps(values, refused, tombstones)

    def _values(self, record: Record, arrival: float) -> list[Value]:
        if len(record.value) > formats.RECORD_BYTES:
            raise Refusal("over_limit", f"a record can have at most {formats.RECORD_BYTES} bytes")
        if not record.value:
            refuse_oversize(dict(record.headers))
        content = self._format.value(record, arrival)
        key = self._format.key(record, arrival) if self._needs_key else None
        if type(content) is not list:
            return [Value(content, record, arrival, key)]
        if not 0 < len(content) <= limits.ARRAY_LENGTH:
            raise Refusal("over_limit", f"an array can have 1 to {limits.ARRAY_LENGTH} events")
        return [Value(each, record, arrival, key, index) for index, each in enumerate(content)]

    def _steps(
        self, values: list[Value], refused: list[tuple[Value, Refusal]], left_out: int
    ) -> Iterator[Step]:
        while len(values) >= 2 * _STEP_VALUES:  # A long array.
            yield self._step(values[:_STEP_VALUES], [], 0)
            del values[:_STEP_VALUES]
        yield self._step(values, refused, left_out)

    def _step(
        self, values: list[Value], refused: list[tuple[Value, Refusal]], left_out: int
    ) -> Step:
        events: list[tuple[float, Event]] = []
        unused = [True] * len(values)
        for mapping in self._mappings:
            kept = mapping.kept(partial(_lookup, values, [v.content for v in values]), len(values))
            unused = (
                [] if kept is None else [u and not k for u, k in zip(unused, kept, strict=False)]
            )
            if some := values if kept is None else list(compress(values, kept)):
                self._map(mapping, some, events, refused)
        return Step(events, refused, left_out + sum(unused))

    def _map(
        self,
        mapping: Mapping,
        values: list[Value],
        events: list[tuple[float, Event]],
        refused: list[tuple[Value, Refusal]],
    ) -> None:
        count, event = len(values), self._normaliser.event
        found = mapping.apply(partial(_lookup, values, [v.content for v in values]), count)
        fields = {name: self._cells.column(name, column) for name, column in found.items()}
        signals.gather(fields, count)
        localise(fields, count, mapping.utc)
        calls = rows.kinds(fields, count)
        for value, record in zip(values, rows.records(fields, calls), strict=True):
            try:
                if isinstance(record, Refusal):
                    raise record
                events.append((value.arrival, event(record, value.arrival)))
            except Refusal as refusal:
                refused.append((value, _with_path(refusal, mapping)))


def _lookup(values: list[Value], contents: list[Any], path: str) -> Column:
    start, _, rest = path.partition(".")
    if start == TIMESTAMP:
        return [value.record.timestamp for value in values]
    if start == HEADERS:
        return [formats.text(dict(value.record.headers).get(rest)) for value in values]
    if start == KEY:
        keys = [value.key for value in values]
        return dig(keys, rest) if rest else keys
    return dig(contents, path)


def _with_path(refusal: Refusal, mapping: Mapping) -> Refusal:
    """It names nextpick's field. Say where the source has that."""
    for field, place in mapping.fields.items():
        if f"`{field}`" in refusal.detail or f"`$.{field}`" in refusal.detail:
            return Refusal(refusal.reason, f"{refusal.detail} (read from `{place}`)")
    return Refusal(refusal.reason, refusal.detail)
