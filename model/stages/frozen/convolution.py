"""The linear map before a layer's neurons, in floats."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikewright.model.design.layer_keys import check_layer_size
from spikewright.model.numeric.arithmetic import Array

type Grid = tuple[int, int, int]  # rows, columns and channels
type Pair = tuple[int, int]


def is_uniform(values: Array) -> bool:
    """Whether each channel of a grid of values has one value at all positions."""
    return bool((values == values[0, 0]).all())


@dataclass(frozen=True)
class Convolution:
    """`gain * (kernel over the input) + bias`. A dense map has a kernel as large as its input.

    Attributes:
        input: The shape of what enters.
        kernel: Rows × columns × input channels × output channels.
        gain, bias: One for each output, as rows × columns × channels.
        stride: From one output's window to the next.
        padding: The zeros above and to the left. Those on the far sides follow from the sizes.
    """

    input: Grid
    kernel: Array
    gain: Array
    bias: Array
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)

    @classmethod
    def of(
        cls, input: Grid, kernel: Array, size: Pair, stride: Pair = (1, 1), padding: Pair = (0, 0)
    ) -> Self:
        """With `size` rows and columns of outputs, no bias, and a gain of 1."""
        output = (max(size[0], 0), max(size[1], 0), kernel.shape[3])
        check_layer_size(kernel.shape[:2], kernel.shape[2], output)
        return cls(input, kernel, np.ones(output), np.zeros(output), stride, padding)

    @classmethod
    def identity(cls, grid: Grid) -> Self:
        """Each output is one input."""
        check_layer_size((1, 1), grid[2], grid)
        return cls.of(grid, np.eye(grid[2])[None, None], grid[:2])

    @property
    def output(self) -> Grid:
        """The shape of what leaves."""
        rows, columns, channels = self.bias.shape
        return rows, columns, channels

    @property
    def margins(self) -> list[Pair]:
        """The zeros before and after the input, for its rows and for its columns."""
        reach = [(self.output[n] - 1) * self.stride[n] + self.kernel.shape[n] for n in (0, 1)]
        return [
            (self.padding[n], max(reach[n] - self.padding[n] - self.input[n], 0)) for n in (0, 1)
        ]

    @property
    def is_dense(self) -> bool:
        """Whether each output has a weight of its own for each input."""
        return (
            self.kernel.shape[:2] == self.input[:2]
            and self.output[:2] == (1, 1)
            and not any(self.padding)
        )

    def apply(self, values: Array) -> Array:
        """The outputs for a batch of inputs, in their type."""
        kind = values.dtype
        padded = np.pad(values.reshape(-1, *self.input), [(0, 0), *self.margins, (0, 0)])
        windows = sliding_window_view(padded, self.kernel.shape[:2], axis=(1, 2))
        windows = windows[:, :: self.stride[0], :: self.stride[1]]
        windows = windows[:, : self.output[0], : self.output[1]]
        sums = np.tensordot(windows, self.kernel.astype(kind), ((4, 5, 3), (0, 1, 2)))
        return np.asarray(sums * self.gain.astype(kind) + self.bias.astype(kind))

    def scaled(self, factor: Array) -> Self:
        """With each output multiplied by its `factor`."""
        return replace(self, gain=self.gain * factor, bias=self.bias * factor)

    def fed(self, factor: Array, offset: Array) -> Self | None:
        """The same map of `factor * input + offset`, or None if no one kernel gives that."""
        if not (self.is_dense or is_uniform(factor)):
            return None
        factor = factor if self.is_dense else factor[:1, :1]
        return replace(self, kernel=self.kernel * factor[..., None], bias=self.apply(offset)[0])

    def after(self, first: Convolution) -> Self | None:
        """One map that does `first` and then this, or None if there is none."""
        is_pointwise = first.kernel.shape[:2] == first.stride == (1, 1) and not any(first.padding)
        second = self.fed(first.gain, first.bias)
        if second is None or (np.any(self.margins) and not is_pointwise):
            return None
        rows, columns, channels, _ = first.kernel.shape
        size = [
            (self.kernel.shape[n] - 1) * first.stride[n] + first.kernel.shape[n] for n in (0, 1)
        ]
        check_layer_size(tuple(size), channels, self.output)
        kernel = np.zeros((*size, channels, self.output[2]))
        for row, column in np.ndindex(self.kernel.shape[:2]):
            corner = kernel[row * first.stride[0] :, column * first.stride[1] :]
            corner[:rows, :columns] += first.kernel @ second.kernel[row, column]
        return replace(
            second,
            input=first.input,
            kernel=kernel,
            stride=(first.stride[0] * self.stride[0], first.stride[1] * self.stride[1]),
            padding=(first.padding[0] + self.padding[0], first.padding[1] + self.padding[1]),
        )
