"""Each way to build a memory, against the plain Verilog that it replaces."""

import subprocess

import pytest

from spikewright.energy.macro_pins import MacroPins
from spikewright.energy.technology import Macro
from spikewright.energy.tiling import tile
from spikewright.hw.sequencer.ram import ram_verilog
from spikewright.hw.sequencer.words import depth_of, values_per_word, width_of
from spikewright.model.stages.activity import Memory, bits_for
from spikewright.targets.asic import memories
from spikewright.targets.asic.process import load_process
from spikewright.targets.asic.top import clock_gate_verilog

IHP = load_process("ihp-sg13g2")
MACROS = {macro.name: macro for macro in IHP.load_technology().macros}
OPENRAM = MacroPins(
    clock="clk0",
    address="addr0",
    data="din0",
    output="dout0",
    write="!web0",
    enable="!csb0",
    mask="wmask0",
)
BENCH = """
module bench;
  reg clk = 0, enable, write, was_read = 0;
  reg [{address}-1:0] address;
  reg [{values}-1:0] mask;
  reg [{width}-1:0] data;
  wire [{width}-1:0] expected, found;
  plain a(clk, enable, write, address, mask, data, expected);
  built b(clk, enable, write, address, mask, data, found);
  integer n, reads = 0, wrong = 0;
  initial begin
    for (n = 0; n < {depth} + 1500; n = n + 1) begin
      {{enable, write, mask}} = n < {depth} ? -1 : $random;
      address = n < {depth} ? n : $unsigned($random) % {depth};
      data = {{$random, $random, $random}};
      #1 clk = 1;
      #1 clk = 0;
      if (enable) was_read = !write;
      reads = reads + was_read;
      wrong = wrong + (was_read && (found !== expected || ^found === 1'bx));
    end
    $display("%0d %0d", reads, wrong);
  end
endmodule
"""


def wrong_reads(tmp_path, memory, lanes, built):
    depth = depth_of(memory, lanes)
    sizes = {"values": values_per_word(memory, lanes), "width": width_of(memory, lanes)}
    bench = BENCH.format(address=bits_for(depth - 1), depth=depth, **sizes)
    (tmp_path / "all.v").write_text(bench + ram_verilog(memory, lanes, "plain") + built)
    subprocess.run(["iverilog", "-g2005", "-s", "bench", "all.v"], cwd=tmp_path, check=True)
    reads, wrong = map(int, subprocess.check_output(["vvp", "a.out"], cwd=tmp_path).split())
    assert reads > 500
    return wrong


def of_macros(memory, lanes, macro, pins):
    tiling = tile(memory, lanes, [macro], None)
    wrapper = memories.macro_memory(memory, lanes, "built", tiling, pins)
    return wrapper + memories.macro_model(macro, pins)


@pytest.mark.parametrize(
    ("name", "memory", "lanes"),
    [
        ("256x8_c3_bm_bist", Memory("m", 100, 1, 3), 1),  # part of one macro
        ("256x8_c3_bm_bist", Memory("m", 350, 6, 7), 3),  # three banks, and values that straddle
        ("64x64_c2_bm_bist", Memory("m", 65, 10, 7), 10),
        ("8192x32_c4", Memory("m", 20, 3, 5), 3),  # no mask
    ],
)
def test_ihps_macros(tmp_path, name, memory, lanes):
    name = f"RM_IHPSG13_1P_{name}"
    built = of_macros(memory, lanes, MACROS[name], IHP.macro_pins()[name])
    assert wrong_reads(tmp_path, memory, lanes, built) == 0


def test_a_macro_of_an_odd_depth_with_a_mask_of_bytes_and_low_enables(tmp_path):
    prices = dict.fromkeys(("read_pj", "write_pj", "leakage_nw", "area_um2"), 1)
    macro = Macro(name="sram", words=48, bits=32, mask_bits=8, **prices)
    memory = Memory("m", 100, 5, 9)
    assert wrong_reads(tmp_path, memory, 5, of_macros(memory, 5, macro, OPENRAM)) == 0


def test_a_pin_that_is_tied_wrongly_is_noticed(tmp_path):
    name = "RM_IHPSG13_1P_256x8_c3_bm_bist"
    memory = Memory("m", 100, 1, 3)
    built = of_macros(memory, 1, MACROS[name], IHP.macro_pins()[name])
    faulty = built.replace(".A_BIST_EN({1{1'b0}})", ".A_BIST_EN(1'b1)")
    assert wrong_reads(tmp_path, memory, 1, faulty) > 500


@pytest.mark.parametrize(
    ("memory", "lanes"), [(Memory("m", 1, 1, 4), 1), (Memory("m", 5, 4, 6), 2)]
)
def test_flip_flops(tmp_path, memory, lanes):
    built = memories.flip_flop_memory(memory, lanes, "built", "gate")
    built += clock_gate_verilog("gate", IHP.cells.clock_gate)
    assert wrong_reads(tmp_path, memory, lanes, built) == 0


def test_flip_flops_are_chosen_where_they_are_smaller():
    macros = list(MACROS.values())
    assert tile(Memory("m", 10, 1, 8), 1, macros, 49) is None
    assert (
        str(tile(Memory("m", 100, 1, 8), 1, macros, 49)) == "1 × 1 RM_IHPSG13_1P_256x8_c3_bm_bist"
    )
