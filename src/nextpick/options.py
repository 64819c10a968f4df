"""Keyword arguments as settings: every flag of a command is a keyword of its function."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_origin

import msgspec

from nextpick.logs.log import Tally
from nextpick.logs.reader import Input
from nextpick.models.predictor import Predictor
from nextpick.models.registry import name_of
from nextpick.schemas.errors import NextpickError

S = TypeVar("S")

ModelName = str | type[Predictor[Any]]
Logs = Input | Sequence[Input]
File = str | os.PathLike[str]
Pairs = Mapping[str, Any] | Sequence[str] | str  # {"a": 1} stands for "a=1".


class LocaleOptions(TypedDict, total=False):
    timezone: str | None
    region: str | None


class ReadingOptions(TypedDict, total=False):
    column: Pairs
    no_header: bool
    set: Pairs
    map: Pairs
    where: Pairs
    owner: str | None
    usage_domain: str | None
    merge_repeats: float | None
    skip_system_apps: bool
    date_order: Literal["auto", "dmy", "mdy", "ymd"]
    decimal: Literal["auto", "point", "comma"]
    encoding: str


class TuningOptions(TypedDict, total=False):
    param: Pairs
    prior: File | Mapping[str, File]


class LogOptions(LocaleOptions, ReadingOptions, total=False):
    pass


class SharingOptions(TypedDict, total=False):
    popular_domains: Sequence[str]
    popular_min_users: int


class EvaluationOptions(LogOptions, TuningOptions, SharingOptions, total=False):
    baseline: ModelName
    moment: Literal["now", "ahead"]
    protocol: Literal["all", "last20"]
    min_events: int
    domain: str | None
    recall: Sequence[int]
    sweep: Mapping[str, Sequence[Any]]
    cross_validate: int | None
    fill: bool
    resamples: int
    seed: int


class RecommenderOptions(LocaleOptions, TuningOptions, SharingOptions, total=False):
    model: ModelName | Sequence[str] | Mapping[str, ModelName]
    list_length: int
    journal_events: int
    journal_days: float | None


def take(group: type[S], options: dict[str, Any]) -> S:
    """Make a group of settings from the options that belong to it, and remove those."""
    fields = dataclasses.fields(group)  # type: ignore[arg-type]
    given = {f: value for f in fields if (value := options.pop(f.name, None)) is not None}
    return group(**{field.name: _checked(field, value) for field, value in given.items()})


def refuse_rest(options: Mapping[str, object]) -> None:
    if options:
        raise TypeError(f"unexpected keyword argument {min(options)!r}")


def as_inputs(logs: Logs) -> list[Input]:
    inputs = list(logs) if isinstance(logs, list | tuple) else [logs]
    if not inputs:
        raise NextpickError("no log was given: pass a path or a table")
    return inputs  # type: ignore[return-value]


def warn_of_refusals(tally: Tally) -> None:
    if tally.refused:
        example = tally.examples[tally.refused.most_common(1)[0][0]][0]
        message = f"{tally.refused.total():,} of {tally.rows:,} rows were refused, as in {example}"
        warnings.warn(message, stacklevel=3)


def _checked(field: dataclasses.Field[Any], value: Any) -> object:
    declared: Any = field.type
    if get_origin(declared) is tuple:
        if isinstance(value, os.PathLike):  # It may have "=" in it.
            value = {"": value}
        if isinstance(value, Mapping):
            return tuple(f"{name}={_text(each)}" for name, each in value.items())
        return tuple(map(_text, value if _is_many(value) else [value]))
    if str in (declared, *get_args(declared)):
        return _text(value)
    try:
        value = msgspec.convert(value.item() if hasattr(value, "item") else value, declared)
    except msgspec.ValidationError as error:
        choices = get_args(declared) if get_origin(declared) is Literal else ()
        remedy = f": choose from {', '.join(choices)}" if choices else ""
        raise NextpickError(f"`{field.name}`: {error}{remedy}") from None
    bounds = field.metadata["limits"]
    if bounds and not bounds.get("min", value) <= value <= bounds.get("max", value):
        allowed = " and ".join(f"{_BOUNDS[name]} {bound}" for name, bound in bounds.items())
        raise NextpickError(f"`{field.name}` is {value}, and must be {allowed}")
    return value


_BOUNDS = {"min": "at least", "max": "at most"}


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _text(value: Any) -> str:
    """As it would be typed: a list is a,b and a mapping is a:1,b:2."""
    if isinstance(value, Mapping):
        return ",".join(f"{name}:{_text(each)}" for name, each in value.items())
    if _is_many(value):
        return ",".join(map(_text, value))
    if isinstance(value, type | Predictor):
        return name_of(value)  # type: ignore[arg-type]
    return str(value).lower() if isinstance(value, bool) else str(value)
