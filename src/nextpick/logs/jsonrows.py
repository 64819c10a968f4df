"""JSON Lines, where a bad line costs that line, and JSON documents, read an object at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nextpick.logs import text
from nextpick.logs.batches import Objects
from nextpick.logs.log import FileLog, Unreadable
from nextpick.logs.text import LONGEST_ROW, Block
from nextpick.schemas import limits, wire
from nextpick.schemas.errors import Refusal

_OPENING = re.compile(r"\s*+(?:\{|\[\s*+(?:[\[\]{]|\Z))")
_OBJECT_LINE = re.compile(r'^[ \t\[]*+\{\s*+"\w', re.MULTILINE)
_ARRAY_LINES = re.compile(r"\s*+\[.*\][ \t]*+\n\s*+\S")
_DOCUMENT = re.compile(r"\s*+(?:\[|\{[ \t]*+\n)")
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*+")

_decode = wire.Decoder[Any](dict)


def recognises(start: str) -> bool:
    return bool(_OPENING.match(start) or _OBJECT_LINE.search(start, 0, 1000))


def read(start: str, blocks: Iterator[Block], log: FileLog) -> Objects:
    if _DOCUMENT.match(start) and not _ARRAY_LINES.match(start):
        return _document(blocks)
    return _lines(text.lines(blocks), log)


def _lines(lines: Iterator[str], log: FileLog) -> Objects:
    """A line is what a Kafka value would be: one event or an array of them."""
    for number, line in enumerate(lines, 1):
        if not (value := line.strip().removesuffix(",").encode(errors="replace")):
            continue
        try:
            parts = wire.elements(value) or [value]
        except Refusal as refusal:
            log.refuse(number, refusal)
            continue
        for part in parts:
            try:
                yield number, _decode(part)
            except Refusal as refusal:
                log.refuse(number, refusal)


def _document(blocks: Iterator[Block]) -> Objects:
    """The objects of arrays of any length, with a window of text that holds the longest one."""
    decode = json.JSONDecoder().raw_decode
    window, at, line, depth = "", 0, 1, 0
    while True:
        while len(window) - at < 2 * LONGEST_ROW and (block := next(blocks, None)):
            window, at = window[at:] + block.text, 0
        gap = found[0] if (found := _BETWEEN_OBJECTS.match(window, at)) else ""
        if len(gap) > LONGEST_ROW:
            raise Unreadable(text.TOO_LONG, line)
        at, line = at + len(gap), line + gap.count("\n")
        depth += gap.count("[") - gap.count("]")
        if depth > limits.NESTING:
            raise Unreadable(f"JSON can nest at most {limits.NESTING} deep", line)
        if at == len(window):
            if depth:
                raise Unreadable("the JSON brackets do not match: is the file cut short?", line)
            return
        try:
            row, end = decode(window, at)
        except json.JSONDecodeError as error:
            reached = len(window) if error.msg.startswith("Unterminated") else error.pos
            if reached - at > LONGEST_ROW:
                raise Unreadable(text.TOO_LONG, line) from None
            line += window.count("\n", at, error.pos)
            raise Unreadable(f"the JSON is malformed or cut short: {error.msg}", line) from None
        except (RecursionError, ValueError):
            raise Unreadable("a JSON value nests too deep or has too many digits", line) from None
        if not isinstance(row, dict):
            raise Unreadable("each event must be a JSON object", line)
        yield line, row
        at, line = end, line + window.count("\n", at, end)
