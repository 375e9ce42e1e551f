# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Cat, Module, Signal, Value
from amaranth.sim import Simulator

from spikewright.hw.blocks.unit_length import SquareSum
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.hw.sequencer.unit import Unit
from spikewright.model.stages.activity import Memory

CYCLE_LIMIT = 2000


class ProgramBench:
    """Runs a program once in Amaranth's simulator, and checks its schedule against that run."""

    def __init__(self):
        self.m = Module()
        self.awake = Signal(init=1)
        self.program = Program(self.m, self.awake)
        self.program.count = SAMPLES
        self.begins = self.program.pulse
        self.rams = {}
        self.units = []
        self._probes = []

    def ram(self, rows=8, columns=1, *, name="store", layout=None, signed=False):
        self.rams[name] = Ram(Memory(name, rows, columns, 8, signed=signed), 3, layout)
        return self.rams[name]

    def add_unit(self, block):
        self.units.append(Unit("block", f"block_{len(self.units)}", block))
        return self.units[-1]

    def squarer(self):
        return self.add_unit(SquareSum(value_bits=8, fan_in=4))

    def watch(self, thread, *values):
        """A list that gets `(cycle, *values)` each time that the thread's present step runs."""
        self._probes.append((thread.valid, values, []))
        return self._probes[-1][-1]

    def build(self):
        """Returns each strobe of a memory or a unit, with the count that the schedule claims."""
        self.program.finish()
        claims = [(unit.connect(self.m, "bench"), unit.count) for unit in self.units]
        for ram in self.rams.values():
            ram.connect(self.m, "bench")
            claims += [(each.valid, each.words) for each in ram.requests if each.words is not None]
        return claims

    def run(self, *, entries=(0,), held_up=0, **events):
        """The pulse enters in the cycles `entries`. Returns the cycle of the last step."""
        program = self.program
        ends = self.watch(program)
        counts = self.build()
        strobes = Cat(strobe for strobe, _ in counts)
        seen = []

        async def bench(context):
            for cycle in range(CYCLE_LIMIT):
                context.set(self.begins, cycle in entries)
                seen.append(context.get(strobes))
                for valid, values, log in self._probes:
                    if context.get(valid):
                        log.append((cycle, *(context.get(Value.cast(each)) for each in values)))
                await context.tick()
                if len(ends) == len(entries):
                    return
            raise TimeoutError("the program never ended")

        simulator = Simulator(self.m)
        simulator.add_clock(1e-6)
        simulator.add_testbench(bench)
        simulator.run()

        def evaluate(count):
            events["samples"] = len(entries)
            return count.expand(program.call_counts).evaluate("train", events, 1)

        cycles = sum(end - entry for (end,), entry in zip(ends, entries, strict=True))
        assert evaluate(program.cycles) == cycles - held_up
        totals = [sum(bits >> place & 1 for bits in seen) for place in range(len(counts))]
        claimed = [evaluate(count) for _, count in counts]
        # Copies of a block share a counter, so only their sum is claimed.
        units = len(self.units)
        assert sum(claimed[:units]) == sum(totals[:units])
        assert claimed[units:] == totals[units:]
        return ends[-1][0]


@pytest.fixture
def bench():
    return ProgramBench()
