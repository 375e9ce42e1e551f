import numba
import numpy as np
import pytest

from spikewright.model.numeric.nonzero import list_nonzero

compiled = numba.njit(lambda flags, indices: list_nonzero(flags, indices))


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 128, 200])
@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_the_list_equals_numpys(size, share):
    generator = np.random.default_rng(size)
    flags = generator.integers(1, 256, size, np.uint8) * (generator.random(size) < share)
    indices = np.zeros(size, np.uint32)
    assert list(indices[: compiled(flags, indices)]) == list(np.flatnonzero(flags))
