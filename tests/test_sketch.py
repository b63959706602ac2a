import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unsmear as us

N = 400_000
SAMPLES = {
    "normal": lambda rng: rng.normal(size=N),
    "sorted": lambda rng: np.sort(rng.normal(size=N)),
    "cauchy": lambda rng: rng.standard_cauchy(N),
    "lognormal": lambda rng: rng.lognormal(0, 4, N),
    "offset": lambda rng: np.r_[1e9 + rng.normal(size=N - 2), -5, 1e30],
    "tiny": lambda rng: 1e-9 * rng.normal(size=N),
    "integers": lambda rng: rng.integers(-40, 200, N),
    "tenths": lambda rng: np.round(rng.normal(0, 30, N), 1),
    "float32": lambda rng: rng.gamma(2, size=N).astype(np.float32),
    "rounded, then not": lambda rng: np.r_[rng.integers(0, 9, N // 2), rng.normal(size=N // 2)],
}


def assert_same(a, b):
    assert (a.n, a.cells.shift) == (b.n, b.cells.shift)
    cells = [s.cells for s in (a, b)]
    if cells[0].variance is not None:
        cells = [c[np.lexsort([c.y, c.class_keys()])] for c in cells]
    for left, right in zip(*(c.columns for c in cells), strict=True):
        assert (left is None) == (right is None)
        if left is not None:
            assert_allclose(left, right, rtol=1e-6)  # a 65,536th of a bin


@pytest.mark.parametrize("name", SAMPLES)
def test_bins_ignore_order_and_chunking_and_keep_the_bulk_sharp(name):
    rng = np.random.default_rng(1)
    y = SAMPLES[name](rng)
    whole = us.Sketch.of(y)
    # Small parts are sorted into bins, and the whole goes through the dense table.
    assert_same(whole, sum(us.Sketch.of(part) for part in np.array_split(rng.permutation(y), 7)))
    assert whole.cells.weight.sum() == N
    assert len(pickle.dumps(whole)) < 600_000
    at = np.quantile(np.unique(y).astype(float), np.linspace(0.02, 0.98, 97))
    below = np.r_[0, np.cumsum(whole.cells.weight)][np.searchsorted(whole.cells.y, at, "right")]
    assert_allclose(below / N, np.searchsorted(np.sort(y), at, "right") / N, atol=3e-4)


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("extra", ["weights", "sd", "sd and weights", "repeats"])
def test_weights_sds_and_repeats_merge_and_keep_their_sums(extra, rounded):
    rng = np.random.default_rng(2)
    y = rng.normal(3, 5, (N, 3) if extra == "repeats" else N)
    y = np.round(y) if rounded else y
    if extra == "repeats":
        y[: N // 2 : 3, 1:] = np.nan
    columns = {name: rng.lognormal(size=N) for name in ("sd", "weights") if name in extra}
    whole = us.Sketch.of(y, **columns)
    parts = np.array_split(rng.permutation(N), 5)
    merged = sum(us.Sketch.of(y[p], **{k: v[p] for k, v in columns.items()}) for p in parts)
    if not (rounded and extra == "repeats"):  # there, rounding error decides ties between classes
        assert_same(whole, merged)

    cells, weights = whole.cells, columns.get("weights", np.ones(N))
    means = np.nanmean(y, axis=1) if extra == "repeats" else y
    assert_allclose(cells.weight @ cells.y, weights @ means)
    if "weights" in extra:
        assert_allclose(cells.weight2.sum(), weights @ weights)
    if "sd" in extra:
        assert_allclose(cells.weight @ cells.variance, weights @ columns["sd"] ** 2)
    if extra == "repeats":
        squares = np.nansum((y - means[:, None]) ** 2)
        assert_allclose(cells.weight @ (cells.variance * (cells.repeats - 1)), squares)


@given(st.lists(st.floats(-1e12, 1e12), max_size=40), st.integers(0, 40))
def test_small_samples_stay_exact(values, cut):
    merged = us.Sketch.of(values[:cut]) + us.Sketch.of(values[cut:])
    assert_array_equal(np.repeat(merged.cells.y, merged.cells.weights.astype(int)), sorted(values))


def test_rounded_values_stay_exact_at_any_size():
    y = SAMPLES["tenths"](np.random.default_rng(3))
    values, counts = np.unique(y, return_counts=True)
    cells = us.Sketch.of(y).cells
    assert_array_equal(cells.y, values)
    assert_array_equal(cells.weight, counts)


def test_counts_stay_exact_past_32_bits():
    sketch = us.Sketch.of([1.0, 2.0, 2.0])
    for _ in range(33):
        sketch += sketch
    sketch += us.Sketch.of([1.0])
    assert sketch.n == 3 * 2**33 + 1
    assert sketch.cells.weight.tolist() == [2**33 + 1, 2**34]


def test_a_bad_row_deep_in_a_large_array_is_named():
    y = np.random.default_rng(4).normal(size=N)
    y[300_000] = np.nan
    with pytest.raises(us.InputError, match="row 300,000"):
        us.Sketch.of(y)
    assert us.Sketch.of(y, nan_policy="omit").ledger.left_out == {"a missing value": 1}


@pytest.mark.parametrize("other", [{"sd": 1.0}, {"weights": [1, 2]}, {"transform": "log"}])
def test_unlike_sketches_do_not_merge(other):
    with pytest.raises(us.InputError, match="same arguments"):
        us.Sketch.of([1, 2]) + us.Sketch.of([3, 4], **other)


@pytest.mark.parametrize(
    ("counts", "edges", "cause"),
    [([1, 2], [0, 1], "centres"), ([1, 2], [0, 2, 1], "increasing"), ([0.5], [0, 1], "whole")],
)
def test_bad_histograms_are_refused(counts, edges, cause):
    with pytest.raises(us.InputError, match=cause):
        us.Sketch.from_histogram(counts, edges)
