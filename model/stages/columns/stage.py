"""The model of the front end `columns`."""

import numpy as np

from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.columns.curves import VARYING_COLUMNS, TuningCurves
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import Stage

VALUE_BYTES = 4


def _as_table(samples: Array) -> Array:
    return np.ascontiguousarray(samples[:, 0]).view("<i4")


class ColumnCurves(Stage):
    """A row of a table as tuning curves.

    Its input is the bytes of a signed 32-bit value for each column, low byte first. Its output has
    a channel for each curve of each column.

    Attributes:
        coder: Has each column's range.
    """

    events = (VARYING_COLUMNS,)

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        if input.time > 1 or input.inputs % VALUE_BYTES:
            raise InputError(
                f"front_end.kind = 'columns' takes {VALUE_BYTES} bytes for each column of one row. "
                "`codebook.encode` makes them from samples in your own units."
            )
        self.coder = TuningCurves(input.inputs // VALUE_BYTES)
        self.arrays = {"knots": self.coder.knots}
        self.output = SampleShape(channels=len(self.coder.knots) * self.coder.curves)

    def calibrate(self, samples: Array) -> None:
        """Find each column's range."""
        self.coder.calibrate(_as_table(samples))

    def forward(self, samples: Array) -> Array:
        """The curves that each row lights."""
        self.count(VARYING_COLUMNS, len(samples) * self.coder.varying_columns)
        return self.coder.light(_as_table(samples))

    def memories(self) -> list[Memory]:
        """The knots."""
        return [self.coder.memory]
