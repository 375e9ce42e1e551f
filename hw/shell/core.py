# amaranth: UnusedElaboratable=no
"""The whole core: streams, registers and counters around a chain of stages."""

from itertools import pairwise
from types import SimpleNamespace

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import any_of, named
from spikewright.hw.sequencer.schedule import CYCLES, SAMPLES, Schedule
from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import AXI_LITE, Bus
from spikewright.hw.shell.chain import add_checksum, join
from spikewright.hw.shell.packets import packet_bytes, unpack
from spikewright.hw.stages.stage import Place, StageHardware
from spikewright.model.errors import InputError
from spikewright.model.network import RULE, Network, prefix_of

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
}
WORDS_LIMIT = 1 << registers.WINDOW.fields["word"].bits
STAGE_PREFIX = "stage_"  # of the name of each stage's module, below the core's


def merge_stages(top: str) -> str:
    """Yosys commands that fold the stages into the core `top`, and leave its blocks and memories.

    An instance `x` of the stage `rule` is then named `stage_rule__x`.
    """
    # `flatten` goes all the way down unless a module forbids it, and remembers its separator.
    return (
        "setattr -mod -set keep_hierarchy 1 *; "
        f"setattr -mod -unset keep_hierarchy {top}_{STAGE_PREFIX}*; "
        f"flatten -noscopeinfo -separator __ t:{top}_{STAGE_PREFIX}*; "
        "scratchpad -unset flatten.separator; setattr -mod -unset keep_hierarchy *"
    )


def _build_stages(network: Network) -> dict[str, StageHardware]:
    stages: dict[str, StageHardware] = {}
    for name, kind in network.design.stage_kinds.items():
        model = network.stages[name]
        if stages and model.input.time > 1 and not kind.hardware.takes_rasters:
            raise InputError(
                f"In a core, {name}.kind = '{getattr(network.design, name).kind}' takes one frame, "
                f"and the stage before it gives {model.input.time}. Sum over time in that stage."
            )
        stages[name] = kind.hardware(model, Place(prefix_of(name), network.shape.outputs))
        if any(ram.depth > WORDS_LIMIT for ram in stages[name].retained):
            raise InputError(
                f"A core's memory holds at most {WORDS_LIMIT:,} words. Use more lanes, or fewer "
                "neurons."
            )
    return stages


class Core(wiring.Component):
    """A spiking core. Samples enter on s_axis, and each packet gets one result on m_axis.

    Registers, counters and all state are reached through s_axil. rst is synchronous and active
    high, and leaves the memories as they are. Load the state, and then set control.run.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(PORTS)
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
        bus.add(registers.LANES, network.design.hardware.lanes)
        self._take_packets(network, bus)
        self._give_results(bus)
        bus.add_window(stages)
        self.schedule = self._count(network, bus)
        bus.connect(named(m, "any_working", any_of(stage.working for stage in stages)))

    def _take_packets(self, network: Network, bus: Bus) -> None:
        m = self._module
        first = next(iter(self._stages.values()))
        rule = self._stages[RULE]
        run = Signal(name="run")
        seed = Signal(32, name="seed")
        samples_learned = Signal(32, name="samples_learned")
        bus.store(registers.CONTROL, run)
        bus.store(registers.SEED, seed)
        bus.store(registers.SAMPLES_LEARNED, samples_learned)
        m.d.comb += rule.seed.eq(seed)
        m.d.comb += rule.samples_learned.eq(samples_learned)
        if rule.learns:
            with m.If(rule.learned):
                m.d.sync += samples_learned.eq(samples_learned + 1)
        m.d.comb += self.s_axis_tready.eq(run & first.i.ready)
        valid = self.s_axis_tvalid & run
        axis = SimpleNamespace(valid=valid, data=self.s_axis_tdata, last=self.s_axis_tlast)
        unpack(m, axis, first.i, first.input_format.sample, network.shape.outputs * rule.learns)

    def _give_results(self, bus: Bus) -> None:
        m = self._module
        answers = self._stages[RULE].o
        tag = answers.payload.tag
        raised = Cat(tag.bad_length, tag.bad_label)
        answered = named(m, "answered", answers.valid & answers.ready)
        result = {name: self.m_axis_tdata[field.span] for name, field in registers.RESULT.items()}
        m.d.comb += answers.ready.eq(~self.m_axis_tvalid)
        m.d.comb += self.m_axis_tlast.eq(1)
        with m.If(self.m_axis_tready):
            m.d.sync += self.m_axis_tvalid.eq(0)
        with m.If(answered):
            m.d.sync += self.m_axis_tvalid.eq(1)
            m.d.sync += Cat(result["bad_length"], result["bad_label"]).eq(raised)
            m.d.sync += result["output"].eq(answers.payload["items"][0]["index"])

        errors = Signal(2, name="errors")
        busy = any_of(~stage.i.ready | stage.o.valid for stage in self._stages.values())
        clears = bus.add(registers.STATUS, Cat(busy, errors))
        kept = errors & ~Mux(clears, self.s_axil_wdata[1:3], 0)
        m.d.sync += errors.eq(kept | Mux(answered, raised, 0))

    def _count(self, network: Network, bus: Bus) -> Schedule:
        """A stage is busy while a beat enters it, and while its program runs."""
        m = self._module
        stages = list(self._stages.values())
        entering = [SAMPLES * packet_bytes(stages[0].input_format.sample)]
        entering += [stage.output_beats * stage.output_format.slots for stage in stages[:-1]]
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
