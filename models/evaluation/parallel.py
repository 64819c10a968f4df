"""Spreads work over the cores. The processes are forked, so only results are ever copied."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from nextpick.schemas.errors import NextpickError

T = TypeVar("T")

_inherited: Sequence[Callable[[], Any]] = ()


def spread(tasks: Sequence[Callable[[], T]], jobs: int | None) -> Iterator[T]:
    """Each task's result, in order."""
    jobs = min(jobs or _cores(), len(tasks))
    if jobs < 2 or "fork" not in multiprocessing.get_all_start_methods():
        yield from (task() for task in tasks)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _adopt, (tasks,))
    try:
        yield from pool.map(_run, range(len(tasks)))
    except BrokenExecutor:
        raise NextpickError(
            "an evaluation process was killed, perhaps for lack of memory: try fewer --jobs"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _adopt(tasks: Sequence[Callable[[], Any]]) -> None:
    global _inherited
    _inherited = tasks
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _run(index: int) -> Any:
    return _inherited[index]()
