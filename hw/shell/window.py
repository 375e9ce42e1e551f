"""The host's way to every value that the stages keep: through one register, or as a stream."""

from itertools import accumulate, pairwise
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.sequencer.words import streamed_value_bytes, streamed_word_bytes
from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import Bus
from spikewright.hw.stages.stage import StageHardware


class Window:
    """Points at one value of one memory, and moves on with each access.

    Attributes:
        dumping: A memory is leaving as a stream.
    """

    def __init__(self, m: Module, bus: Bus, stages: list[StageHardware]) -> None:
        self.m = m
        self._bus = bus
        self._stages = [stage for stage in stages if stage.retained]
        self._rams = [ram for stage in stages for ram in stage.retained]
        rams = self._rams
        self._chosen = Signal(len(rams), name="window_memory")
        self._word = Signal(range(max(ram.depth for ram in rams) + 1), name="window_word")
        self._lane = Signal(range(max(2, *(ram.lanes for ram in rams))), name="window_lane")
        self._sizes = [streamed_word_bytes(ram.memory, ram.lanes) for ram in rams]
        self._byte = Signal(range(max(self._sizes)), name="window_byte")  # in a streamed word
        self._inside = Signal(name="window_inside")
        self.dumping = Signal(name="dumping")
        ends = accumulate((len(stage.retained) for stage in self._stages), initial=0)
        self._own_bits = [self._chosen[first:end] for first, end in pairwise(ends)]
        self._point()
        self._serve_data()

    def _of_chosen(self, conditions: list[Value]) -> Value:
        return any_of(
            chosen & holds for chosen, holds in zip(self._chosen, conditions, strict=True)
        )

    def _from_stages(self, member: str) -> Value:
        pairs = zip(self._own_bits, self._stages, strict=True)
        return select([(bits.any(), getattr(stage.host, member)) for bits, stage in pairs], 32)

    def _drive(self, **members: Value) -> None:
        for stage in self._stages:
            self.m.d.comb += [getattr(stage.host, name).eq(each) for name, each in members.items()]

    def _point(self) -> None:
        m = self.m
        fields = registers.WINDOW.fields
        with m.If(self._bus.add(registers.WINDOW, possible=~self.dumping)):
            number, first = (self._bus.axi.wdata[fields[name].span] for name in ("memory", "word"))
            fits = ~first[len(self._word) :].any()
            m.d.sync += self._chosen.eq(Cat(fits & (number == n) for n in range(len(self._rams))))
            m.d.sync += [self._word.eq(first), self._lane.eq(0), self._byte.eq(0)]
        # A register suffices: the word changes at least two cycles before the next access.
        m.d.sync += self._inside.eq(self._of_chosen([self._word < r.depth for r in self._rams]))
        for bits, stage in zip(self._own_bits, self._stages, strict=True):
            m.d.comb += stage.host.memory.eq(bits)

    def _serve_data(self) -> None:
        axi = self._bus.axi
        possible = self._inside & ~self.dumping
        writes = self._bus.add(registers.DATA, self._from_stages("rdata"), possible)
        reads = axi.arready & self._bus.is_at(registers.DATA) & possible
        self._drive(word=self._word, lane=self._lane, read=reads, write=writes, wdata=axi.wdata)
        ends_word = self._of_chosen([self._lane == ram.lanes - 1 for ram in self._rams])
        with self.m.If(reads | writes):
            self.m.d.sync += self._lane.eq(Mux(ends_word, 0, self._lane + 1))
            self.m.d.sync += self._word.eq(self._word + ends_word)

    def _is_last_word(self) -> Value:
        return self._of_chosen([self._word == ram.depth - 1 for ram in self._rams])

    def load(self, takes: Value, byte: Value) -> Value:
        """Store `byte` in each cycle in which `takes` is high. Returns whether it has no place."""
        m = self.m
        widths = [streamed_value_bytes(ram.memory) for ram in self._rams]
        recent = Signal(24, name="loaded_bytes", reset_less=True)
        whole = Cat(recent, byte)
        is_open = named(m, "window_is_open", self._inside & self._chosen.any())
        ends_value = self._of_chosen(
            [
                (self._byte % width == width - 1) & (self._byte < width * ram.lanes)
                for width, ram in zip(widths, self._rams, strict=True)
            ]
        )
        ends_word = self._of_chosen([self._byte == size - 1 for size in self._sizes])
        tops = {width: whole[32 - 8 * width :] for width in widths}
        value = select([(c, tops[w]) for c, w in zip(self._chosen, widths, strict=True)], 32)
        with m.If(takes & is_open):
            self._drive(write=ends_value, wdata=value)
            m.d.sync += recent.eq(whole[8:])
            m.d.sync += [self._byte.eq(self._byte + 1), self._lane.eq(self._lane + ends_value)]
            with m.If(ends_word):
                m.d.sync += [self._byte.eq(0), self._lane.eq(0), self._word.eq(self._word + 1)]
                with m.If(self._is_last_word()):
                    m.d.sync += self._chosen.eq(0)
        return ~is_open

    def dump(self, is_idle: Value, sink: Any) -> None:
        """A write to the register `dump` sends the rest of the memory to `sink`, a beat a cycle.

        `sink` has `valid`, `ready`, `data` and `last`. The write is refused unless `is_idle`.
        """
        m = self.m
        more = Signal(name="dump_has_more")  # words are still to be read
        starts = self._bus.add(registers.DUMP, possible=self._inside & is_idle & ~self.dumping)
        moves = named(m, "dump_moves", sink.valid & sink.ready)
        ends_word = self._of_chosen([self._byte == size - 4 for size in self._sizes])
        m.d.comb += [sink.data.eq(self._from_stages("beat")), sink.last.eq(ends_word & ~more)]
        self._drive(part=self._byte[2:])
        with m.If(starts):
            m.d.sync += [self.dumping.eq(1), more.eq(1), self._byte.eq(0)]
        with m.If(moves):
            m.d.sync += self._byte.eq(Mux(ends_word, 0, self._byte + 4))
            m.d.sync += [sink.valid.eq(~ends_word), self.dumping.eq(~sink.last)]
        # A word stays at its memory's port until the next is read.
        with m.If(more & (~sink.valid | moves & ends_word)):
            self._drive(read=1)
            m.d.sync += [sink.valid.eq(1), self._word.eq(self._word + 1)]
            m.d.sync += more.eq(~self._is_last_word())
