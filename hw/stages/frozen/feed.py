"""From the sample in a stage's buffer to the first frozen layer's list of inputs."""

import math

import numpy as np
from amaranth import Mux, Value

from spikewright.hw.blocks.logic import times
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.frozen.spike_list import SpikeList
from spikewright.hw.stages.sample_buffer import NONZERO_INPUTS
from spikewright.hw.stages.stage import StageHardware
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.stages.frozen.chain import LISTED_INPUTS, Chain
from spikewright.model.stages.frozen.plan import feed_order, feed_places


class Feed:
    """Lists the nonzero levels of one frame at a time.

    A dense layer takes them as the buffer has them. For any other, they are first spread out in
    a memory, which is then read position by position.

    Attributes:
        list: What the first layer reads.
    """

    def __init__(self, stage: StageHardware, chain: Chain) -> None:
        self._stage = stage
        self._chain = chain
        plan = chain.plans[0]
        grid = plan.structure.input
        self._size = math.prod(grid)
        self._order = feed_order(chain.keys, grid)
        self.list = SpikeList(stage, "input", self._size, VALUE_BITS, plan)
        is_in_order = (feed_places(chain.keys, grid) == np.arange(self._size)).all()
        is_direct = plan.is_dense and is_in_order and not chain.keys.feed.unrolled
        self._spread = (
            None if is_direct else stage.parts.scratch("input.frame", self._size, VALUE_BITS)
        )

    def restart(self) -> None:
        """The steps that begin a sample. Its frames all write the same places, so one wipe does."""
        if self._spread:
            with self._stage.program.each("wipe", self._size) as item:
                item.write(self._spread, item["index"], 0)

    def _spread_out(self, frame: Value | int, first: Value | int) -> None:
        assert self._spread
        sample = self._stage.sample
        listed = NONZERO_INPUTS * sample.frames
        with self._stage.program.each("spread", sample.listed, listed) as item:
            sample.fetch(item, frame)
            item.write(self._spread, item["row"] + first, item["level"])

    def _scan(self) -> None:
        assert self._spread
        p = self._stage.program
        (positions, position_stride), (signs, sign_stride), (channels, stride) = self._order
        place = p.register("scan_place", range(self._size + 1))
        channel = p.register("scan_channel", range(channels + 1))
        sign = p.register("scan_sign")
        position = p.register("scan_position", range(positions + 1))
        closed = p.count * positions
        p.set(place.eq(0), channel.eq(0), sign.eq(0), position.eq(0))
        with p.each("scan", self._size) as item:
            ends_part = channel == channels - 1
            item["ends"] = ends_part & (sign == signs - 1)
            to_sign = sign_stride - (channels - 1) * stride
            to_position = position_stride - (signs - 1) * sign_stride - (channels - 1) * stride
            jump = Mux(item["ends"], to_position, Mux(ends_part, to_sign, stride))
            item.set(place.eq(place + jump), channel.eq(Mux(ends_part, 0, channel + 1)))
            item.set_if(ends_part, sign.eq(~item["ends"]))
            item["level"] = item.fetch(self._spread, place)
            item.tick()
            with item.when(item["level"], event(LISTED_INPUTS)):
                self.list.append(item, row=item["index"], level=item["level"])
            if self.list.starts:
                item.tick()
                with item.when(item["ends"], closed):
                    self.list.close_position(item, position)
                    item.set(position.eq(position + 1))

    def show(self, frame: Value | int) -> None:
        """The steps that list a frame."""
        p = self._stage.program
        sample = self._stage.sample
        self.list.restart()
        if not self._spread:
            with p.each("feed", sample.listed, NONZERO_INPUTS * sample.frames) as item:
                sample.fetch(item, frame)
                with item.when(item["level"], event(LISTED_INPUTS)):
                    self.list.append(item, row=item["row"], level=item["level"])
        elif self._chain.keys.feed.unrolled:
            with p.repeat("column", sample.frames) as column:
                self._spread_out(column, times(column, sample.inputs))
            self._scan()
        else:
            self._spread_out(frame, 0)
            self._scan()
        p.tick()
