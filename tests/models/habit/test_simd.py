import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from nextpick.models.habit.simd import WIDTH, add_product, exp2, load, log2, store, total


def lanes(low, high):
    return arrays(np.float32, WIDTH, elements=st.floats(low, high, width=32))


@njit
def powers_and_logs(x):
    out = np.zeros((2, WIDTH), np.float32)
    store(out, 0, exp2(load(x, 0)))
    store(out, 1, log2(load(out, 0)))
    return out, total(load(x, 0))


@njit
def product(left, steps, right, rows):
    out = np.ones((16, WIDTH), np.float32)
    add_product(out, left, steps, right, rows, len(right))
    return out


@given(lanes(-60, 60))
def test_powers_logs_and_totals_are_as_close_as_promised(x):
    (powers, logs), summed = powers_and_logs(x)
    np.testing.assert_allclose(powers, np.exp2(x), rtol=2e-4)
    np.testing.assert_allclose(logs, np.log2(powers), atol=2e-3)
    np.testing.assert_allclose(summed, x.sum(), atol=1e-3)


@given(lanes(-(2.0**100), 2.0**100))
def test_powers_are_always_finite_and_positive(x):
    powers = powers_and_logs(x)[0][0]
    assert ((powers > 0) & np.isfinite(powers)).all()


@given(st.integers(1, 16), st.integers(1, 9))
def test_products_match_numpy_in_both_layouts(rows, depth):
    rng = np.random.default_rng(rows)
    left, right = rng.random((16, depth), np.float32), rng.random((depth, WIDTH), np.float32)
    for stored, steps in ((left, (depth, 1)), (left.T.copy(), (1, 16))):
        found = product(stored, steps, right, rows)
        np.testing.assert_allclose(found[:rows], (1 + left @ right)[:rows], rtol=1e-5)
