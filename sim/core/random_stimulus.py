"""States and samples that a core must handle, but that real data seldom gives."""

import numpy as np

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.learner import Learner, Shape

_TIED_TO_OTHERS = ("classes", "class_sizes", "spike_counts")
_SAMPLES = 12


def random_state(
    model: Learner, start: dict[str, Array], generator: np.random.Generator
) -> dict[str, Array]:
    """`start`, with some memories full of values of every magnitude."""
    state = {name: array.copy() for name, array in start.items()}
    for memory in model.memories():
        array = state[memory.name]
        low = -(1 << (memory.bits - 1)) * memory.signed
        if not memory.name.endswith(_TIED_TO_OTHERS) and generator.random() < 0.4:
            high = memory.highest or low + (1 << memory.bits) - 1
            shifts = generator.integers(memory.bits, size=array.shape) * generator.integers(2)
            array[...] = generator.integers(low, high + 1, array.shape) >> shifts
    if "samples_learned" in state:  # just short of a carry into some bit
        state["samples_learned"][0] = max((1 << int(generator.integers(4, 32))) - _SAMPLES // 2, 0)
    return state


def random_samples(
    shape: Shape, real: Array, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Real ones, noise of every strength and density, and a blank and a full one, at any label."""
    size = (_SAMPLES, shape.frames, shape.inputs)
    noise = generator.integers(256, size=size) >> generator.integers(7, size=(_SAMPLES, 1, 1))
    noise *= generator.random(size) < 1.5 * generator.random((_SAMPLES, 1, 1))
    samples = noise.astype(np.uint8)
    samples[::3] = real[generator.integers(len(real), size=len(samples[::3]))]
    samples[1] = 0
    samples[2] = 255
    return samples, generator.integers(generator.integers(1, shape.outputs + 1), size=_SAMPLES)
