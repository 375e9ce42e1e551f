# amaranth: UnusedElaboratable=no
"""The whole core: streams, registers and counters around a chain of stages."""

import math
import re
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import any_of, named
from spikewright.hw.sequencer.schedule import CYCLES, SAMPLES, Schedule
from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import AXI_LITE, Bus
from spikewright.hw.shell.chain import add_checksum, join
from spikewright.hw.shell.packets import add_forgetting, bytes_from_bus, unpack
from spikewright.hw.shell.results import ResultPort
from spikewright.hw.shell.wide_packets import byte_by_byte, unpack_wide
from spikewright.hw.shell.window import Window
from spikewright.hw.stages.stage import Place, StageHardware
from spikewright.model.errors import InputError
from spikewright.model.network import RULE, Network, prefix_of
from spikewright.model.stages.answers import CONFIDENCE_BITS, USUAL_THRESHOLD, threshold_code

PORTS = {
    "s_axis_tdata": In(8),
    "s_axis_tlast": In(1),
    "s_axis_tvalid": In(1),
    "s_axis_tready": Out(1),
    "m_axis_tdata": Out(32),
    "m_axis_tlast": Out(1),
    "m_axis_tvalid": Out(1),
    "m_axis_tready": In(1),
    **{f"s_axil_{name}": member for name, member in AXI_LITE.items()},
    "irq": Out(1),
    "active": Out(1),
}
WORDS_LIMIT = 1 << registers.WINDOW.fields["word"].bits
REST_CYCLES = 7  # after `active` falls and the last transfer ends, before the clock may stop
_INPUT_BYTES_LIMIT = 4  # a word of the register `packet`
STAGE_PREFIX = "stage_"  # of the name of each stage's module, below the core's


def ports_of(input_bytes: int) -> dict[str, wiring.Member]:
    """The ports of a core whose `s_axis` has this many bytes. With several, it has `tkeep`."""
    wide = {"s_axis_tdata": In(8 * input_bytes), "s_axis_tkeep": In(input_bytes)}
    return PORTS | wide if input_bytes > 1 else PORTS


def ports_in(verilog: str) -> dict[str, wiring.Member]:
    """The ports of the core in some Verilog, which may be a user's."""
    found = re.search(r"input\s+(?:wire\s+)?\[(\d+):0\]\s*s_axis_tkeep\b", verilog)
    return ports_of(int(found[1]) + 1 if found else 1)


def _offered_bytes(network: Network) -> int:
    return min(network.design.hardware.slots, _INPUT_BYTES_LIMIT)


def input_bytes(network: Network) -> int:
    """The bytes of `s_axis`: as many of `hardware.slots` as the first stage can take."""
    name, kind = next(iter(network.design.stage_kinds.items()))
    return int(kind.hardware.slots_taken(network.stages[name], _offered_bytes(network)))


def merge_stages(top: str, separator: str = "__") -> str:
    """Yosys commands that fold the stages into the core `top`, and leave its blocks and memories.

    An instance `x` of the stage `rule` is then named `stage_rule__x`.
    """
    # `flatten` goes all the way down unless a module forbids it, and remembers its separator.
    return (
        "setattr -mod -set keep_hierarchy 1 *; "
        f"setattr -mod -unset keep_hierarchy {top}_{STAGE_PREFIX}*; "
        f"flatten -noscopeinfo -separator {separator} t:{top}_{STAGE_PREFIX}*; "
        "scratchpad -unset flatten.separator; setattr -mod -unset keep_hierarchy *"
    )


def _build_stages(network: Network) -> dict[str, StageHardware]:
    stages: dict[str, StageHardware] = {}
    offered = _offered_bytes(network)
    for name, kind in network.design.stage_kinds.items():
        model = network.stages[name]
        if stages and model.input.time > 1 and not kind.hardware.takes_rasters:
            raise InputError(
                f"In a core, {name}.kind = '{getattr(network.design, name).kind}' takes one frame, "
                f"and the stage before it gives {model.input.time}. Sum over time in that stage."
            )
        stages[name] = kind.hardware(model, Place(prefix_of(name), network.shape.outputs, offered))
        offered = stages[name].slots if stages[name].sends_whole_beats else 1
        if any(ram.depth > WORDS_LIMIT for ram in stages[name].retained):
            raise InputError(
                f"A core's memory holds at most {WORDS_LIMIT:,} words. Use more lanes, or fewer "
                "neurons."
            )
    return stages


class Core(wiring.Component):
    """A spiking core. Samples enter on s_axis, and each packet gets one result on m_axis.

    Registers, counters and all state are reached through s_axil. rst is synchronous and active
    high, and leaves the memories as they are. Load the state, and then set control.run. The
    clock may stop once `active` has been low for 7 cycles, with no transfer offered on any port.
    """

    def __init__(self, network: Network) -> None:
        self._input_bytes = input_bytes(network)
        super().__init__(ports_of(self._input_bytes))
        self._module = Module()
        self._stages = _build_stages(network)
        m = self._module
        stages = list(self._stages.values())
        for name, stage in self._stages.items():
            m.submodules[STAGE_PREFIX + name] = stage
        for source, sink in pairwise(stages):
            join(m, source, sink)
        bus = Bus(m, SimpleNamespace(**{n: getattr(self, f"s_axil_{n}") for n in AXI_LITE}))
        bus.add(registers.IDENTITY, registers.identity_of(network))
        bus.add(registers.LANES, registers.lanes_of(network))
        self._network = network
        self._bus = bus
        self._registers = registers.registers_of(network)
        self._has_host_ports = network.design.hardware.host_ports
        self._control = self._add_control()
        by_bus = self._control.by_bus if self._has_host_ports else None
        self._results = ResultPort(m, self, bus, by_bus)
        self._window = Window(m, bus, stages)
        self._holds_sample = named(
            m, "holds_sample", any_of(~s.i.ready | s.o.valid for s in stages)
        )
        self._working = named(m, "any_working", any_of(stage.working for stage in stages))
        self._give_results(self._take_bytes())
        self.schedule = self._count(network, bus)
        bus.connect(self._working)

    def _add_control(self) -> SimpleNamespace:
        """The registers that steer the rule. Returns the flags of `control`, by name."""
        m = self._module
        bus = self._bus
        rule = self._stages[RULE]
        names = list(registers.CONTROL.fields)
        flags = {name: Signal(name=name) for name in (names if self._has_host_ports else names[:1])}
        seed = Signal(32, name="seed")
        samples_learned = Signal(32, name="samples_learned")
        bus.store(registers.CONTROL, Cat(flags.values()))
        bus.store(registers.SEED, seed)
        bus.store(registers.SAMPLES_LEARNED, samples_learned)
        m.d.comb += rule.seed.eq(seed)
        m.d.comb += rule.samples_learned.eq(samples_learned)
        if rule.learns:
            with m.If(rule.learned):
                m.d.sync += samples_learned.eq(samples_learned + 1)
        return SimpleNamespace(**dict.fromkeys(names, Const(0)) | flags)

    def _take_bytes(self) -> Value:
        """Lead the input to the first stage or the window. Returns that forgetting is due."""
        m = self._module
        control = self._control
        first = next(iter(self._stages.values()))
        ready = Signal(name="input_ready")
        takes_samples = Signal(name="takes_samples")
        source = SimpleNamespace(
            valid=self.s_axis_tvalid, data=self.s_axis_tdata, last=self.s_axis_tlast
        )
        if self._input_bytes > 1:
            source.keep = self.s_axis_tkeep
        m.d.comb += self.s_axis_tready.eq(ready & ~control.by_bus)
        if self._has_host_ports:
            is_open = control.by_bus & (control.run | control.load) & ~self._window.dumping
            is_stuck = ~is_open | ~self._results.is_empty
            written = bytes_from_bus(
                m, self._bus, ready & control.by_bus, is_stuck, self._input_bytes
            )
            for name, value in vars(written).items():
                setattr(source, name, Mux(control.by_bus, value, getattr(source, name)))
        axis = SimpleNamespace(**vars(source) | {"valid": source.valid & takes_samples})
        outputs = self._network.shape.outputs
        unpacks = unpack_wide if self._input_bytes > 1 else unpack
        in_packet = unpacks(m, axis, first, outputs * self._stages[RULE].learns, control.endless)
        forgets: Value = Const(0)
        if registers.FORGET in self._registers:
            forgets = add_forgetting(
                m, self._bus, first.i, outputs, in_packet | self._window.dumping
            )
        is_diverted = control.load | self._window.dumping | forgets & ~in_packet
        m.d.comb += takes_samples.eq(control.run & ~is_diverted)
        m.d.comb += ready.eq(takes_samples & first.i.ready)
        if self._has_host_ports:
            is_idle = named(m, "is_idle", ~self._holds_sample & ~forgets & self._results.is_empty)
            self._stream_state(source, ready, is_idle, in_packet)
        return forgets

    def _stream_state(self, source: Any, ready: Signal, is_idle: Value, in_packet: Value) -> None:
        m = self._module
        loads = named(m, "takes_state", self._control.load & is_idle & ~self._window.dumping)
        ends_beat: Value = Const(1)
        if self._input_bytes > 1:
            source, ends_beat = byte_by_byte(m, source, loads)
        takes = named(m, "loads_byte", loads & source.valid)
        with m.If(loads):
            m.d.comb += ready.eq(ends_beat)
        overflows = self._window.load(takes, source.data)
        self._results.put(takes & source.last, overflows << registers.RESULT["bad_length"].low)
        self._window.dump(is_idle & ~in_packet & ~self._control.load, self._results.add_stream())

    def _give_results(self, forgets: Value) -> None:
        m = self._module
        answers = self._stages[RULE].o
        answer = answers.payload["items"][0]
        tag = answers.payload.tag
        raised = Cat(tag.bad_length, tag.bad_label)
        answered = named(m, "answered", answers.valid & answers.ready & ~tag.forgetting)
        word = Signal(32, name="result_word")
        result = {name: word[field.span] for name, field in registers.RESULT.items()}
        m.d.comb += answers.ready.eq(self._results.is_empty)
        m.d.comb += Cat(result["bad_length"], result["bad_label"]).eq(raised)
        m.d.comb += result["output"].eq(answer["index"])
        if registers.THRESHOLD in self._registers:
            usual = threshold_code(USUAL_THRESHOLD)
            threshold = Signal(CONFIDENCE_BITS, init=usual, name="threshold")
            self._bus.store(registers.THRESHOLD, threshold)
            with m.If(~tag.learning & ~raised.any()):
                m.d.comb += result["confidence"].eq(answer.value)
                m.d.comb += result["unknown"].eq(answer.value < threshold)
        self._results.put(answered, word)
        m.d.comb += self.irq.eq(self._control.interrupt & ~self._results.is_empty)

        errors = Signal(2, name="errors")
        busy = self._holds_sample | forgets | self._window.dumping
        m.d.comb += self.active.eq(busy | self._working)
        clears = self._bus.add(registers.STATUS, Cat(busy, errors, self._results.waits_for_bus))
        kept = errors & ~Mux(clears, self.s_axil_wdata[1:3], 0)
        m.d.sync += errors.eq(kept | Mux(answered, raised, 0))

    def _count(self, network: Network, bus: Bus) -> Schedule:
        """A stage is busy while a beat enters it, and while its program runs."""
        m = self._module
        stages = list(self._stages.values())
        body = stages[0].body_bytes.under(prefix_of(next(iter(self._stages))))
        header = math.ceil(registers.HEADER_BYTES / self._input_bytes)
        entering = [SAMPLES * header + body * (1 / self._input_bytes)]
        entering += [
            source.output_beats * (source.output_format.slots // sink.input_format.slots)
            for source, sink in pairwise(stages)
        ]
        strobes: dict[str, list[Value]] = {CYCLES: []}
        schedules = {}
        for (name, stage), beats in zip(self._stages.items(), entering, strict=True):
            busy = named(m, f"{name}_busy", stage.i.valid & stage.i.ready | stage.working)
            strobes[CYCLES].append(busy)
            own = {key: pulses for key, pulses in stage.strobes.items() if key != CYCLES}
            strobes |= own if name == RULE else {f"{name} {CYCLES}": [busy]} | own
            schedules[name] = stage.schedule.with_more_cycles(beats)
        schedule = Schedule.of_chain(schedules, learns=self._stages[RULE].learns)
        assert list(schedule.counters) == list(strobes)
        bits = network.design.hardware.counter_bits
        checksums = [
            add_checksum(m, sink.i, sink.input_format.sample.time, bits)
            for sink in stages[1:]
            if bits
        ]
        bus.add_counters(strobes, bits, dict(zip(schedule.checksums, checksums, strict=False)))
        return schedule

    def elaborate(self, platform: object) -> Module:
        """The module, which is whole once the core is constructed."""
        return self._module
