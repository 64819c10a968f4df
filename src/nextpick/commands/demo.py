import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import click

from nextpick.commands.broker import in_memory_option, start_broker
from nextpick.commands.publish import speed_option
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option

_SYNTHETIC_USERS = 20
_SYNTHETIC_EVENTS = 12_000
_SYNTHETIC_SECONDS = 12


@click.command()
@option("--stay", is_flag=True, help="Keep the broker and the worker running, until Ctrl-C.")
@speed_option
@in_memory_option
@option("--port", type=click.IntRange(1, 65_535), help="The broker's port. The default is any.")
@option("--http-port", type=click.IntRange(1, 65_535), help="The worker's. The default is any.")
@log_files(required=False)
def demo(
    logs: LogFiles,
    stay: bool,
    speed: float | None,
    in_memory: bool,
    port: int | None,
    http_port: int | None,
) -> None:
    """Play logs through Kafka and a worker, and watch the predictions.

    Without a log it plays synthetic users. Nothing is kept afterwards. The worker takes its
    models from the environment, as in NEXTPICK_MODEL=cll.
    """
    import asyncio

    from nextpick.deploy.broker import free_port
    from nextpick.deploy.relay import HOST
    from nextpick.schemas import synthetic
    from nextpick.terminal.live import Run

    if logs.paths:
        events, title = logs.read().events, ", ".join(path.name for path in logs.paths)
    else:
        events = list(islice(synthetic.events(_SYNTHETIC_USERS), _SYNTHETIC_EVENTS))
        title = f"{_SYNTHETIC_USERS} synthetic users"
        speed = speed or (events[-1].time - events[0].time) / _SYNTHETIC_SECONDS
    port, http_port = port or free_port(), http_port or free_port()
    connection = Connection(brokers=f"{HOST}:{port}")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpick-")))
        start_broker(stack, port, folder / "broker", in_memory)
        click.echo("Starting a worker. Its first start compiles the model, which takes a while.")
        worker = _start_worker(stack, folder, connection, http_port, logs)
        run = Run(connection, worker, folder / "worker.log", f"http://{HOST}:{http_port}")
        asyncio.run(run.play(events, title, speed))
        if stay:
            click.echo(f"Still running: --brokers {connection.brokers}. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                worker.wait()
                run.require_worker()


def _start_worker(
    stack: ExitStack, folder: Path, connection: Connection, http_port: int, logs: LogFiles
) -> "subprocess.Popen[bytes]":
    flags = {
        "brokers": connection.brokers,
        "topic-prefix": connection.topic_prefix,
        "data-dir": folder / "worker",
        "http-port": http_port,
        "timezone": logs.locale.timezone,
        "region": logs.locale.region,
    }
    command = [sys.executable, "-P", "-m", "nextpick", "worker"]
    command += [f"--{name}={value}" for name, value in flags.items() if value]
    with (folder / "worker.log").open("w") as log:
        worker = subprocess.Popen(command, stderr=log, start_new_session=True)
    stack.callback(worker.wait)
    stack.callback(worker.terminate)
    return worker
