import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.logs.reader import read_logs
from nextpick.logs.settings import Reading
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

T = 1701990508
CSV = f"""User,timestamp,item,contact,direction,duration,latitude,longitude,\
tz_offset_minutes,cell,context.on
u,{T},mail,,,,51.501,-0.124,60,7,true
v,{T + 1},,c,outgoing,62.5,,,,,false
v,{T + 2},,,missed,0,1.5,,-300,8,
"""


def load(*logs, timezone=None, **flags):
    return read_logs(logs, Normaliser(Locale(timezone)), Reading(**flags))


def usage(**columns):
    count = len(next(iter(columns.values())))
    return pa.table(
        {"user": ["u"] * count, "timestamp": [T] * count, "item": ["a"] * count} | columns
    )


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


FRAMES = {
    "pandas": lambda: pd.read_csv(io.StringIO(CSV)).assign(junk=[1, "a", object()]),
    "pandas, Arrow types": lambda: pd.read_csv(io.StringIO(CSV), dtype_backend="pyarrow"),
    "pandas, categories": lambda: pd.read_csv(io.StringIO(CSV)).astype("category"),
    "pandas, an index": lambda: pd.read_csv(io.StringIO(CSV)).set_index("User"),
    "polars": lambda: pl.read_csv(CSV.encode()),
    "polars, narrow": lambda: pl.read_csv(CSV.encode()).cast(
        {pl.String: pl.Categorical, pl.Float64: pl.Float32}
    ),
    "arrow": lambda: pl.read_csv(CSV.encode()).to_arrow(),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_reads_like_its_csv(read, frame):
    assert load(FRAMES[frame]()).events == read(CSV).events and len(read(CSV).events) == 3


def test_parquet_reads_like_its_csv(read):
    assert read(parquet(FRAMES["arrow"]())).events == read(CSV).events


@given(
    st.lists(st.datetimes(datetime(2020, 1, 1), datetime(2024, 1, 1)), min_size=1, max_size=4)
    | st.just([datetime(2023, 3, 26, 1, 30)])  # Clocks skipped this,
    | st.just([datetime(2023, 10, 29, 1, 30)]),  # and passed this twice.
    st.sampled_from([None, "UTC", "Europe/London", "+05:30"]),
    st.sampled_from(["us", "ns"]),
    st.sampled_from([{}, {"tz_offset_minutes": 120}, {"latitude": 999}]),
)
def test_typed_times_read_like_their_text(moments, zone, unit, more):
    typed = pa.array(moments, pa.timestamp("us", zone))
    text = [moment.isoformat() for moment in typed.to_pylist()]
    text = [stamp.replace("+00:00", "Z") for stamp in text] if zone == "UTC" else text
    more = {name: [None] * len(text) + [value] for name, value in more.items()}
    tables = [
        usage(timestamp=pa.concat_arrays([column, column[:1]]), **more)
        for column in (typed.cast(pa.timestamp(unit, zone)), pa.array(text))
    ]
    first, second = (load(table, timezone="Europe/London").events for table in tables)
    assert first == second


def test_other_types():
    table = pa.table(
        {
            "user": pa.array([Decimal(7)], pa.decimal128(10, 0)),
            "day": [date(2024, 3, 18)],
            "clock": [time(8, 5)],
            "call": [{"peer": "c", "at": datetime(2024, 3, 18, 8, 5, tzinfo=UTC)}],
            "tags": pa.array([[("way", "out")]], pa.map_(pa.string(), pa.string())),
            "duration": [timedelta(seconds=1.5)],
            "wifi": [b"home"],
            "latitude": [float("nan")],
        }
    )
    for stamp in "day+clock", "call.at":
        column = (f"timestamp={stamp}", "contact=call.peer", "direction=tags.way")
        (e,) = load(table, timezone="UTC", column=column).events
        assert (e.user, e.time, e.item, e.direction) == ("7", 1710749100, "c", "outgoing")
        assert (e.duration, e.wifi, e.latitude) == (1.5, "home", None)


def test_a_faulty_row_is_refused_alone_with_its_number():
    log = load(usage(item=["a", None, "c", "d"], timestamp=[T, T, T, None]))
    assert [event.item for event in log.events] == ["a", "c"]
    assert str(log.examples["invalid_field"][0]) == "the table, row 2: no value for `item`"


def test_a_folder_with_columns_in_its_names(tmp_path):
    table = usage(user=["007", "a/b", "007"], item=["x", "y", "z"], timestamp=[T, T + 1, T + 2])
    pq.write_to_dataset(table, tmp_path, partition_cols=["user"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.crc").write_bytes(b"\xff")
    assert load(str(tmp_path)).events == load(table).events
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(NextpickError, match="deleted rows"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (usage(timestamp=[date(2024, 3, 18)]), "no time of day"),
        (usage(timestamp=[datetime(2024, 3, 18, 8)]), "--timezone"),
        (usage(timestamp=pa.array([1.7e9], pa.float32())), "lost digits"),
        (usage(Item=["b"]), "two columns are named `item`"),
        (usage(item=[b"\xff"]), "the column `item` cannot be read"),
        (pd.DataFrame({"user": [1, "a"], "timestamp": T, "item": "a"}), "column user"),
        (pd.DataFrame({"who": ["u"], "timestamp": T, "item": "a"}), "'who'.*--column user="),
        ({"user": ["u"]}, "not a dict"),
        ("nowhere.csv", "no such file"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_names_its_cause(log, message):
    with pytest.raises(NextpickError, match=message):
        load(log)


@given(st.integers(4, 700), st.binary(max_size=2))
def test_damaged_parquet_is_read_or_refused_but_never_crashes(read, at, junk):
    content = parquet(usage(item=["a", "b"]))
    try:
        assert read(content[:at] + junk + content[at + 1 :]).rows
    except NextpickError as error:
        assert "log" in str(error)
