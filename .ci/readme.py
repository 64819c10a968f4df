"""Runs the README's blocks as a reader with several terminals would, and then the guide's."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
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
    elif program == "export":
        shown = subprocess.check_output(["sh", "-c", f"{line}\nenv -0"], env=ENVIRONMENT, text=True)
        ENVIRONMENT.update(entry.split("=", 1) for entry in shown.split("\0") if entry)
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


def blocks(page: str) -> list[tuple[str, str]]:
    found = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def run_readme(folder: str) -> None:
    with ExitStack() as running:
        for language, text in blocks("README.md"):
            if language == "python":
                subprocess.run(
                    [sys.executable, "-c", text], check=True, timeout=60, env=ENVIRONMENT
                )
            else:
                for command in text.replace("\\\n", "").splitlines():
                    run_line(command, folder, running)


def run_guide(folder: str) -> None:
    """In one shell, which stops at the first failure."""
    script = "".join(text for _, text in blocks("docs/guide.md")) + "wait\n"
    command = ["bash", "-evo", "pipefail", "-c", script]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, start_new_session=True) as shell:
        try:
            assert shell.wait(900) == 0, "the guide's last command failed"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


PAGES = {"readme": run_readme, "guide": run_guide}
for name in sys.argv[1:] or PAGES:
    with tempfile.TemporaryDirectory() as scratch:
        PAGES[name](scratch)
