# amaranth: UnusedElaboratable=no
"""The hardware of one stage: a program between two streams."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import named, select
from spikewright.hw.export.verilog import PLACEHOLDER
from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import CYCLES, SAMPLES, Count
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.sequencer.words import streamed_value_bytes
from spikewright.hw.stages.sample_buffer import SampleBuffer
from spikewright.hw.stages.sender import Sender
from spikewright.hw.stages.streams import StreamFormat
from spikewright.model.stages.activity import Events
from spikewright.model.stages.stage import NONZERO_INPUTS, Stage

ACCESS_CYCLES = 2  # after `working` rises, an access by the host that had begun may take this long


@dataclass(frozen=True)
class Place:
    """Where a stage stands in a core.

    Attributes:
        prefix: What the names of its memories, events and counters start with.
        labels: The outputs of the whole network.
        offered_slots: If over 1, what comes before can send *whole beats* of this many slots, or of
            any number that divides it. Those leave out no zero, and fill all slots or none.
    """

    prefix: str = ""
    labels: int = 2
    offered_slots: int = 1


class StageHardware(wiring.Component):
    """A stage that takes a sample, runs its program on it, and sends what that emits.

    A subclass defines `write_program`, and perhaps `blocks` and `slots`. It takes the next sample
    while the last one's output is leaving, so the stages of a chain work on different samples at
    once. A sample whose tag has an error skips the program. Amaranth's simulator can run a stage.

    Args:
        model: The stage's model, which has the design and the shapes.
        place: Where it stands in a core.

    Members:
        i: The samples that enter, at `slots_taken` items a beat. See `hw.stages.streams`.
        o: The samples that leave, at up to `slots` items a beat.
        host: Reads or writes one value of the `memory` whose bit is set, while `working` is low.
            `rdata` has it two cycles after `read`. A cycle after it, `beat` has the four bytes of
            its word that `part` selects, as a stream of state has them.
        working: The program is running.

    Attributes:
        slots: The most items in a beat of `o`.
        sends_whole_beats: Those of `o` are whole, as `Place` defines it.
        takes_rasters: If false, the host sums a raster over time before it sends it.
        packet_unit: If not 0, a packet may have any whole number of units of this many bytes.
        takes_long_packets: It may even have more than the model's `input`.
        program: The `Program` that `write_program` adds steps to.
        parts: The memories and units. `parts.rams` has one for each of the model's `memories`.
        intake: The class of `sample`, which takes the beats of `i`.
        sample: By default, the list of the sample's nonzero inputs.
        strobes: For each counter, the signals that it adds up in each cycle.
        schedule: The cycles, accesses and operations of the program, as sums of the model's events.
        output_beats: The beats of `o`, as such a sum.
    """

    slots: int = 1
    sends_whole_beats: bool = False
    takes_rasters: ClassVar[bool] = True
    packet_unit: int = 0
    takes_long_packets: ClassVar[bool] = False
    intake: ClassVar[Any] = SampleBuffer
    tallied_events: ClassVar[tuple[str, ...]] = ()  # those that `tally` adds

    @classmethod
    def blocks(cls, model: Any) -> Builders:
        """How to build each block that the program may use, by name."""
        return {}

    @classmethod
    def slots_taken(cls, model: Any, offered: int) -> int:
        """The slots of a beat of `i`: 1, or a divisor of the `Place.offered_slots`."""
        return 1

    @classmethod
    def tally(cls, events: Events) -> Events:
        """The model's events as the counts that the schedule is a sum of."""
        return events

    @classmethod
    def packet_body(cls, sample: bytes) -> bytes:
        """What the host sends of a sample's bytes."""
        return sample

    @property
    def body_bytes(self) -> Count:
        """The lengths of those, as a sum of the model's events."""
        return SAMPLES * self.input_format.sample.inputs * self.input_format.sample.time

    def write_program(self) -> None:
        """Add to `program` the steps for one sample."""
        raise NotImplementedError(f"{type(self).__name__} must define write_program")

    def __init__(self, model: Stage, place: Place | None = None) -> None:
        place = place or Place()
        self.model: Any = model
        self.m = Module()
        shape = model.input if self.takes_rasters else replace(model.input, time=1)
        taken = self.slots_taken(model, place.offered_slots)
        self.input_format = StreamFormat(shape, place.labels, taken)
        self.output_format = StreamFormat(model.output, place.labels, self.slots)
        lanes = model.design.hardware.lanes
        self.parts = Parts(model.memories(), lanes, self.blocks(model), place.prefix)
        self.retained = list(self.parts.rams.values())
        super().__init__(self._members())
        self.sample: SampleBuffer = self.intake(self.parts, self.input_format)
        self.sample.connect(self.m, self.i)
        self.program = Program(self.m, self.sample.holding)
        self._serve_host()
        self.output_beats = self._serve_samples()
        self.program.finish()
        self._count(place.prefix)

    def _members(self) -> dict[str, Any]:
        host = {
            "memory": Out(len(self.retained)),
            "word": Out(max((ram.depth for ram in self.retained), default=0).bit_length()),
            "lane": Out(range(max((ram.lanes for ram in self.retained), default=1))),
            "read": Out(1),
            "write": Out(1),
            "wdata": Out(32),
            "rdata": In(32),
            "part": Out(range(max((ram.lanes for ram in self.retained), default=1))),
            "beat": In(32),
        }
        return {
            "i": In(self.input_format.signature),
            "o": Out(self.output_format.signature),
            "host": In(wiring.Signature(host)),
            "working": Out(1),
        }

    def _serve_host(self) -> None:
        host = self.host
        held = []
        beats = []
        for chosen, ram in zip(host.memory, self.retained, strict=True):
            ram.requests.append(Request("read", host.read & chosen, host.word, host.lane))
            write = Request("write", host.write & chosen, host.word, host.lane, host.wdata)
            ram.requests.append(write)
            held.append((chosen, Value.cast(ram.value).as_unsigned()))
            bits = 8 * streamed_value_bytes(ram.memory)
            values = Cat(Value.cast(value).as_unsigned() | Const(0, bits) for value in ram.word)
            beats.append(
                (chosen, values.word_select(host.part, 32) if len(values) > 32 else values)
            )
        self.m.d.comb += host.rdata.eq(select(held, 32))
        if self.model.design.hardware.host_ports:
            self.m.d.comb += host.beat.eq(select(beats, 32))

    def _begin(self) -> None:
        """Start the program's pulse once a whole sample is in the buffer."""
        started = Signal(name="started")
        self.m.d.sync += started.eq(self.sample.holding & ~self.sample.release)
        self.m.d.comb += self.program.pulse.eq(self.sample.holding & ~started)
        self.program.count = SAMPLES
        self.program.cycles += SAMPLES  # the cycle that releases the sample

    def _work(self) -> Value:
        """The program itself, for a sample with no error. Returns when it is waiting for input."""
        tag = self.sample.tag
        self.program.tick(ACCESS_CYCLES)
        with self.program.when(~(tag.bad_length | tag.bad_label), SAMPLES):
            self.write_program()
        return Const(0)

    def _serve_samples(self) -> Count:
        """All steps for one sample. Returns the beats that leave."""
        program = self.program
        self._sender = Sender(self.parts, self.output_format)
        self._begin()
        blocked = program.wait("sender_free", self._sender.idle)
        blocked |= self._work()
        program.tick()
        program.raise_wire(self._sender.start)
        program.raise_wire(self.sample.release)
        self._sender.connect(self.m, self.o, self.sample.tag)
        self.m.d.comb += self.working.eq(self.sample.holding & ~blocked)
        return self._sender.beats

    def emit(self, thread: Thread, *items: dict[str, Value | int]) -> None:
        """As a step of the program or of a loop's item, send one beat of up to `slots` items.

        Each item has an `index` and a `value`, and in a raster its `frame`. Indices must ascend
        through a sample, which has room for all of the model's `output` in full beats.
        """
        self._sender.emit(thread, items)

    def _count(self, prefix: str) -> None:
        strobes = {CYCLES: [self.working]} | self.parts.connect(self.m, PLACEHOLDER)
        self.strobes = {
            name: [named(self.m, "counts", pulse) for pulse in pulses]
            for name, pulses in strobes.items()
        }
        meanings = self.program.call_counts
        schedule = self.parts.schedule(self.program.cycles, meanings)
        known = {"samples", NONZERO_INPUTS, *self.model.events, *self.tallied_events}
        if unknown := sorted(schedule.event_names() - known):
            raise ValueError(
                f"{type(self).__name__} counts its steps by the event '{unknown[0]}', which is not "
                f"among the `events` of {type(self.model).__name__}"
            )
        self.schedule = schedule.with_events_under(prefix)
        self.output_beats = self.output_beats.expand(meanings).under(prefix)

    def elaborate(self, platform: object) -> Module:
        """The module, which is whole once the stage is constructed."""
        return self.m
