"""The shapes of samples: between two stages, and as a whole network takes them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array


@dataclass(frozen=True)
class SampleShape:
    """The shape of one sample. In an array, each frame is flat: row by row, then by channel.

    A vector of 12 features is `SampleShape(channels=12)`, and a grey image `SampleShape(28, 28)`.

    Attributes:
        height: Rows of a frame.
        width: Columns of a frame.
        channels: Values at each row and column.
        time: Frames.
    """

    height: int = 1
    width: int = 1
    channels: int = 1
    time: int = 1

    def __post_init__(self) -> None:
        if min(vars(self).values()) < 1:
            raise InputError(f"{self} has no values. Make each size 1 or more.")

    @property
    def inputs(self) -> int:
        """The values in one frame."""
        return self.height * self.width * self.channels


@dataclass(frozen=True)
class Shape:
    """The sizes of a learner's data.

    Attributes:
        inputs: The values in one frame of a sample.
        outputs: The answers that there are to give.
        frames: The frames of a sample. A vector has one, and a *raster* more.
        height: The rows that a frame's inputs form, for a stage that cares.
        width: Their columns.
    """

    inputs: int
    outputs: int
    frames: int = 1
    height: int = field(default=1, compare=False)
    width: int = field(default=1, compare=False)

    @classmethod
    def of(cls, sample: SampleShape, outputs: int) -> Self:
        """For samples of this shape."""
        return cls(sample.inputs, outputs, sample.time, sample.height, sample.width)

    @property
    def sample(self) -> SampleShape:
        """The shape of one sample."""
        channels = self.inputs // (self.height * self.width)
        return SampleShape(self.height, self.width, channels, self.frames)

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

    def check_output(self, output: int) -> None:
        """Refuse anything but the index of an output."""
        if not (isinstance(output, int | np.integer) and 0 <= output < self.outputs):
            raise InputError(f"{output!r} is no output. Give one from 0 to {self.outputs - 1}.")

    def as_vectors(self, samples: Array, targets: Array | None = None) -> Array:
        """Checked samples × inputs. A raster becomes its sum over time, with its peak at 255."""
        self.check(samples, targets)
        if self.frames == 1:
            return np.ascontiguousarray(samples[:, 0])
        sums = samples.sum(axis=1, dtype=np.uint32)
        return np.asarray(sums * 255 // sums.max(axis=1, keepdims=True).clip(1), np.uint8)

    def check_steps(self, steps: int) -> None:
        """Refuse fewer time steps than there are frames to show."""
        if steps < self.frames:
            raise InputError(
                f"network.steps = {steps} would skip some of the data's {self.frames} frames. "
                f"The nearest valid value is {self.frames}."
            )
