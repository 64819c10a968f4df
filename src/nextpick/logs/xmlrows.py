"""The XML call log of SMS Backup & Restore, read in a stream."""

import re
from collections.abc import Iterator
from xml.parsers import expat

from nextpick.logs.batches import Objects
from nextpick.logs.log import Unreadable
from nextpick.logs.text import LONGEST_ROW, TOO_LONG, Block

# Android writes an emoji in a contact's name as two references to surrogates, which XML forbids.
_SURROGATE = re.compile(r"&#5[5-7]\d{3};")


def recognises(start: str) -> bool:
    return start.lstrip().startswith("<")


def read(blocks: Iterator[Block]) -> Objects:
    parser = expat.ParserCreate()
    calls: list[tuple[int, dict[str, str]]] = []
    depth = since_element = 0

    def opened(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, since_element
        depth, since_element, line = depth + 1, 0, parser.CurrentLineNumber
        if (depth, name) == (2, "call"):
            calls.append((line, attributes))
        elif (depth, name) != (1, "calls"):
            cause = f"<{name[:30]}> is no part of a call log, which is <calls><call .../></calls>"
            raise Unreadable(cause, line)

    def closed(name: str) -> None:
        nonlocal depth
        depth -= 1

    def declared(*_: object) -> None:
        # Without a DOCTYPE there are no entities, to expand or to fetch.
        raise Unreadable("a call log has no DOCTYPE: remove it", parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.StartDoctypeDeclHandler = declared
    try:
        for block in blocks:
            since_element += len(block.text)
            parser.Parse(_SURROGATE.sub("\ufffd", block.text))
            if since_element > LONGEST_ROW:
                raise Unreadable(TOO_LONG, parser.CurrentLineNumber)
            yield from calls
            calls.clear()
        parser.Parse("", True)
    except expat.ExpatError as error:
        cause = f"the XML is malformed or cut short: {expat.ErrorString(error.code)}"
        raise Unreadable(cause, error.lineno) from None
    yield from calls
