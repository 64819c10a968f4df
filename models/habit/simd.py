"""Sixteen float32 values as one, for compiled code.

Numba leaves short loops scalar. `Vector` is an LLVM vector, which becomes the widest instructions
that the processor has. Arithmetic mixes vectors and numbers. A comparison gives 1 or 0 a lane.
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
Vector = Any
Array = Any
Record = Any
Eight = tuple[Vector, ...]

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_LANE_NUMBERS = _FLOATS([float(lane) for lane in range(WIDTH)])
_FUSED = ("contract",)
_MANTISSA = 2.0**23
_FIRST_EIGHT = np.arange(8)


class VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = VectorType("Vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def floats(**shapes: tuple[int, ...]) -> list[tuple[str, str, tuple[int, ...]]]:
    """Fields of a record."""
    return [(name, "<f4", shape) for name, shape in shapes.items()]


def aligned(kind: np.dtype[Any], count: int = 1) -> Array:
    """Zeroed records that start on a cache line, which vectors are read fastest from."""
    raw = np.zeros(count * kind.itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: count * kind.itemsize].view(kind)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return _pick(builder, single, [0] * WIDTH)


def _operation(emit: Callable[..., Any], result: Any = _VECTOR) -> Any:
    """A compiled function of one to three arguments, each a vector or a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *each) for each in given))

    typers = (
        lambda typing, a: (result(a), generate),
        lambda typing, a, b: (result(a, b), generate),
        lambda typing, a, b, c: (result(a, b, c), generate),
    )
    return intrinsic(typers[emit.__code__.co_argcount - 2])


def _operator(symbol: Any, emit: Callable[..., Any]) -> None:
    apply = _operation(emit)
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None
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

splat = _operation(lambda ll, a: a)
total = _operation(_fold, types.float32)
minimum = _operation(lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b))
maximum = _operation(lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b))
# `first(n, a, b)` has the first `n` lanes of `a`, and the rest of `b` to the bit.
first = _operation(lambda ll, n, a, b: ll.select(ll.fcmp_ordered("<", _LANE_NUMBERS, n), a, b))
absolute, floor, sqrt = _builtin("fabs"), _builtin("floor"), _builtin("sqrt")
_to_bits = _operation(lambda ll, a: ll.sitofp(ll.bitcast(a, _INTEGERS), _FLOATS))
from_bits = _operation(lambda ll, a: ll.bitcast(ll.fptosi(a, _INTEGERS), _FLOATS))


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
    else:
        given = zip([values[1]], [index], strict=True)
    indices = [context.cast(builder, *each, types.intp) for each in given]
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH)
    element = _element(context, builder, signature, values)
    return builder.bitcast(element, vector.as_pointer()), vector


def _load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector = _address(context, builder, signature, values)
        found = builder.load(address, align=1, typ=vector)
        return found if array.dtype == types.float32 else builder.uitofp(found, _FLOATS)

    return _VECTOR(array, index), generate


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, _ = _address(context, builder, signature, values)
        builder.store(_as_vector(context, builder, values[2], value), address, align=1)

    return types.void(array, index, value), generate


def _shift(typing: Any, array: Any, start: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        source = _element(context, builder, signature, values)
        target = builder.gep(source, [ir.IntType(32)(1)])
        cgutils.raw_memmove(builder, target, source, values[2], size)

    return types.void(array, start, types.intp), generate


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, number = _element(context, builder, signature, values), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(2), number(1)])  # Data, to be read.

    return types.void(array, index), generate


def _array_at(typing: Any, buffer: Any, offset: Any, shape: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        from numba.np.arrayobj import populate_array  # Slow to import, and only for compiling.

        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        sizes = cgutils.unpack_tuple(builder, values[2])
        strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
        for size in sizes[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.bitcast(_element(context, builder, signature, values), item.as_pointer())
        populate_array(array, data, sizes, strides, strides[-1], None)
        return array._getvalue()

    return kind(buffer, offset, types.UniTuple(types.intp, len(shape)), dtype), generate


# None of these checks bounds. `load(array, index)` and `store(array, index, vector)` start at an
# element, and indices left out are 0. `store` takes float32 arrays, and `load` unsigned ones too.
load, store = intrinsic(_load), intrinsic(_store)
# `shift(array, start, count)` moves that many elements up by one.
shift = intrinsic(_shift)
# `prefetch(array, index)` starts bringing a byte's cache line from memory.
prefetch = intrinsic(_prefetch)
# `array_at(buffer, offset, shape, dtype)` is a view of bytes.
array_at = intrinsic(_array_at)


@inner
def add(array: Array, index: Any, vector: Vector) -> None:
    store(array, index, load(array, index) + vector)


@inner
def rough_log2(x: Vector) -> Vector:
    """Exact at powers of two and linear between them, so within 0.09. `x` is positive."""
    return _to_bits(x) * (1 / _MANTISSA) - 127


@inner
def log2(x: Vector) -> Vector:
    """Within 0.002. `x` is positive."""
    rough = rough_log2(x)
    part = rough - floor(rough)
    return rough + part * (1 - part) * (0.4229 - 0.1563 * part)


@inner
def rough_exp2(x: Vector) -> Vector:
    """The inverse of `rough_log2`, with `x` held between -60 and 60."""
    return from_bits(minimum(maximum(x, -60), 60) * _MANTISSA + 127 * _MANTISSA)


@inner
def exp2(x: Vector) -> Vector:
    """Within 0.02%."""
    part = x - floor(x)
    return rough_exp2(x - part * (1 - part) * (0.3045 + 0.0782 * part))


@inner
def eight_products(
    sums: Eight, left: Array, start: int, steps: tuple[int, int], right: Array, columns: Any
) -> Eight:
    """`sums + left[start : start + 8, columns] @ right[columns]`.

    `steps` are the distances between the rows and between the columns of `left`, in elements.
    """
    (a, b, c, d, e, f, g, h), (down, across) = sums, steps
    for column in columns:
        w, at = load(right, column), start * down + column * across
        a, b = a + w * left.flat[at], b + w * left.flat[at + down]
        c, d = c + w * left.flat[at + 2 * down], d + w * left.flat[at + 3 * down]
        e, f = e + w * left.flat[at + 4 * down], f + w * left.flat[at + 5 * down]
        g, h = g + w * left.flat[at + 6 * down], h + w * left.flat[at + 7 * down]
    return a, b, c, d, e, f, g, h


@inner
def gather(vectors: Array, rows: Array, at: int) -> Eight:
    """The vectors that `rows` names, from its element `at` on."""
    return (
        load(vectors, rows[np.uintp(at)]), load(vectors, rows[np.uintp(at + 1)]),
        load(vectors, rows[np.uintp(at + 2)]), load(vectors, rows[np.uintp(at + 3)]),
        load(vectors, rows[np.uintp(at + 4)]), load(vectors, rows[np.uintp(at + 5)]),
        load(vectors, rows[np.uintp(at + 6)]), load(vectors, rows[np.uintp(at + 7)]),
    )  # fmt: skip


@inner
def store_eight(out: Array, start: int, vectors: Eight) -> None:
    for nth in range(8):
        store(out, start + nth, vectors[nth])


@inner
def add_product(
    out: Array, left: Array, steps: tuple[int, int], right: Array, rows: int, depth: int
) -> None:
    """`out[:rows] += left[:rows, :depth] @ right[:depth]`, with `rows` rounded up to eights."""
    for start in range(0, rows, 8):
        sums = gather(out[start:], _FIRST_EIGHT, 0)
        store_eight(out, start, eight_products(sums, left, start, steps, right, range(depth)))
