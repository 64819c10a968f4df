"""Sixteen float32 values as one, for compiled code.

Numba leaves short loops scalar. `Lanes` is an LLVM vector, which becomes the widest instructions
that the processor has. Arithmetic mixes lanes with numbers, and a comparison gives 1 or 0 a lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from nextpick.models.jit import inner

WIDTH = 16

# Values that only Numba can type.
Lanes = Any
Array = Any
Record = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSED = ("contract",)
_MANTISSA = 2.0**23


class LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def floats(**shapes: tuple[int, ...]) -> list[tuple[str, str, tuple[int, ...]]]:
    """Fields of a record."""
    return [(name, "<f4", shape) for name, shape in shapes.items()]


def aligned(kind: np.dtype[Any], count: int = 1) -> Array:
    """Zeroed records that start on a cache line, which lanes are read fastest from."""
    raw = np.zeros(count * kind.itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: count * kind.itemsize].view(kind)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(lanes))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return _pick(builder, first, [0] * WIDTH)


def _operation(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """A compiled function of one or two arguments, each lanes or a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *each) for each in given))

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing, a: (result(a), generate))
    return intrinsic(lambda typing, a, b: (result(a, b), generate))


def _operator(symbol: Any, emit: Callable[..., Any]) -> None:
    apply = _operation(emit)
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None
    )


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda ll, a, b: ll.uitofp(ll.fcmp_ordered(sign, a, b), _FLOATS)


def _fold(builder: Any, vector: Any) -> Any:
    for step in (8, 4, 2, 1):
        vector = builder.fadd(vector, _pick(builder, vector, [i ^ step for i in range(WIDTH)]))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _builtin(name: str) -> Any:
    kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{WIDTH}f32"
    return _operation(
        lambda ll, a: ll.call(cgutils.get_or_insert_function(ll.module, kind, name), [a])
    )


_operator(operator.add, lambda ll, a, b: ll.fadd(a, b, flags=_FUSED))
_operator(operator.sub, lambda ll, a, b: ll.fsub(a, b, flags=_FUSED))
_operator(operator.mul, lambda ll, a, b: ll.fmul(a, b, flags=_FUSED))
_operator(operator.truediv, lambda ll, a, b: ll.fdiv(a, b))
_operator(operator.eq, _comparison("=="))
_operator(operator.gt, _comparison(">"))

spread = _operation(lambda ll, a: a)
total = _operation(_fold, types.float32)
least = _operation(lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b))
most = _operation(lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b))
size, floor, root = _builtin("fabs"), _builtin("floor"), _builtin("sqrt")
_to_bits = _operation(lambda ll, a: ll.sitofp(ll.bitcast(a, _INTEGERS), _FLOATS))
_from_bits = _operation(lambda ll, a: ll.bitcast(ll.fptosi(a, _INTEGERS), _FLOATS))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
    else:
        given = zip([values[1]], [index], strict=True)
    indices = [context.cast(builder, *each, types.intp) for each in given]
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    return builder.bitcast(first, vector.as_pointer()), vector


def _load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector = _address(context, builder, signature, values)
        found = builder.load(address, align=1, typ=vector)
        return found if array.dtype == types.float32 else builder.uitofp(found, _FLOATS)

    return _LANES(array, index), generate


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, vector = _address(context, builder, signature, values)
        lanes = _as_lanes(context, builder, values[2], value)
        stored = lanes if array.dtype == types.float32 else builder.fptoui(lanes, vector)
        builder.store(stored, address, align=1)

    return types.void(array, index, value), generate


# `load(array, index)` and `store(array, index, lanes)` start at an element of a float32 or uint16
# array, and check no bounds. Indices left out are 0.
load, store = intrinsic(_load), intrinsic(_store)


@inner
def add(array: Array, index: Any, lanes: Lanes) -> None:
    store(array, index, load(array, index) + lanes)


@inner
def rough_log2(x: Lanes) -> Lanes:
    """Exact at powers of two and linear between them, so within 0.09. `x` is positive."""
    return _to_bits(x) * (1 / _MANTISSA) - 127


@inner
def log2(x: Lanes) -> Lanes:
    """Within 0.002. `x` is positive."""
    rough = rough_log2(x)
    part = rough - floor(rough)
    return rough + part * (1 - part) * (0.4229 - 0.1563 * part)


@inner
def rough_exp2(x: Lanes) -> Lanes:
    """The inverse of `rough_log2`, with `x` held between -60 and 60."""
    return _from_bits(least(most(x, -60), 60) * _MANTISSA + 127 * _MANTISSA)


@inner
def exp2(x: Lanes) -> Lanes:
    """Within 0.02%."""
    part = x - floor(x)
    return rough_exp2(x - part * (1 - part) * (0.3045 + 0.0782 * part))


@inner
def add_product(
    out: Array, left: Array, steps: tuple[int, int], right: Array, rows: int, depth: int
) -> None:
    """`out[:rows] += left[:rows, :depth] @ right[:depth]`, with `rows` rounded up to eights.

    `steps` are the distances between the rows and between the columns of `left`, in elements.
    """
    down, across = steps
    for r in range(0, rows, 8):
        a, b, c, d = load(out, r), load(out, r + 1), load(out, r + 2), load(out, r + 3)
        e, f, g, h = load(out, r + 4), load(out, r + 5), load(out, r + 6), load(out, r + 7)
        for i in range(depth):
            w, at = load(right, i), r * down + i * across
            a, b = a + w * left.flat[at], b + w * left.flat[at + down]
            c, d = c + w * left.flat[at + 2 * down], d + w * left.flat[at + 3 * down]
            e, f = e + w * left.flat[at + 4 * down], f + w * left.flat[at + 5 * down]
            g, h = g + w * left.flat[at + 6 * down], h + w * left.flat[at + 7 * down]
        store(out, r, a)
        store(out, r + 1, b)
        store(out, r + 2, c)
        store(out, r + 3, d)
        store(out, r + 4, e)
        store(out, r + 5, f)
        store(out, r + 6, g)
        store(out, r + 7, h)
