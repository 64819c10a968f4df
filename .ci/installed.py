"""Checks the installed nextpick against a checkout, from within the project of `.ci/packages`."""

import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path

import nextpick

LINKED = ("deploy", "models", "schemas", "streams")

checkout, package = Path(sys.argv[1]), Path(nextpick.__file__).parent

roots = set()
for file in metadata.files("nextpick"):
    if file.suffix == ".pth":  # An editable install adds all that is in these folders.
        folders = map(Path, file.read_text().splitlines())
        roots |= {path.name for folder in folders for path in folder.iterdir()}
    elif file.parts[0] != ".." and not file.parts[0].endswith(".dist-info"):
        roots.add(file.parts[0])
assert roots == {"nextpick"}, roots

tracked = subprocess.check_output(["git", "ls-files", "src", *LINKED], cwd=checkout, text=True)
names = [name.removeprefix("src/nextpick/") for name in tracked.splitlines()]
assert not (missing := [name for name in names if not (package / name).exists()]), missing

for name in ("cli", "streams.worker", "models.registry", "schemas.records", "deploy.broker"):
    import_module(f"nextpick.{name}")
for name in ("models", "schemas", "streams"):
    assert import_module(name).OWNER == "user"
