"""The entry point: finds the command, and turns any expected failure into one line."""

import keyword
import logging
import os
import pkgutil
import signal
import sys

import click

from nextpick import commands
from nextpick.schemas.errors import NextpickError

_MALLOC = {"hugetlb": 1, "top_pad": 2**24, "mmap_threshold": 2**25, "trim_threshold": 2**28}


class Commands(click.Group):
    """Each module of `nextpick.commands` defines the click command of the same name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name.replace("-", "_")
        name = module + "_" * keyword.iskeyword(module)
        command: click.Command = pkgutil.resolve_name(f"{commands.__name__}.{module}:{name}")
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nextpick", message="%(package)s %(version)s")
def cli() -> None:
    """Predict each user's next app or call from a stream of events.

    Start with `nextpick demo`. Every setting is also an environment variable: --brokers is
    NEXTPICK_BROKERS.
    """


def _restart_with_tuned_allocator() -> None:
    """A worker passes megabytes through memory each second, which fresh, small pages make slow.

    glibc reads these settings only as a process starts. One's own `GLIBC_TUNABLES` is left alone.
    """
    arguments = sys.argv[1:]
    is_worker = arguments[:1] == ["worker"] and sys.orig_argv[-len(arguments) :] == arguments
    if is_worker and sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        tunables = ":".join(f"glibc.malloc.{name}={value}" for name, value in _MALLOC.items())
        os.environ["GLIBC_TUNABLES"] = tunables
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def main() -> None:
    _restart_with_tuned_allocator()
    # Work is spread over processes, so numpy's threads would only compete.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    logging.getLogger().addHandler(logging.NullHandler())  # Libraries stay off the terminal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    try:
        sys.exit(cli.main(prog_name="nextpick", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (NextpickError, OSError) as error:
        _fail(str(error), 1)
    except click.Abort as abort:
        if isinstance(abort.__cause__, EOFError):  # click takes any for a Ctrl-D.
            _fail(f"a file ended too soon ({abort.__cause__}): is it whole?", 1)
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    click.echo(f"nextpick: {' '.join(message.split())}", err=True)
    sys.exit(status)
