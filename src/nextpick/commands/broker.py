import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nextpick.terminal.options import option

if TYPE_CHECKING:
    from nextpick.deploy.broker import LocalKafka

in_memory_option = option(
    "--in-memory", is_flag=True, help="Use librdkafka's in-memory broker even if Kafka can run."
)


@click.command()
@option("--port", type=click.IntRange(1, 65_535), default=9092, help="Port on 127.0.0.1.")
@option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="nextpick-data/broker",
    help="Folder for the topics.",
)
@in_memory_option
def broker(port: int, data_dir: Path, in_memory: bool) -> None:
    """Run a local broker on loopback, until Ctrl-C.

    It is Apache Kafka if Java 17+ and Maven are installed, and otherwise an in-memory stand-in.
    """
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        kafka = start_broker(stack, port, data_dir, in_memory)
        if not kafka:
            click.echo("To reach it with kafka-python, pass api_version=(2, 3).")
        while not kafka or kafka.process.poll() is None:
            time.sleep(0.5)
        raise kafka.failure()


def start_broker(stack: ExitStack, port: int, folder: Path, in_memory: bool) -> "LocalKafka | None":
    """Start a broker that stops with `stack`, and say which kind it is."""
    from nextpick.deploy import broker

    if not in_memory and broker.has_real_kafka():
        if not broker.has_jars():
            click.echo("Fetching Apache Kafka with Maven, once.")
        kafka = stack.enter_context(broker.LocalKafka(folder, port))
        click.echo(f"Apache Kafka is ready on {kafka.address}.")
        return kafka
    stack.enter_context(broker.in_memory(port))
    click.echo(
        f"An in-memory broker is ready on 127.0.0.1:{port}. It keeps nothing"
        + ("." if in_memory else "; with Java 17+ and Maven you get Apache Kafka.")
    )
    return None
