"""The model of the front end `events`."""

import numpy as np
from pydantic import Field

from spikewright.model.data.events.words import FIELDS, TICK_BITS, WORD_BYTES
from spikewright.model.design.design import Design
from spikewright.model.design.keys import FrontEnd, PowerOfTwo
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import NONZERO_OUTPUTS, PACKET_UNITS, Stage, count_units

COUNTED_EVENTS = "counted_events"  # those that are on the sensor
POLARITIES = 2


class EventCounts(Stage):
    """Counts address events by slice of time, cell of the sensor, and polarity.

    Its input is the bytes of a word for each event. A word of zeros is none. The counts are
    shifted so that the highest has 8 bits, and a sensor's sensitivity thus matters little.

    Attributes:
        cell_shift: A cell has 2**this pixels along each side.
        slice_shift: A slice has 2**this ticks.
        across: The cells in a row.
        down: The rows of cells.
    """

    class Keys(FrontEnd):
        """The keys of `front_end` for `kind = 'events'`."""

        cells: int = Field(100, ge=1, le=65536, description="The most cells that pixels pool into.")
        slices: PowerOfTwo = Field(4, description="Stretches of time that events are counted in.")

    events = (PACKET_UNITS, COUNTED_EVENTS, NONZERO_OUTPUTS)

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        keys = design.front_end
        assert isinstance(keys, self.Keys)
        if not design.data.sensor_size or input.time > 1 or input.inputs % WORD_BYTES:
            raise InputError(
                "front_end.kind = 'events' takes address events. Give N-MNIST files, or arrays "
                "with the fields x, y, t and p."
            )
        last_x, last_y = (side - 1 for side in design.data.sensor_size)
        self.cell_shift = 0
        while ((last_x >> self.cell_shift) + 1) * ((last_y >> self.cell_shift) + 1) > keys.cells:
            self.cell_shift += 1
        self.across = (last_x >> self.cell_shift) + 1
        self.down = (last_y >> self.cell_shift) + 1
        self.slice_shift = TICK_BITS - (keys.slices.bit_length() - 1)
        self.output = SampleShape(keys.slices * self.down, self.across, POLARITIES)

    def forward(self, samples: Array) -> Array:
        """The scaled counts of each recording."""
        words = np.ascontiguousarray(samples[:, 0]).view("<u4")
        column = FIELDS["x"].of(words) >> self.cell_shift
        row = FIELDS["y"].of(words) >> self.cell_shift
        counted = (FIELDS["is_event"].of(words) > 0) & (column < self.across) & (row < self.down)
        row += (FIELDS["tick"].of(words) >> self.slice_shift) * self.down
        places = (row * self.across + column) * POLARITIES + FIELDS["polarity"].of(words)
        inputs = self.output.inputs
        places += np.arange(len(words), dtype=np.uint32)[:, None] * inputs
        counts = np.bincount(places[counted], minlength=len(words) * inputs).reshape(-1, 1, inputs)
        _, top_bits = np.frexp(counts.max(axis=2, keepdims=True))
        levels = counts << 8 >> top_bits
        self.count(PACKET_UNITS, count_units(words))
        self.count(COUNTED_EVENTS, int(np.count_nonzero(counted)))
        self.count(NONZERO_OUTPUTS, int(np.count_nonzero(levels)))
        return np.asarray(levels)
