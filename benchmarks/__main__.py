import tempfile
from itertools import islice
from pathlib import Path

import click

from benchmarks import (
    api,
    backup,
    commands,
    features,
    inputs,
    model,
    order,
    scale,
    service,
    trial,
    uncached,
)
from benchmarks.results import say
from nextpick.deploy.broker import LocalKafka, free_port
from nextpick.schemas import synthetic
from nextpick.schemas.settings import Locale
from nextpick.terminal.logfiles import LogFiles

ON_KAFKA = {
    "service": service.run,
    "kafka-streams": scale.beside_kafka_streams,
    "controls": scale.with_controls,
    "users": scale.many_users,
    "uncached": uncached.run,
    "memory": scale.memory,
    "api": api.run,
    "late": order.lateness,
    "import": order.importing,
    "order": order.accuracy,
    "recovery": scale.recovery,
    "backup": backup.speed,
    "grow": backup.grow,
    "export": backup.round_trip,
    "trial": trial.run,
    "evaluate": commands.evaluate,
    "commands": commands.run,
    "features": features.run,
    "inputs": inputs.run,
    "same-users": inputs.same_users,
    "million": scale.million,
    "soak": lambda broker, events, _: scale.soak(broker, events),
}
PARTS = ["model", *ON_KAFKA]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--log", type=click.Path(exists=True, path_type=Path), help="A usage log.")
@click.option("--rounds", default=3)
def main(parts, log, rounds):
    """Run the named parts, or all but million and soak. Needs Linux, Java and Maven."""
    if log:
        events = LogFiles((log,), Locale()).read().events
    else:
        say("No --log was given, so the users are synthetic.")
        events = [e for e in islice(synthetic.events(17), 90_000) if e.direction is None]
    parts = parts or PARTS[:-2]
    if "model" in parts:
        model.run(events, rounds)
    if on_kafka := [ON_KAFKA[part] for part in parts if part in ON_KAFKA]:
        with (
            tempfile.TemporaryDirectory() as folder,
            LocalKafka(Path(folder), free_port()) as broker,
        ):
            for run in on_kafka:
                run(broker, events, rounds)


if __name__ == "__main__":
    main()
