"""Flags and environment variables, made from the settings' declarations."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

Handler = Callable[..., None]
Decorator = Callable[[Handler], Handler]


def option(flag: str, *names: str, **attributes: Any) -> Decorator:
    """A click option that can also be set as NEXTPICK_<FLAG>."""
    variable = "NEXTPICK_" + flag.removeprefix("--").replace("-", "_").upper()
    attributes.setdefault("callback", _finite)
    return click.option(flag, *names, envvar=variable, show_default=True, **attributes)


def _finite(_context: click.Context, _flag: click.Parameter, value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


def settings(**groups: type[Any]) -> Decorator:
    """Give a command a flag for each field of each dataclass, and pass it the instances."""

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        def gathered(**given: Any) -> None:
            built = {
                name: group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
                for name, group in groups.items()
            }
            handler(**built, **given)

        command: Handler = gathered
        for field in reversed([f for group in groups.values() for f in dataclasses.fields(group)]):
            command = _option_for(field)(command)
        return command

    return decorate


def _option_for(field: dataclasses.Field[Any]) -> Decorator:
    declared: Any = field.type
    kind: Any
    if get_origin(declared) is Literal:
        kind = click.Choice(get_args(declared), case_sensitive=False)
    else:
        kind = (get_args(declared) or (declared,))[0]
    if bounds := field.metadata["limits"]:
        kind = (click.IntRange if kind is int else click.FloatRange)(**bounds)
    elif kind is Path:
        kind = click.Path(path_type=Path)
    repeats = get_origin(declared) is tuple
    return option(
        "--" + field.name.replace("_", "-"),
        type=kind,
        default=field.default,
        is_flag=kind is bool or None,
        multiple=repeats,
        help=field.metadata["help"] + (" Can be repeated." if repeats else ""),
    )
