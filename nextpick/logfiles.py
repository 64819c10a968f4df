"""What the commands that read logs share: the LOG arguments, their flags, and the reading."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextpick.options import Decorator, Handler, settings
from schemas.settings import Locale

if TYPE_CHECKING:
    from schemas.logs import Log


@dataclass(frozen=True)
class LogFiles:
    paths: tuple[Path, ...]
    locale: Locale

    def read(self) -> "Log":
        """Read all the files, and say on standard error what was left out and why."""
        from schemas.logs import read_logs
        from schemas.rules import Rules

        return read_logs(self.paths, Rules(self.locale))


def log_files(*, required: bool = True) -> Decorator:
    """Pass a command `logs: LogFiles`."""

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        def gathered(log: tuple[Path, ...], locale: Locale, **rest: Any) -> None:
            handler(logs=LogFiles(log, locale), **rest)

        file = click.Path(exists=True, dir_okay=False, path_type=Path)
        argument = click.argument("log", nargs=-1, required=required, type=file)
        return argument(settings(locale=Locale)(gathered))

    return decorate
