"""Invented files in the shapes of real public ones, through the command line."""

import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from nextpick.cli import cli
from nextpick.terminal.logfiles import LogFiles

CASES = Path(__file__).parent / "cases"
IN, OUT, MISSED = "incoming", "outgoing", "missed"
DATES = "date-and-time-columns.csv --owner me --timezone UTC --column item=App"
CODES = (
    "direction-codes.csv --column user=phone --column timestamp=when --column contact=peer "
    "--column direction=kind"
)
ONE, TWO = "+12025550101", "+12025550102"


@pytest.fixture
def dry_run(monkeypatch):
    """What it prints or raises, and the events."""
    monkeypatch.chdir(CASES)
    logs, read = [], LogFiles.read
    monkeypatch.setattr(LogFiles, "read", lambda *a, **k: logs.append(read(*a, **k)) or logs[-1])

    def dry_run(arguments):
        result = CliRunner().invoke(cli, ["publish", "--dry-run", *shlex.split(arguments)])
        return (str(result.exception), []) if result.exception else (result.output, logs[-1].events)

    return dry_run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (f"{DATES} --column timestamp=Date+Time", ["Mail", "Chat", "Mail", "Maps", "Mail"] * 2),
        ("batch-id-column.csv", [(f"c{n}", OUT) for n in "01201201"]),
        ("activitywatch.json --owner me", ["edit.exe", "web.exe", "edit.exe"]),
        ("wifi-call-types.xml", [(ONE, OUT), (TWO, OUT), (TWO, IN), (TWO, OUT)]),
        ("direction-in-out.csv --timezone UTC", [("p1", OUT), ("p2", IN), ("p1", OUT)]),
        (
            f"{CODES} --map direction=1:incoming,2:outgoing,3:missed",
            [("h1", OUT), ("h2", IN), ("h1", MISSED)],
        ),
        (
            "dialler-history.json",
            [("+12025550100", OUT), (ONE, IN), ("+12025550100", MISSED), (ONE, OUT)],
        ),
        (
            "no-header.tsv --no-header --column user=1 --column timestamp=2 --column item=5",
            ["900", "901", "900", "901"],
        ),
        (
            "caller-callee.csv --column user=caller --column contact=callee "
            "--set direction=outgoing",
            [("b", OUT), ("c", OUT), ("a", OUT)],
        ),
        ("one-number-three-spellings.xml --region US", [(ONE, OUT)] * 4),
        ("aware-android-and-iphone.csv", [("h1", OUT), ("h2", IN)]),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_events(dry_run, arguments, expected):
    printed, events = dry_run(arguments)
    assert [(e.item, e.direction) if e.direction else e.item for e in events] == expected
    assert f" {len(expected)} usable" in printed and "repeated" not in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"{DATES} --column timestamp=Date", ["no time of day", "timestamp=Date+Time"]),
        (DATES, ["--column timestamp=date+time"]),
        (CODES, ["line 3: `direction` is '2'", "--map direction="]),
        ("no-header.tsv", ["--no-header"]),
        ("caller-callee.csv --column user=caller --column contact=callee", ["--set direction="]),
        ("one-number-three-spellings.xml", ["different contacts", "--region US"]),
        ("aware-android-and-iphone.csv", ["Left out, rows from iPhones, which name no contact: 3"]),
    ],
    ids=range(7),
)
def test_messages(dry_run, arguments, words):
    printed, _ = dry_run(arguments)
    assert [word for word in words if word not in printed] == []
