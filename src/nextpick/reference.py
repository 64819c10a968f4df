"""Writes the reference files from the declarations in the code. `make generate` runs this."""

import json
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import msgspec

from nextpick.cli import cli
from nextpick.schemas import limits
from nextpick.schemas.records import Call, Command, Prediction, Rejection, Usage
from nextpick.streams.api.openapi import document
from nextpick.streams.kafka.settings import Connection
from nextpick.streams.kafka.topics import Topics
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.exposition import Exposition
from nextpick.streams.monitoring.metrics import Metrics, Status

_ROOT = Path(__file__).parents[2]
_TOPICS = Topics.under(Connection.topic_prefix)
_RECORDS: dict[str, type] = dict(
    zip(_TOPICS, (Usage, Call, Command, Prediction, Rejection), strict=False)
)
_GENERATED = "<!-- Written by `make generate`. -->"


def files() -> dict[Path, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        _ROOT / "schemas" / "json" / f"{kind.__name__.lower()}.json": _json(
            dialect | msgspec.json.schema(kind)
        )
        for kind in _RECORDS.values()
    } | {
        _ROOT / "docs" / "asyncapi.json": _json(_asyncapi()),
        _ROOT / "docs" / "openapi.json": _json(document()),
        _ROOT / "docs" / "settings.md": _settings(),
        _ROOT / "docs" / "metrics.md": _metrics(),
    }


def _json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2) + "\n"


def _asyncapi() -> dict[str, Any]:
    references, schemas = msgspec.json.schema_components(
        list(_RECORDS.values()), ref_template="#/components/schemas/{name}"
    )
    channels, operations = {}, {}
    key = {"type": "string", "description": "The user id, partitioned with murmur2."}
    for (topic, kind), payload in zip(_RECORDS.items(), references, strict=True):
        name = topic.rpartition(".")[2]
        if kind in (Usage, Call):
            array = {"type": "array", "items": payload, "minItems": 1}
            payload = {"oneOf": [payload, array | {"maxItems": limits.ARRAY_LENGTH}]}
        message = {"payload": payload, "bindings": {"kafka": {"key": key}}}
        channels[name] = {"address": topic, "messages": {kind.__name__: message}}
        action = "receive" if topic in _TOPICS.inputs else "send"
        operations[action + name.title()] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{name}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "nextpick", "version": version("nextpick")},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": Connection.brokers, "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas},
    }


def _settings() -> str:
    """Flags are grouped by the commands that take them."""
    context = click.Context(cli)
    takers: dict[str, list[str]] = defaultdict(list)
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        for flag in command.params if command else ():
            if isinstance(flag, click.Option) and flag.envvar:
                takers[_row(flag)].append(f"`{name}`")
    groups: dict[str, list[str]] = defaultdict(list)
    for row, names in takers.items():
        groups[", ".join(names)].append(row)
    lines = [
        "# Settings",
        _GENERATED,
        "Each flag below is also an environment variable: `--data-dir` is `NEXTPICK_DATA_DIR`.\n"
        "The flag wins. In a variable, separate the values of a repeatable flag with spaces.",
    ]
    for heading in sorted(groups, key=lambda names: ("worker" not in names, names)):
        table = ["| Flag | Default | Meaning |", "|---|---|---|", *groups[heading]]
        lines += [f"## {heading}", "\n".join(table)]
    return "\n\n".join(lines) + "\n"


def _row(flag: click.Option) -> str:
    default = flag.default
    shown = f"`{default}`" if isinstance(default, str | int | float | Path) and default else ""
    choices = (
        f" One of {', '.join(flag.type.choices)}." if isinstance(flag.type, click.Choice) else ""
    )
    return f"| `{flag.opts[0]}` | {shown} | {flag.help}{choices} |"


def _metrics() -> str:
    rows = ["| Metric | Labels | Meaning |", "|---|---|---|"]
    for family in Exposition(Metrics(Scoreboard(1, ())), Status).collect():
        name = family.name + "_total" * (family.type == "counter")
        labels = ", ".join(f"`{label}`" for label in getattr(family, "_labelnames", ()))
        kind = " A histogram." * (family.type == "histogram")
        rows.append(f"| `{name}` | {labels} | {family.documentation}{kind} |")
    introduction = (
        "Each worker serves these on `/metrics`, with Prometheus's usual `process_*` figures. A\n"
        "`domain` label is `app`, `call`, a domain named in `--model`, `--prior` or\n"
        "`--metric-domain`, or else `other`. No label names a user or an item.\n\n"
        "Live accuracy is pooled over selections and stops at the end of the published list, so\n"
        "it differs from `nextpick evaluate`, which averages over users and ranks every item."
    )
    return "\n\n".join(["# Metrics", _GENERATED, introduction, "\n".join(rows)]) + "\n"


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content)
