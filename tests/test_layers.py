"""Imports run only downward, between packages and between the folders inside them."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import nextpick

PACKAGE = Path(nextpick.__file__).parent
# Lowest first. A module belongs to the longest of these names that it starts with.
LAYERS = [
    "schemas",
    "logs",
    "models.settings",
    "models.jit_cache",
    "models.jit",
    "models.measures",
    "models.popularity",
    "models.user.items",
    "models.predictor",
    "models.user.blobs",
    "models.user.entry",
    "models.placing",
    "models.baselines",
    "models.registry",
    "models.config",
    "models.user",
    "models.habit",
    "models.habit.training",
    "models.plain",
    "models",
    "models.evaluation",
    "deploy",
    "streams.settings",
    "streams.api.settings",
    "streams.kafka",
    "streams.monitoring",
    "streams.state",
    "streams.handlers",
    "streams.runtime",
    "streams.sources",
    "streams.archive",
    "streams",
    "streams.api",
    "streams.worker",
    "",
    "terminal",
    "commands",
    "cli",
    "__main__",
    "reference",
]
KAFKA_CLIENTS = ("faust", "kafka", "aiokafka", "confluent_kafka")


def height(module):
    inside = f"{module}.".removeprefix("nextpick.")
    return LAYERS.index(max((n for n in LAYERS if inside.startswith(f"{n}.") or not n), key=len))


def imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def upward(module, source):
    def is_upward(name):
        root = name.partition(".")[0]
        if root == "nextpick":
            return height(name) > height(module)
        return root in KAFKA_CLIENTS and height(module) < LAYERS.index("deploy")

    return list(filter(is_upward, imported(source, module.rpartition(".")[0])))


def modules():
    """`rglob` follows no link, so it starts inside each folder."""
    folders = [folder for folder in PACKAGE.iterdir() if folder.is_dir()]
    for path in [*PACKAGE.glob("*.py"), *(p for each in folders for p in each.rglob("*.py"))]:
        yield ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts), path.read_text()


def test_imports_run_downward():
    found = {module: upward(module, source) for module, source in modules()}
    assert "nextpick.models.habit.training.gradient" in found
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "planted"),
    [
        ("models.habit.training.fit", "from nextpick.models.evaluation.plan import Plan"),
        ("models.habit.network", "from .training import fit"),
        ("streams.kafka.outbox", "def later():\n    from nextpick.streams import worker"),
        ("schemas.wire", "import json, aiokafka"),
    ],
)
def test_a_planted_upward_import_is_found(module, planted):
    assert upward(f"nextpick.{module}", planted)
