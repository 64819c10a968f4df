import socket
import subprocess
import sys

import pytest

from nextpick.deploy.broker import free_port, in_memory
from tests.rig import T0, Rig, nextpick


def one_line(run):
    assert run.returncode != 0
    (line,) = run.stderr.splitlines()
    return line


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(f"user,timestamp,item\nu,{T0},mail\nu,0,mail\n")
    return path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("worker --brokres x", "--brokers"),
        ("worker --cache-users 0", "--cache-users"),
        ("worker --model best", "unknown model"),
        ("worker --brokers http://x", "HOST:PORT"),
        ("worker --brokers 127.0.0.1:99999", "HOST:PORT"),
        ("worker --retention-days inf", "--retention-days"),
        ("worker --checkpoint-seconds nan", "--checkpoint-seconds"),
        ("worker --timezone Mars", "time zone"),
        ("tail --topic-prefix a/b", "--topic-prefix"),
        ("publish missing.csv", "missing.csv"),
        ("send hide --user u", "item"),
        ("serve", "serve"),
    ],
)
def test_a_wrong_argument_gets_one_line(arguments, cause):
    assert cause in one_line(nextpick(*arguments.split()))


@pytest.mark.parametrize("command", ["worker", "tail", "publish log.csv", "send forget --user u"])
def test_an_unreachable_broker_gets_one_line(command, tmp_path):
    (tmp_path / "log.csv").write_text(f"user,timestamp,item\nu,{T0},mail\n")
    run = nextpick(*command.split(), f"--brokers=127.0.0.1:{free_port()}", cwd=tmp_path)
    assert "cannot connect to Kafka" in one_line(run)


def test_a_port_that_never_answers_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        assert "cannot connect" in one_line(nextpick("tail", f"--brokers=127.0.0.1:{port}"))
        assert "--port" in one_line(nextpick("broker", "--in-memory", f"--port={port}"))


def test_a_second_worker_is_told_to_take_its_own_folder_and_port(tmp_path):
    port = free_port()
    with in_memory(port), Rig(f"127.0.0.1:{port}", tmp_path) as rig:
        first = rig.worker("--model=mru").ready()
        same_folder = nextpick("worker", *rig.flags, f"--data-dir={first.folder}", "--http-port=0")
        assert "--data-dir" in one_line(same_folder)
        assert "--http-port" in one_line(
            nextpick("worker", *rig.flags, f"--http-port={first.port}")
        )


def test_a_dry_run_sums_up_without_a_broker(log):
    report = nextpick("publish", log, "--dry-run", "--brokers=127.0.0.1:1").stdout
    assert "2 read, 1 usable, 1 refused" in report and "bad_clock" in report


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "nextpick", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo" in run.stdout
    assert not [name for name in ("numpy", "faust", "kafka", "rich") if f" {name}\n" in run.stderr]


def test_version():
    assert nextpick("--version").stdout.startswith("nextpick 0.")
