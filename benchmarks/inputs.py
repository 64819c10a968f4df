"""Loading a log in each format, and a worker on a source against one on direct input."""

import csv
import tempfile
from functools import partial
from pathlib import Path

import msgspec
import pyarrow.csv
import pyarrow.parquet

from benchmarks.results import alternate, compare, say, timed
from benchmarks.workloads import multiplied
from nextpick.logs.reader import read_logs
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

COPIES = 10


def files(events, rounds):
    events = multiplied(events, COPIES)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("csv", "jsonl", "parquet")}
        rows = [msgspec.to_builtins(e.record()) | {"timestamp": round(e.time)} for e in events]
        with paths["csv"].open("w", newline="") as file:
            writer = csv.DictWriter(file, sorted(set().union(*rows) - {"domain"}), None, "ignore")
            writer.writeheader()
            writer.writerows(rows)
        paths["jsonl"].write_bytes(msgspec.json.Encoder().encode_lines(rows))
        del rows
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(paths["csv"]), paths["parquet"])
        say(f"Loading {len(events):,} rows")
        load = {
            name: partial(read_logs, [path], Normaliser(Locale())) for name, path in paths.items()
        }
        assert load["parquet"]().events == load["csv"]().events
        costs = alternate(rounds, **{n: partial(timed, f, len(events)) for n, f in load.items()})
        compare(costs, "parquet", "csv")
