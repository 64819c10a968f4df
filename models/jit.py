"""How the models are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof, types
from xxhash import xxh32_hexdigest

from nextpick.models.jit_cache import cached

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
# `typeof` takes longer over these two than loading the compiled code does.
_BUFFERS: dict[type, Any] = {
    bytes: types.Bytes(types.uint8, 1, "C"),
    bytearray: types.ByteArray(types.uint8, 1, "C"),
}
_MODELS = Path(__file__).parent


def inner(function: F) -> F:
    """Called only by compiled code. It allocates nothing, so it counts no references."""
    return cast(F, njit(forceinline=True, **_INNER)(function))


def outlined(function: F) -> F:
    """As `inner`, for a function that is too large to copy into each caller."""
    return cast(F, njit(**_INNER)(function))


def entry(function: F) -> F:
    """Can be called from Python, and is cached on disk.

    Numba checks only a function's own file for changes, so the name covers every file of its
    package and, for `plain`, of habit too. `training` counts only for its own entries. Those that
    serve allocate nothing, so they count no references.
    """
    own = Path(function.__code__.co_filename)
    package = _MODELS / own.relative_to(_MODELS).parts[0]
    sources = sorted(package.rglob("*.py"))
    sources += sorted((_MODELS / "habit").rglob("*.py")) if package.name == "plain" else []
    sources = [s for s in sources if s.parent.name != "training" or s.parent == own.parent]
    function.__qualname__ += "_" + xxh32_hexdigest(b"".join(map(Path.read_bytes, sources)))
    is_lean = package.name in ("habit", "plain") and own.parent.name != "training"
    return cast(F, cached(njit(**_OPTIONS, _nrt=not is_lean)(function)))


def pinned(function: F, *example: object) -> F:
    """An entry for arguments of the example's types only. It skips the check of their types."""
    dispatcher: Any = function
    return cast(F, dispatcher.compile(tuple(map(_type_of, example))))


def _type_of(value: Any) -> Any:
    if type(value) is tuple:
        return types.Tuple(tuple(map(_type_of, value)))
    return _BUFFERS.get(type(value)) or typeof(value)
