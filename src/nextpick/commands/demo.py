import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nextpick.commands.broker import in_memory_option, start_broker
from nextpick.commands.publish import speed_option
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option

if TYPE_CHECKING:
    from nextpick.schemas.events import Event

_SYNTHETIC_USERS = 20
_SYNTHETIC_EVENTS = 12_000
_SYNTHETIC_SECONDS = 12


@click.command()
@option("--stay", is_flag=True, help="Keep the broker and the worker running, until Ctrl-C.")
@speed_option
@in_memory_option
@option("--port", type=click.IntRange(1, 65_535), help="The broker's port. The default is any.")
@option("--http-port", type=click.IntRange(1, 65_535), help="The worker's. The default is any.")
@option("--api-port", type=click.IntRange(1, 65_535), help="Its API's. The default is any.")
@log_files(required=False)
def demo(
    logs: LogFiles,
    stay: bool,
    speed: float | None,
    in_memory: bool,
    port: int | None,
    http_port: int | None,
    api_port: int | None,
) -> None:
    """Play logs through Kafka and a worker, and watch the predictions.

    Without a log it plays synthetic users. Nothing is kept afterwards. The worker takes its
    models from the environment, as in NEXTPICK_MODEL=cll.
    """
    import asyncio

    from nextpick.deploy.broker import free_port
    from nextpick.deploy.relay import HOST
    from nextpick.schemas import synthetic
    from nextpick.terminal.live import Playback

    if logs.paths:
        events, title = logs.read().events, ", ".join(path.name for path in logs.paths)
    else:
        events = list(islice(synthetic.events(_SYNTHETIC_USERS), _SYNTHETIC_EVENTS))
        title = f"{_SYNTHETIC_USERS} synthetic users"
        speed = speed or (events[-1].time - events[0].time) / _SYNTHETIC_SECONDS
    port, http_port = port or free_port(), http_port or free_port()
    api_port, token = api_port or free_port(), secrets.token_hex(16)
    connection = Connection(brokers=f"{HOST}:{port}")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpick-")))
        start_broker(stack, port, folder / "broker", in_memory)
        click.echo("Starting a worker. Its first start compiles the model, which takes a while.")
        ports = {"http-port": http_port, "api-port": api_port}
        worker = _start_worker(stack, folder, connection, ports, token, logs)
        run = Playback(connection, worker, folder / "worker.log", f"http://{HOST}:{http_port}")
        asyncio.run(run.play(events, title, speed))
        _ask(f"http://{HOST}:{api_port}", token, events[-1], stay)
        if stay:
            click.echo(f"Still running: --brokers {connection.brokers}. Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
                worker.wait()
                run.require_worker()


def _ask(url: str, token: str, last: "Event", stay: bool) -> None:
    """Ask the API for a list, and show how to."""
    from nextpick import Client
    from nextpick.terminal.display import show

    body = json.dumps({"user": last.user, "domain": last.domain})
    curl = ["curl", "-H", f"Authorization: Bearer {token}", "-d", body, f"{url}/v1/predict"]
    click.echo(f"\n{'Ask' if stay else 'With --stay you can ask'} for the list for now:")
    click.echo(f"  {shlex.join(curl)}")
    with Client(url, token) as client:
        show(client.predict(last.user, domain=last.domain), as_json=False)


def _start_worker(
    stack: ExitStack,
    folder: Path,
    connection: Connection,
    ports: dict[str, int],
    token: str,
    logs: LogFiles,
) -> "subprocess.Popen[bytes]":
    flags = {
        "brokers": connection.brokers,
        "topic-prefix": connection.topic_prefix,
        "data-dir": folder / "worker",
        **ports,
        "timezone": logs.locale.timezone,
        "region": logs.locale.region,
    }
    command = [sys.executable, "-P", "-m", "nextpick", "worker"]
    command += [f"--{name}={value}" for name, value in flags.items() if value]
    with (folder / "worker.log").open("w") as log:
        environment = os.environ | {"NEXTPICK_API_TOKEN": token}
        worker = subprocess.Popen(command, stderr=log, env=environment, start_new_session=True)
    stack.callback(worker.wait)
    stack.callback(worker.terminate)
    return worker
