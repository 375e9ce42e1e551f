"""States and samples that a core must handle, but that real data seldom gives."""

import numpy as np

from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape

_SAMPLES = 12
# A prediction shows only its label, so it takes many for a small fault to tip one.
UNSEEN_SAMPLES = 36
# That a memory gets made-up values. Close races are commonest in a state that is left as it is.
_FILL_CHANCES = (0.0, 0.2, 0.7)
_PART_TRAINED_CHANCE = 0.3


def _noise(shape: Shape, count: int, generator: np.random.Generator) -> Array:
    """Samples of every strength and density."""
    size = (count, shape.frames, shape.inputs)
    noise = generator.integers(256, size=size) >> generator.integers(7, size=(count, 1, 1))
    noise *= generator.random(size) < 1.5 * generator.random((count, 1, 1))
    return noise.astype(np.uint8)


def _part_trained(model: Learner, generator: np.random.Generator) -> dict[str, Array]:
    """The state after noise in only some classes, so that the others have still to arrive."""
    shape = model.shape
    classes = generator.choice(shape.outputs, generator.integers(1, shape.outputs + 1))
    count = int(generator.integers(1, 3 * _SAMPLES))
    trial = Network(model.design, shape)
    trial.learn(_noise(shape, count, generator), generator.choice(classes, count))
    return trial.state()


def _fill(memory: Memory, values: Array, generator: np.random.Generator) -> Array:
    """New contents for a memory that holds `values`, in one of four patterns."""
    low = -(1 << (memory.bits - 1)) * memory.signed
    high = memory.highest or low + (1 << memory.bits) - 1
    uniform = generator.integers(low, high + 1, values.shape)
    places = generator.integers(memory.bits, size=values.shape)
    few = generator.random(values.shape) < 0.3
    patterns = (
        uniform,
        uniform >> places,  # every magnitude
        values ^ (few << places),  # one bit away from the usual, so that this bit decides
        values[generator.integers(len(values))] + few,  # rows nearly alike: ties and close calls
    )
    return np.clip(patterns[generator.integers(len(patterns))], low, high)


def random_state(
    model: Learner, start: dict[str, Array], generator: np.random.Generator
) -> dict[str, Array]:
    """`start`, or a state from early in training, with made-up values in some of its memories."""
    fill_chance = generator.choice(_FILL_CHANCES)
    if model.is_online and generator.random() < _PART_TRAINED_CHANCE:
        start = _part_trained(model, generator)
        fill_chance = max(_FILL_CHANCES)
    state = {name: array.copy() for name, array in start.items()}
    for memory in model.memories():
        if not memory.dependent and generator.random() < fill_chance:
            state[memory.name][...] = _fill(memory, state[memory.name], generator)
    if "samples_learned" in state:  # just short of a carry into some bit
        state["samples_learned"][0] = max((1 << int(generator.integers(4, 32))) - _SAMPLES // 2, 0)
    return state


def random_samples(
    shape: Shape, real: Array, generator: np.random.Generator, count: int = _SAMPLES
) -> tuple[Array, Array]:
    """Some of the `real` samples, noise, and a blank and a full one; and random targets."""
    samples = _noise(shape, count, generator)
    samples[::3] = real[generator.integers(len(real), size=len(samples[::3]))]
    samples[1] = 0
    samples[2] = 255
    return samples, generator.integers(generator.integers(1, shape.outputs + 1), size=count)
