"""The model of the front end `edges`."""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from spikewright.model.chunks import map_rows
from spikewright.model.design.design import Design
from spikewright.model.design.keys import FrontEnd
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import inline, kernel
from spikewright.model.stages.edges.units import PLANES, share, sobel, split_gradient
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import NONZERO_OUTPUTS, Stage

WINDOW = 3  # pixels along each side of the filter
CHANNELS_LIMIT = 4


class Axis(NamedTuple):
    """How the rows, or the columns, of an image are pooled into cells.

    Attributes:
        positions: The pixels that have a neighbour on both sides, and so a gradient.
        cells: The cells that they are pooled into.
        pitch: The positions from one cell's centre to the next.
        first_centre: The position of the first cell's centre.
    """

    positions: int
    cells: int
    pitch: int
    first_centre: int

    @classmethod
    def of(cls, pixels: int, grid: int) -> Self:
        """At most `grid` cells, as close as they can be while their windows cover all pixels."""
        positions = pixels - (WINDOW - 1)
        pitch = math.ceil((positions + 1) / (grid + 1))
        cells = min(math.ceil(positions / pitch), grid)
        return cls(positions, cells, pitch, (positions - 1 - pitch * (cells - 1)) // 2)


@inline
def _pool_row(image: Array, y: int, columns: Axis, sums: Array) -> None:
    """Add the edges of the three rows from `y` to `sums`, which has a spare cell at each end."""
    for x in range(columns.positions):
        cell, offset = divmod(x - columns.first_centre + columns.pitch, columns.pitch)
        for channel in range(image.shape[2]):
            across, down = sobel(
                image[y, x, channel],
                image[y, x + 1, channel],
                image[y, x + 2, channel],
                image[y + 1, x, channel],
                image[y + 1, x + 2, channel],
                image[y + 2, x, channel],
                image[y + 2, x + 1, channel],
                image[y + 2, x + 2, channel],
            )
            if across == 0 and down == 0:
                continue
            straight, along, diagonal, aslant = split_gradient(across, down)
            for plane, strength in ((2 * straight, along), (2 * diagonal + 1, aslant)):
                before, after = share(strength, offset, columns.pitch)
                sums[cell, plane] += before
                sums[cell + 1, plane] += after


@kernel
def _find_edges(images: Array, rows: Axis, columns: Axis, shift: int) -> Array:
    levels = np.empty((len(images), rows.cells, columns.cells, PLANES), np.uint8)
    sums = np.empty((rows.cells + 2, columns.cells + 2, PLANES), np.int64)
    row_sums = np.empty((columns.cells + 2, PLANES), np.int64)
    for number in range(len(images)):
        image = images[number].astype(np.int64)
        sums[:] = 0
        for y in range(rows.positions):
            row_sums[:] = 0
            _pool_row(image, y, columns, row_sums)
            cell, offset = divmod(y - rows.first_centre + rows.pitch, rows.pitch)
            for column in range(1, columns.cells + 1):
                for plane in range(PLANES):
                    before, after = share(row_sums[column, plane], offset, rows.pitch)
                    sums[cell, column, plane] += before
                    sums[cell + 1, column, plane] += after
        for row in range(rows.cells):
            for column in range(columns.cells):
                for plane in range(PLANES):
                    total = sums[row + 1, column + 1, plane]
                    levels[number, row, column, plane] = min(total >> shift, 255)
    return levels


def _check_is_image(shape: SampleShape) -> None:
    if shape.time > 1:
        raise InputError("front_end.kind = 'edges' takes still images, not rasters. Use 'none'.")
    if min(shape.height, shape.width) < WINDOW or shape.channels > CHANNELS_LIMIT:
        raise InputError(
            f"front_end.kind = 'edges' needs images of at least {WINDOW} × {WINDOW} pixels and at "
            f"most {CHANNELS_LIMIT} channels, but a sample is {shape.height} × {shape.width} × "
            f"{shape.channels}. Give an array of samples × height × width, with any channels last "
            "and no negative value."
        )


class Edges(Stage):
    """Sobel gradients in eight directions, pooled with triangular windows onto a grid of cells.

    The edges of all of a pixel's channels add up. The output has a row and a column for each cell,
    and a channel for each direction.

    Attributes:
        rows: How the rows are pooled.
        columns: How the columns are pooled.
        shift: A cell's sum loses this many bits, and is then held to 255.
    """

    class Keys(FrontEnd):
        """The keys of `front_end` for `kind = 'edges'`."""

        grid: int = Field(7, ge=1, le=256, description="The most cells along a side of the image.")

    events = (NONZERO_OUTPUTS,)

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        _check_is_image(input)
        keys = design.front_end
        assert isinstance(keys, self.Keys)
        self.rows = Axis.of(input.height, keys.grid)
        self.columns = Axis.of(input.width, keys.grid)
        self.output = SampleShape(self.rows.cells, self.columns.cells, PLANES)
        # An edge is a line, so its mean over a cell falls as the cell grows. One of half contrast
        # through a cell's centre comes out near 255, whatever the image's size.
        weight = input.channels * (self.rows.pitch * self.columns.pitch) ** 2
        self.shift = round(math.log2(weight / min(self.rows.pitch, self.columns.pitch)))

    def forward(self, samples: Array) -> Array:
        """The pooled edges of each image."""
        shape = self.input
        images = samples.reshape(len(samples), shape.height, shape.width, shape.channels)
        levels = map_rows(
            _find_edges, np.ascontiguousarray(images), self.rows, self.columns, self.shift
        )
        self.count(NONZERO_OUTPUTS, int(np.count_nonzero(levels)))
        return levels.reshape(len(samples), 1, self.output.inputs)
