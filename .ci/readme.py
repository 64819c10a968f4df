"""Runs the README's sh and python blocks, as a reader with several terminals would."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The commands that keep running, and what each prints once it is ready.
READY = {"broker": "is ready", "worker": "serving partitions", "tail": "Following"}
ENVIRONMENT = os.environ | {"PATH": f"{ROOT / '.venv/bin'}:{os.environ['PATH']}"}


def run_line(line: str, folder: str, stack: ExitStack) -> None:
    print("$", line, flush=True)
    program, argument = line.split()[:2]
    if program == "source":
        assert (ROOT / argument).exists()
    elif program == "make":
        # CI runs the tests itself, next.
        subprocess.run([program, argument, *["--dry-run"] * (argument == "test")], check=True)
    elif argument in READY:
        pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(f"exec {line}", shell=True, cwd=folder, env=ENVIRONMENT, **pipe)
        stack.enter_context(process)
        stack.callback(process.terminate)
        assert any(READY[argument] in said for said in process.stdout), f"{argument} stopped"
    else:
        subprocess.run(line, shell=True, cwd=folder, env=ENVIRONMENT, check=True, timeout=300)


blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
assert blocks
with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
    for language, text in blocks:
        if language == "python":
            subprocess.run([sys.executable, "-c", text], check=True, timeout=60)
        else:
            for command in text.splitlines():
                run_line(command, scratch, running)
