import click
import pytest
from click.testing import CliRunner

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
