import numba
import numpy as np
import pytest

from spikewright.model.numeric.tiled_matrix import TiledMatrix, multiply

compiled = numba.njit(lambda *arguments: multiply(*arguments))


@pytest.mark.parametrize(("kind", "bits"), [(np.int16, 16), (np.int32, 20)])
@pytest.mark.parametrize("shape", [(1, 1), (31, 7), (32, 64), (97, 301), (40, 9001)])
def test_the_product_equals_numpys_even_where_a_sum_passes_32_bits(kind, bits, shape):
    generator = np.random.default_rng(0)
    matrix = generator.integers(-(1 << bits - 1), 1 << bits - 1, shape).astype(kind)
    matrix[0] = (1 << bits - 1) - 1
    vector = (15 * (generator.random(shape[1]) < 0.7)).astype(kind)
    rows = np.union1d(0, generator.integers(shape[0], size=shape[0])).astype(np.uint32)
    totals = np.full(len(rows), -1)
    count = compiled(TiledMatrix.of(matrix), rows, vector, 1 << (28 - bits), totals)
    assert count == np.count_nonzero(vector)
    assert list(totals) == list(matrix[rows].astype(np.int64) @ vector)
