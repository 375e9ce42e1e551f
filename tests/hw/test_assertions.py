# amaranth: UnusedElaboratable=no
"""What elaboration cannot know is asserted, in Amaranth's simulator and in the Verilog."""

import re
import subprocess
from pathlib import Path

import pytest
from amaranth import Module, Signal, signed
from amaranth.lib import wiring

from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.export.verilog import PLACEHOLDER, join_modules, to_rtlil
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.ram import Ram, Request, ram_verilog
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.model.stages.activity import Memory

STORE = Memory("store", 4, 1, 8)


def fails(bench, message, **options):
    with pytest.raises(AssertionError, match=f"Assertion violated: {message}"):
        bench.run(**options)


def test_two_branches_that_both_use_a_memory(bench):
    ram = bench.ram()
    for address in (0, 1):
        with bench.program.when(Signal(init=1), SAMPLES):
            bench.program.read(ram, address)
    fails(bench, "'store_ram' has two requests in one cycle")


def test_a_request_from_outside_that_meets_the_programs(bench):
    ram = bench.ram()
    ram.requests.append(Request("write", Signal(init=1), 0, 0, 0))
    bench.program.read(ram, 0)
    fails(bench, "'store_ram' has two requests in one cycle")


@pytest.mark.parametrize(
    ("rows", "address", "lane", "part"),
    [(5, 5, 0, "address"), (8, 8, 0, "address"), (8, -8, 0, "address"), (8, 0, 3, "lane")],
)
def test_a_place_that_a_memory_lacks(bench, rows, address, lane, part):
    bench.program.read(bench.ram(rows, 3), Signal(signed(5), init=address), Signal(2, init=lane))
    fails(bench, f"the {part} of a read of 'store_ram' is out of range")


def test_two_branches_that_both_start_a_unit(bench):
    unit = bench.squarer()
    with bench.program.each("loop", 2) as item:
        for weight in (1, 2):
            with item.when(item["last"], SAMPLES):
                item.start(unit, weight=weight, last=1)
    fails(bench, "'block_0' has two starts in one cycle")


def test_a_start_that_a_unit_would_lose(bench):
    unit = bench.add_unit(TopK(upkeep=Score(bits=4), size=2, k=1))
    with bench.program.each("loop", 6) as item:  # nothing takes the first winner
        item.start(unit, trace=0)
    fails(bench, "'block_0' is started while it is not ready")


def test_a_loop_that_starts_while_one_runs(bench):
    with bench.program.each("loop", 6):
        pass
    fails(bench, "two loops run at once", entries=(0, 3))


def test_a_second_pulse(bench):
    bench.program.tick(4)
    fails(bench, "the program has two pulses", entries=(0, 2))


def test_a_program_that_is_put_to_sleep_on_its_way(bench):
    bench.program.set(bench.awake.eq(0))
    bench.program.tick(2)
    fails(bench, "the program must move, but is not awake")


@pytest.mark.parametrize(("bound", "value"), [("step", 0), ("start", -1)])
def test_a_loop_bound_that_is_too_low(bench, bound, value):
    with bench.program.each("loop", 6, SAMPLES, **{bound: Signal(signed(4), init=value)}):
        pass
    fails(bench, f"the {bound} of loop 'loop' is below {value + 1}")


class NestedReader(wiring.Component):
    """Reads `address` at each `go`, in a program two modules down."""

    go: wiring.In(1)
    address: wiring.In(3)
    value: wiring.Out(8)

    def elaborate(self, platform):
        inner = Module()
        program = Program(inner, 1)
        ram = Ram(STORE, 1)
        inner.d.comb += program.pulse.eq(self.go)
        program.set(self.value.eq(program.fetch(ram, self.address)))
        program.finish()
        ram.connect(inner, PLACEHOLDER)
        m = Module()
        m.submodules.chain = Module()
        m.submodules.chain.submodules.stage = inner
        return m


VERILOG_BENCH = f"""
module bench;
  reg clk = 0, rst = 0, go = 1;
  reg [2:0] address = 7;
  {PLACEHOLDER} reader(.clk(clk), .rst(rst), .go(go), .address(address), .value());
  task cycles; repeat (6) #1 clk = ~clk; endtask
  initial begin
    cycles; rst = 1; cycles; rst = 0; go = 0; cycles;
    $display("quiet so far");
    go = 1; address = 4; cycles;
    $display("went on");
  end
endmodule
"""


def test_the_verilog_asserts_after_reset_and_hides_that_from_synthesis(tmp_path):
    text = join_modules([to_rtlil(NestedReader(), assertions=True)])
    text += ram_verilog(STORE, 1, f"{PLACEHOLDER}_store_ram")
    (tmp_path / "all.v").write_text(text + VERILOG_BENCH)

    def output_of(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    output_of("iverilog", "-g2005", "all.v")
    lines = output_of("vvp", "-n", "a.out").splitlines()
    assert lines[0] == "quiet so far"
    assert lines[1] == (
        "Assertion failed in bench.reader.chain.stage.assertions: "
        "the address of a read of 'store_ram' is out of range"
    )
    assert "went on" not in lines
    output_of("iverilog", "-E", "-DSYNTHESIS", "-o", "synthesis.v", "all.v")
    synthesised = (tmp_path / "synthesis.v").read_text()
    assert f"module {PLACEHOLDER}_chain_stage(" in synthesised
    assert "assert" not in synthesised.lower()
    assert not re.search(r"assert|\$check", to_rtlil(NestedReader()))


def test_the_example_in_the_manual_runs(run_python):
    page = (Path(__file__).parents[2] / "docs" / "sequencer.md").read_text()
    example = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    assert run_python(example).split() == ["56", "30", "30.0"]
