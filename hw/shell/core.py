# amaranth: UnusedElaboratable=no
"""The whole core: streams, registers and counters around a rule's program."""

from dataclasses import replace
from types import SimpleNamespace

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import named
from spikewright.hw.export.verilog import PLACEHOLDER
from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.schedule import CYCLES, SAMPLES
from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import ACCESS_CYCLES, AXI_LITE, Bus
from spikewright.hw.stages.sample_buffer import Receiver
from spikewright.hw.stages.stage import Engine, Shell
from spikewright.model.errors import InputError
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.learner import Learner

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


class Core(wiring.Component):
    """A spiking core. Samples enter on s_axis, and each packet gets one result on m_axis.

    Registers, counters and all state are reached through s_axil. rst is synchronous and active
    high, and leaves the memories as they are. Load the state, and then set control.run.
    """

    def __init__(self, learner: Learner, engine: type[Engine], builders: Builders) -> None:
        super().__init__(PORTS)
        self._module = m = Module()
        shape = learner.shape
        network = learner.design.network
        self.parts = parts = Parts(learner, builders)
        retained = list(parts.rams.values())
        if max(ram.depth for ram in retained) > WORDS_LIMIT:
            raise InputError(
                f"A core's memory holds at most {WORDS_LIMIT:,} words. Use more lanes, or fewer "
                "neurons."
            )
        receiver = Receiver(parts, shape if engine.takes_rasters else replace(shape, frames=1))
        longest_loop = max(shape.inputs, network.hidden, shape.outputs, 32)
        shell = Shell(
            m,
            Program(m, receiver.holding, longest_loop),
            parts,
            receiver,
            seed=Signal(32, name="seed"),
            samples_learned=Signal(32, name="samples_learned"),
            output=Signal(bits_for(shape.outputs - 1), name="prediction", reset_less=True),
        )
        bus = Bus(m, SimpleNamespace(**{n: getattr(self, f"s_axil_{n}") for n in AXI_LITE}))
        run = Signal(name="run")
        errors = Signal(2, name="errors")
        beat = named(m, "beat", self.s_axis_tvalid & self.s_axis_tready)
        m.d.comb += self.s_axis_tready.eq(run & ~receiver.holding)
        receiver.connect(m, beat, self.s_axis_tdata, self.s_axis_tlast)

        bus.add(registers.IDENTITY, registers.identity_of(learner))
        bus.add(registers.LANES, parts.lanes)
        bus.store(registers.CONTROL, run)
        bus.store(registers.SEED, shell.seed)
        bus.store(registers.SAMPLES_LEARNED, shell.samples_learned)
        bus.add_window(retained)
        clears = bus.add(registers.STATUS, Cat(receiver.holding, errors))
        working, raised = self._answer_packets(learner, engine, shell)
        m.d.sync += errors.eq(errors & ~Mux(clears, self.s_axil_wdata[1:3], 0) | raised)

        strobes = {CYCLES: [beat | working]} | parts.connect(m, PLACEHOLDER)
        bus.add_counters(strobes, learner.design.hardware.counter_bits)
        bus.connect(working)
        program = shell.program
        self.schedule = parts.schedule(
            program.cycles + receiver.beats, program.call_counts, learns=engine.learns
        )
        assert list(self.schedule.counters) == list(strobes)

    def _answer_packets(
        self, learner: Learner, engine: type[Engine], shell: Shell
    ) -> tuple[Value, Value]:
        """Returns whether the program is at work, and the errors that it reports in a cycle."""
        m = shell.m
        p = shell.program
        receiver = shell.receiver
        started = Signal(name="started")
        errors = p.register("packet_errors", 2)
        m.d.sync += started.eq(receiver.holding & ~receiver.release)
        m.d.comb += p.pulse.eq(receiver.holding & ~started)
        p.count = SAMPLES
        is_output = receiver.header < learner.shape.outputs if engine.learns else 0
        bad_label = ~receiver.bad_length & receiver.learning & (is_output == 0)
        p.set(errors.eq(Cat(receiver.bad_length, bad_label)), shell.output.eq(0))
        p.tick(ACCESS_CYCLES)
        with p.when(errors == 0, SAMPLES):
            engine(learner, shell)
            if engine.learns:
                p.set(shell.samples_learned.eq(shell.samples_learned + receiver.learning))
        blocked = p.wait("answering", ~self.m_axis_tvalid)
        with m.If(self.m_axis_tready):
            m.d.sync += self.m_axis_tvalid.eq(0)
        result = {name: self.m_axis_tdata[field.span] for name, field in registers.RESULT.items()}
        p.set(self.m_axis_tvalid.eq(1), Cat(result["bad_length"], result["bad_label"]).eq(errors))
        p.set(result["output"].eq(Mux(receiver.learning, 0, shell.output)))
        p.raise_wire(receiver.release)
        p.cycles += SAMPLES  # the cycle that releases the sample
        p.finish()
        m.d.comb += self.m_axis_tlast.eq(1)
        return named(m, "working", receiver.holding & ~blocked), Mux(receiver.release, errors, 0)

    def elaborate(self, platform: object) -> Module:
        return self._module
