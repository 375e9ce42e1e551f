"""The front end `edges` in a core. It mirrors `model.stages.edges.stage`."""

import math
from functools import partial
from typing import Any

from amaranth import Value

from spikewright.hw.blocks.edges import EdgeDetector, RowPool, TrianglePool, TriangleShares
from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.stages.edges.line_buffers import LineBuffers
from spikewright.hw.stages.edges.parallel import ParallelPooling, PixelIntake
from spikewright.hw.stages.edges.pooling import sum_bits
from spikewright.hw.stages.edges.serial import SerialPooling
from spikewright.hw.stages.stage import Place
from spikewright.hw.stages.streaming import StreamingStage
from spikewright.hw.stages.streams import StreamFormat
from spikewright.model.stages.edges.stage import Edges
from spikewright.model.stages.edges.units import PLANES, STRENGTH_BITS

INPUT_SLOTS_LIMIT = 4


def _is_serial(model: Edges) -> bool:
    return model.design.hardware.pooling == "serial"


class EdgesHardware(StreamingStage):
    """Works on each row of an image as it arrives, so no memory grows with the image's height.

    `hardware.pooling` chooses between `ParallelPooling` and `SerialPooling`.
    """

    model: Edges

    def __init__(self, model: Edges, place: Place | None = None) -> None:
        self.sends_whole_beats = not _is_serial(model)
        self.slots = PLANES if self.sends_whole_beats else 1
        super().__init__(model, place)

    @classmethod
    def slots_taken(cls, model: Edges, offered: int) -> int:
        """The most that divide a row evenly, and span no more than a cell."""
        channels = model.input.channels
        slots = math.gcd(offered, INPUT_SLOTS_LIMIT, model.input.width * channels)
        while slots > model.columns.pitch * channels:
            slots //= 2
        return 1 if _is_serial(model) else slots

    @classmethod
    def blocks(cls, model: Edges) -> Builders:
        """The detector, and the units that pool across a row and down the rows."""
        row_bits, cell_bits = sum_bits(model)
        pitch = model.columns.pitch
        slots = cls.slots_taken(model, model.design.hardware.slots)
        return {
            "edge_detector": EdgeDetector,
            "shares": partial(TriangleShares, pitch=pitch, value_bits=STRENGTH_BITS),
            "pool_across": partial(
                RowPool,
                slots=slots,
                share_bits=TriangleShares.share_bits(pitch, STRENGTH_BITS),
                sum_bits=row_bits,
            ),
            "pool_down": partial(
                TrianglePool, pitch=model.rows.pitch, value_bits=row_bits, sum_bits=cell_bits
            ),
        }

    def intake(self, parts: Parts, source: StreamFormat) -> Any:
        """Three rows in memory, or the head of a pipeline."""
        return LineBuffers(parts, source) if _is_serial(self.model) else PixelIntake(source)

    def write_program(self) -> None:
        """A loop over the image's rows."""
        SerialPooling(self).write_program()

    def _work(self) -> Value:
        return super()._work() if _is_serial(self.model) else ParallelPooling(self).build()

    def _serve_samples(self) -> Count:
        beats = super()._serve_samples()
        if not _is_serial(self.model):
            self.m.d.comb += self.sample.has_room.eq(self._sender.idle)
            with self.m.If(self.sample.pausing):
                self.m.d.comb += self.working.eq(1)
        return beats
