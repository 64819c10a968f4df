"""JSON Lines, where a bad line costs that line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from nextpick.logs import documents, text
from nextpick.logs.batches import Objects
from nextpick.logs.log import FileLog
from nextpick.logs.text import Block
from nextpick.schemas import limits, wire
from nextpick.schemas.errors import Refusal

_OPENING = re.compile(r"\s*+(?:\{|\[\s*+(?:[\[\]{]|\Z))")
_OBJECT_LINE = re.compile(r'^[ \t\[]*+\{\s*+"\w', re.MULTILINE)
_ARRAY_LINES = re.compile(r"\s*+\[.*\][ \t]*+\n\s*+\S")
_DOCUMENT = re.compile(r"\s*+(?:\[|\{[ \t]*+\n)")
_BUCKETS = re.compile(r'\s*+\{\s*+"buckets"\s*+:\s*+\{')

_decode = wire.Decoder[Any](dict)
_decode_plain = msgspec.json.Decoder(dict).decode


def recognises(start: str) -> bool:
    return bool(_OPENING.match(start) or _OBJECT_LINE.search(start, 0, 1000))


def read(start: str, blocks: Iterator[Block], log: FileLog) -> Objects:
    if _BUCKETS.match(start):
        return documents.activitywatch(blocks)
    if _DOCUMENT.match(start) and not _ARRAY_LINES.match(start):
        return documents.objects(blocks)
    return _lines(blocks, log)


def _lines(blocks: Iterator[Block], log: FileLog) -> Objects:
    for block in blocks:
        lines = text.lines_of(block)
        if (rows := _plain(lines)) is not None:
            yield from enumerate(rows, block.line)
        else:
            for number, line in enumerate(lines, block.line):
                yield from _line(number, line, log)


def _plain(lines: list[str]) -> list[dict[str, Any]] | None:
    """All at once, if each line is an object that is far from every limit."""
    brackets = [line.count("{") + line.count("[") for line in lines]
    if lines and max(brackets) <= limits.NESTING and max(map(len, lines)) < limits.RECORD_BYTES / 4:
        with suppress(ValueError):
            return list(map(_decode_plain, lines))
    return None


def _line(number: int, line: str, log: FileLog) -> Objects:
    """A line is what a Kafka value would be: one event or an array of them."""
    if not (value := line.strip().removesuffix(",").encode(errors="replace")):
        return
    try:
        parts = wire.elements(value) or [value]
    except Refusal as refusal:
        log.refuse(number, refusal)
        return
    for part in parts:
        try:
            yield number, _decode(part)
        except Refusal as refusal:
            log.refuse(number, refusal)
