"""The model of one stage: a step of a network, from one sample's levels to the next stage's."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.design.design import Design
from spikewright.model.design.keys import FrontEnd
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase
from spikewright.model.stages.shapes import SampleShape

NONZERO_INPUTS = "nonzero_inputs"  # every stage counts these: inputs that any frame lights
NONZERO_OUTPUTS = "nonzero_outputs"
PACKET_UNITS = "packet_units"  # the values that a packet holds, where it may end early
_CHUNK_VALUES = 1 << 22


def count_units(values: Array) -> int:
    """The `PACKET_UNITS` of samples × values: all up to each one's last that is not 0, or one."""
    is_nonzero = values != 0
    is_nonzero[:, 0] = True
    return int(is_nonzero.size - is_nonzero[:, ::-1].argmax(axis=1).sum())


class Stage(ABC):
    """A stage's integer model, which is the specification of its hardware.

    Samples are `uint8` arrays of samples × time × inputs. The model counts *events*, such as spikes
    or weights used. What those cost in words and cycles is for its hardware's schedule to say.

    A subclass sets `output` in its constructor, defines `forward`, and lists its `events`.

    Args:
        design: The whole design. A front end's own keys are `design.front_end`.
        input: The shape of a sample that enters.

    Attributes:
        output: The shape of a sample that leaves.
        arrays: What the stage keeps between samples, by name: one array for each of `memories`.
    """

    Keys: ClassVar[type[FrontEnd]] = FrontEnd
    events: ClassVar[tuple[str, ...]] = ()
    arrays: Mapping[str, Array] = {}

    def __init__(self, design: Design, input: SampleShape) -> None:
        self.design = design
        self.input = input
        self.output = input
        self._counts: dict[Phase, Counter[str]] = {"train": Counter(), "inference": Counter()}
        self._phase: Phase = "inference"

    @abstractmethod
    def forward(self, samples: Array) -> Array:
        """The samples that leave, with values from 0 to 255. Nothing that is kept may change."""

    def calibrate(self, samples: Array) -> None:  # noqa: B027
        """Set any ranges or scales in `arrays`, from training samples and before any is learned."""

    def run(self, samples: Array, phase: Phase) -> Array:
        """`forward`, with its events counted under `phase`, and its result checked."""
        self._phase = phase
        self._counts[phase][NONZERO_INPUTS] += int(np.count_nonzero(samples.any(axis=1)))
        levels = np.asarray(self.forward(samples))
        wanted = (len(samples), self.output.time, self.output.inputs)
        fits = levels.dtype.kind in "biu" and ((levels >= 0) & (levels <= 255)).all()
        if levels.shape != wanted or not fits:
            raise InputError(
                f"{type(self).__name__}.forward must give whole numbers from 0 to 255 in the shape "
                f"{wanted}, but gave {levels.dtype} of shape {levels.shape}. Correct either."
            )
        return np.ascontiguousarray(levels, np.uint8)

    def run_in_chunks(self, samples: Array, phase: Phase) -> Array:
        """`run` on a few samples at a time, which bounds the memory that `forward` needs."""
        size = max(1, _CHUNK_VALUES // (self.input.time * self.input.inputs))
        rows = list(chunks(len(samples), size)) or [slice(0)]
        return np.concatenate([self.run(samples[part], phase) for part in rows])

    def count(self, event: str, times: int) -> None:
        """Note, within `forward`, that one of `events` happened this many times."""
        if event not in self.events:
            raise InputError(f"{type(self).__name__} counts '{event}'. Add that to its `events`.")
        self._counts[self._phase][event] += int(times)

    def take_events(self, phase: Phase) -> Events:
        """The events counted in a phase since the last call."""
        counts = self._counts[phase]
        return {event: counts.pop(event, 0) for event in (NONZERO_INPUTS, *self.events)}

    def memories(self) -> list[Memory]:
        """The memories that hold its state. Its hardware adds what it needs within a sample."""
        return []

    def state(self) -> dict[str, Array]:
        """A copy of everything that is kept between samples."""
        return {name: array.copy() for name, array in self.arrays.items()}

    def load_state(self, state: dict[str, Array]) -> None:
        """Continue from what `state` returned."""
        for name, array in self.arrays.items():
            array[...] = state[name]
