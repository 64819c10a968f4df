"""Log files."""

import csv
import gzip
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from schemas.events import Event
from schemas.records import Call, Usage
from schemas.rules import Rules


@dataclass
class Log:
    """`events` are in time order, and in file order on equal times."""

    events: list[Event]


def read_logs(paths: Sequence[Path], rules: Rules) -> Log:
    events, now = [], time.time()
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            for row in csv.DictReader(file):
                fields = {name: cell for name, cell in row.items() if cell}
                record = msgspec.convert(fields, Call if "contact" in row else Usage, strict=False)
                events.append(rules.event(record, now))
    return Log(sorted(events, key=lambda event: event.time))
