"""The stimulus shows faults that only rare states or stalls bring out."""

import re
from dataclasses import replace

import numpy as np
import pytest

from spikewright.hw.hardware import Hardware
from spikewright.sim.blocks.check import plan_block
from spikewright.sim.core.check import run_compiled
from spikewright.sim.core.random_stimulus import random_state
from spikewright.sim.simulators.icarus import simulate
from spikewright.sim.simulators.verilator import MUTATION_BITS, Simulator, compile_core
from spikewright.steps.mutate import plan_small_core


class FaultyCore:
    """A core's Verilog with several faults, of which its input `mutation` turns on one."""

    def __init__(self, hardware):
        self.hardware = hardware
        self.top = hardware.module("core")
        self.text = hardware.verilog("core")
        self.faults = [None]
        self.edit(
            rf"(module {self.top}\()([^;]*;)",
            rf"\1mutation, \2 input [{MUTATION_BITS - 1}:0] mutation;",
        )

    def edit(self, pattern, replacement):
        self.text, count = re.subn(pattern, replacement, self.text, count=1)
        assert count, pattern

    def switch(self, fault):
        """A condition that any module of the core can read."""
        self.faults.append(fault)
        return f"({self.top}.mutation == {len(self.faults) - 1})"

    def ignore_lowest_bit_of_votes(self):
        on = self.switch("votes")
        self.edit(r"(\w+) > (\w*most_votes);", rf"{on} ? (\1 >> 1) > (\2 >> 1) : \1 > \2;")

    def limit_stride_to_two(self):
        on = self.switch("stride")
        self.edit(r"(\w*place_in_stride) \+ 1'h1;", rf"{on} ? \1 : \1 + 1'h1;")

    def clear_when_copied(self, memory, bits):
        """A copy is a write of the word last read, to another address."""
        mask = " | ".join(f"{self.switch(f'copied {memory} {bit}')} << {bit}" for bit in bits)
        self.edit(
            rf"(?s)(module \w+_{memory}_ram .*?\);)(.*?<= write_data\S+);",
            r"\1 reg [31:0] source; always @(posedge clk) if (enable && !write) source <= address;"
            rf"\2 & ~(write_data == read_data && address != source ? {mask} : 0);",
        )

    def clear_operand(self, block, field, bits):
        offset = self.hardware.build(block).i.payload.shape()[field].offset
        mask = " | ".join(f"{self.switch(f'{field} {bit}')} << {offset + bit}" for bit in bits)
        self.edit(
            rf"(_{block} \w+ \([^;]*?\.i__payload\()(.*)\),\n", rf"\1(\2) & ~(128'd0 | {mask})),\n"
        )


@pytest.fixture(scope="module")
def failure_with():
    others = [f"rule.{part}=false" for part in ("lateral", "adapt", "confidence")]
    plan = plan_small_core("rule.vote=true", "rule.glance=3", "network.spare_outputs=0", *others)
    core = FaultyCore(Hardware(plan.model))
    core.ignore_lowest_bit_of_votes()
    core.limit_stride_to_two()
    core.clear_when_copied("loads", [11, 16])
    core.clear_when_copied("exponents", [3])
    core.clear_operand("lif", "voltage", [0, 4])
    core.clear_operand("match", "weight_exponent", [3])
    program = compile_core(core.text, core.top, mutable=True)

    def failure(fault):
        number = str(core.faults.index(fault))
        return run_compiled(plan, lambda: Simulator(program, MUTATION=number)).failure

    return failure


def test_the_small_core_passes_with_no_fault(failure_with):
    assert failure_with(None) is None


@pytest.mark.parametrize(
    "fault",
    [
        "votes",
        "stride",
        "copied loads 11",
        "copied loads 16",
        "copied exponents 3",
        "voltage 0",
        "voltage 4",
        "weight_exponent 3",
    ],
)
def test_a_rare_fault_in_a_core_is_caught(failure_with, fault):
    assert re.search("Verilog gives|hung", failure_with(fault) or "")


@pytest.mark.parametrize("name", ["inhibition", "metaplasticity", "match"])  # 1, 2 and 3 cycles
def test_a_block_that_waits_for_its_sink_is_caught(tiny_flow, name):
    flow = tiny_flow("selective", "network.hidden=7 network.top_k=3")
    verilog, count = re.subn(
        r"assign i__ready = .*;", "assign i__ready = o__ready;", flow.hardware.verilog(name, "m")
    )
    assert count
    plan = plan_block(flow.design, flow.hardware.build(name), None)
    assert "a hang" in simulate(verilog, "m", plan, None).failure


def test_a_random_state_spares_only_dependent_memories(tiny_flow, monkeypatch):
    model = tiny_flow("selective", "network.hidden=7 network.top_k=3").hardware.network
    memories = [replace(each, dependent=each.name != "classes") for each in model.memories()]
    monkeypatch.setattr(model, "memories", lambda: memories)
    monkeypatch.setattr(model, "is_online", False)
    start = model.state()
    generator = np.random.default_rng(0)
    states = [random_state(model, start, generator) for _ in range(10)]
    changed = {name for state in states for name in start if (state[name] != start[name]).any()}
    assert changed == {"classes", "samples_learned"}
