"""The interface that every learner has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design import keys as sections
from spikewright.model.design.keys import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase, Workload

SYNAPSES_LIMIT = 100_000_000
# Groups of keys, for a learner to name in `ignores`.
RISING_THRESHOLD_KEYS = ("network.threshold_max", "network.threshold_spikes")
SPIKING_KEYS = (
    *RISING_THRESHOLD_KEYS,
    *("network.steps", "network.trace_tau", "neuron", "formats", "hardware", "energy"),
)


@dataclass(frozen=True)
class Shape:
    """The sizes that come from the data. A vector is a raster of one frame."""

    inputs: int
    outputs: int
    frames: int = 1

    def check(self, samples: Array, targets: Array | None = None) -> None:
        """Compiled code checks no index, so nothing of another shape may reach it."""
        wanted = f"Samples must be a uint8 array of shape (count, {self.frames}, {self.inputs})"
        advice = "`codebook.encode` makes one from samples in your own units."
        if not isinstance(samples, np.ndarray):
            raise InputError(f"{wanted}, but are a {type(samples).__name__}. {advice}")
        if samples.dtype != np.uint8 or samples.shape[1:] != (self.frames, self.inputs):
            raise InputError(
                f"{wanted}, but are {samples.dtype} of shape {samples.shape}. {advice}"
            )
        if targets is not None and not (
            isinstance(targets, np.ndarray)
            and targets.shape == samples.shape[:1]
            and targets.dtype.kind in "iu"
            and ((targets >= 0) & (targets < self.outputs)).all()
        ):
            raise InputError(
                f"Give the targets as a NumPy array, with one integer from 0 to {self.outputs - 1} "
                "for each sample."
            )

    def as_vectors(self, samples: Array, targets: Array | None = None) -> Array:
        """Checked samples × inputs. A raster becomes its sum over time, with its peak at 255."""
        self.check(samples, targets)
        if self.frames == 1:
            return np.ascontiguousarray(samples[:, 0])
        sums = samples.sum(axis=1, dtype=np.uint32)
        return np.asarray(sums * 255 // sums.max(axis=1, keepdims=True).clip(1), np.uint8)

    def check_steps(self, steps: int) -> None:
        if steps < self.frames:
            raise InputError(
                f"network.steps = {steps} would skip some of the data's {self.frames} frames. "
                f"The nearest valid value is {self.frames}."
            )


class Learner(ABC):
    """Samples are `uint8` arrays of samples × frames × inputs, and targets are output indices."""

    Rule: ClassVar[type[sections.Rule]] = sections.Rule
    preset: ClassVar[str | None] = None  # the one whose network is tuned for this learner
    ignores: ClassVar[tuple[str, ...]] = ()  # keys and whole sections that have no effect on it
    compares_directions: ClassVar[bool] = False  # so it sees no sample's size without a front end
    codebook: Codebook | None = None  # from the user's units and labels, where those are known
    needs_task_boundaries: bool = False
    is_online: ClassVar[bool] = (
        False  # cutting a task into several calls of `learn` changes nothing
    )
    blocks: Mapping[
        str, int
    ] = {}  # for a rule with no RTL: the copies of each block that it prices
    period: int = 1  # any run of this many samples does every kind of work, in its usual share

    def __init__(self, design: Design, shape: Shape) -> None:
        synapses = design.network.hidden * (shape.inputs + shape.outputs)
        if synapses > SYNAPSES_LIMIT:
            raise InputError(
                f"{shape.inputs} inputs and network.hidden = {design.network.hidden} make "
                f"{synapses:,} synapses, and the limit is {SYNAPSES_LIMIT:,}. Use at most "
                f"{SYNAPSES_LIMIT // (shape.inputs + shape.outputs)} neurons, or fewer inputs."
            )
        self.design = design
        self.shape = shape

    @abstractmethod
    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Learn from a task's samples in order, and tell `advance` each share that is done."""

    @abstractmethod
    def predict(self, samples: Array) -> Array:
        """The output of each sample. Nothing that is learned or random changes."""

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Everything that is retained between samples."""

    @abstractmethod
    def load_state(self, state: dict[str, Array]) -> None:
        """Continue from what `state` returned."""

    def close(self) -> None:  # noqa: B027
        """Free a board or a simulator."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        from spikewright.model.checkpoint import save_checkpoint

        save_checkpoint(self, Path(path))

    def load(self, path: str | Path) -> None:
        """Go on from a checkpoint of the same network."""
        from spikewright.model.checkpoint import load_into

        load_into(self, path)

    @abstractmethod
    def memories(self) -> list[Memory]:
        """The memories that hold its state. A core adds what it needs within a sample."""

    @property
    def state_bytes(self) -> int:
        return sum(memory.size_bytes for memory in self.memories() if memory.retained)

    def passes(self, task_samples: float) -> float:
        """How often each sample of a task is shown."""
        return 1

    def take_events(self, phase: Phase) -> Events:
        """The events counted in a phase since the last call."""
        return {}

    def schedule(self, phase: Phase, events: Events) -> Workload | None:
        """For a rule with no RTL: what one sample's events cost, or None if that is not known."""
        return None

    @property
    def samples_to_record(self) -> int:
        """Enough training samples for every block to see real work."""
        return 100

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        """Work through the samples, and return rows of the inputs that each block saw."""
        return {}


class ArrayLearner(Learner):
    """A learner whose whole state is the arrays in `arrays`."""

    arrays: dict[str, Array]

    def state(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self.arrays.items()}

    def load_state(self, state: dict[str, Array]) -> None:
        for name, array in self.arrays.items():
            array[...] = state[name]
