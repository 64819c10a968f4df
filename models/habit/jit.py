"""How this package is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof
from xxhash import xxh32_hexdigest

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = xxh32_hexdigest(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
)


def inner(function: F) -> F:
    """Called only by compiled code. It allocates nothing, so it counts no references."""
    options = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, njit(**options)(function))


def entry(function: F) -> F:
    """Called from Python, and cached on disk.

    Numba checks only a function's own file for changes, so the name covers the whole package.
    """
    function.__qualname__ += f"_{_SOURCES}"
    return cast(F, njit(cache=True, **_OPTIONS)(function))


def pinned(function: F, *example: object) -> F:
    """An entry for arguments of the example's types only. It skips the check of their types."""
    dispatcher: Any = function
    return cast(F, dispatcher.compile(tuple(map(typeof, example))))
