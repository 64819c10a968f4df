import gzip
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import nextpick
from nextpick.terminal.logfiles import log_files, summary

T = 1701990508
HEADER = "user,timestamp,item\n"


@click.command()
@log_files()
def count(logs):
    click.echo(len(logs.read().events))


@click.command()
@log_files()
def describe(logs):
    click.echo(summary(logs.read(quiet=True)))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, content, *flags, name="log.csv"):
        (tmp_path / name).write_text(content)
        return CliRunner().invoke(command, [name, *flags])

    return run


def test_a_clean_log_is_read_in_silence(run):
    result = run(count, f"{HEADER}u,{T},a\n")
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_losses_go_to_standard_error(run):
    result = run(count, f"{HEADER}u,{T},a\nu,{T},\n")
    assert result.stdout == "1\n"
    assert result.stderr.splitlines() == [
        "Rows: 2 read, 1 usable, 1 refused, 0 left out",
        "Refused as invalid_field: 1",
        "  log.csv, line 3: no value for `item`",
    ]


def test_the_summary_accounts_for_every_row(run):
    rows = f"u,{T},a\nu,{T + 1},a\nv,{T + 86_400},b\n" + "u,5,a\n" * 5
    flags = ["--column", "user=who", "--merge-repeats", "60", "--usage-domain", "place"]
    result = run(describe, "who,timestamp,item\n" + rows, *flags)
    lines = result.stdout.splitlines()
    assert result.stderr == ""
    assert lines[:6] == [
        "Rows: 8 read, 2 usable, 5 refused, 1 left out",
        "Users: 2 ('u' 1, 'v' 1)",
        "Domains: 1 ('place' 2)",
        "From 2023-12-07 23:08 to 2023-12-08 23:08 UTC",
        "Selections to score: 2",
        "Refused as bad_clock: 5",
    ]
    assert [line.split(":")[0] for line in lines[6:9]] == [f"  log.csv, line {n}" for n in "567"]
    assert lines[9:] == ["  and 2 more", "Left out, merged repeats: 1"]


@pytest.mark.parametrize("usable", [f"\x1b[2J,{T},a\n", ""])
def test_terminal_codes_in_data_and_names_stay_text(run, usable):
    result = run(describe, f"{HEADER}{usable}u,5,a\n", name="\x1b[2J.csv")
    printed = result.output if usable else str(result.exception)
    assert "\\x1b[2J.csv" in printed and "\x1b" not in printed


def test_a_dry_run_counts_what_evaluate_scores(run):
    rows = [f"u,{T + n},a,site{n % 20},,\n" for n in range(40)] * 2
    content = (
        "user,timestamp,item,domain,contact,direction\n" + "".join(rows) + f"v,{T},,,c,missed\n"
    )
    lines = run(describe, content).stdout.splitlines()
    assert lines[0] == "Rows: 81 read, 41 usable, 40 repeated, 0 refused, 0 left out"
    assert lines[4:6] == [
        "Selections to score: 32",
        "Not scored, as a user has at most 16 domains: 8",
    ]
    assert len(nextpick.evaluate("log.csv", models=["mru"], jobs=1).by_event) == 32


def test_a_log_can_come_through_a_pipe():
    command = [sys.executable, "-m", "nextpick", "publish", "--dry-run", "/dev/stdin"]
    printed = subprocess.check_output(command, input=gzip.compress(f"{HEADER}u,{T},a".encode()))
    assert printed.startswith(b"Rows: 1 read, 1 usable")
