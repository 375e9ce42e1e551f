from dataclasses import replace
from statistics import median

import pytest

from spikewright import Flow, InputError, load_design
from spikewright.energy.cells import CellCounts, count_cells
from spikewright.energy.estimate import KINDS, Estimate
from spikewright.energy.prices import find_switching, price_parts
from spikewright.energy.sources import load_sources
from spikewright.energy.technology import SHIPPED
from spikewright.hw.hardware import Hardware
from spikewright.model.design.keys import Formats
from spikewright.model.stages.activity import PHASES, Memory
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario

PAPER, IHP, CACTI = map(load_sources, ("positcl-65nm", "ihp-130nm", "cacti-65nm"))
CELLS = CellCounts({"nand": 100, "dff": 10}, depth=5)


def summarise(sources, *overrides):
    design = load_design("positcl", ["data.train_per_task=8", "data.test_per_task=4", *overrides])
    outcome = train(design, build_scenario(design), score_each_task=False)
    hardware = Hardware(outcome.network)
    cells = dict.fromkeys(hardware.copies(), CELLS)
    copies = hardware.copies()
    prices = price_parts(sources.logic, design.formats, "positcl", cells, copies)
    return outcome, Estimate(hardware, prices, sources.memory).summarise(outcome.activity)


def price_block(sources, formats, name):
    return price_parts(sources.logic, formats, "", {name: CELLS}, {name: 1})[name]


def test_cells_are_counted_by_type():
    verilog = """module inner(input a, b, output c); assign c = a ^ b; endmodule
        module m(input clk, a, b, output reg q);
        wire c; inner i(a, b, c); always @(posedge clk) q <= c; endmodule"""
    assert count_cells(verilog, "m") == CellCounts({"dff": 1, "xor": 1}, depth=1, clock_sinks=1)


def test_a_register_with_an_enable_is_one_sink_of_the_clock():
    verilog = """module m(input clk, e, input [7:0] a, output reg [7:0] q, output reg [2:0] r);
        always @(posedge clk) begin if (e) q <= a; r <= a[2:0]; end endmodule"""
    assert count_cells(verilog, "m").clock_sinks == 1 + 3


def test_a_block_that_the_table_lacks_is_priced_like_its_nearest_kin():
    logic = IHP.logic.logic
    assert (
        find_switching(logic, "selective", "accumulator")[0]
        == (logic.measured["positcl"]["accumulator"])
    )
    assert (
        find_switching(logic, "selective", "mine_square_sum")[0]
        == (logic.measured["selective"]["square_sum"])
    )
    assert find_switching(logic, "mine", "control")[0].critical_path_ns is None
    novel = price_block(IHP, Formats(), "novel")
    known = [price_block(IHP, Formats(), name) for name in logic.measured["selective"]]
    assert "median" in novel.source and novel.clock_pj["train"] > 0
    assert 0.5 < novel.logic_pj["train"] / median(each.logic_pj["train"] for each in known) < 2


def test_each_sink_of_the_main_clock_costs_control_more_than_its_pin():
    def clock_pj(sinks):
        cells = {"control": CELLS, "lif": replace(CELLS, clock_sinks=sinks)}
        prices = price_parts(IHP.logic, Formats(), "positcl", cells, {"control": 1, "lif": 100})
        return prices["control"].clock_pj["train"]

    pins_pj = 100 * IHP.logic.logic.layout.pulse_pj
    assert pins_pj < clock_pj(3) - clock_pj(2) < 3 * pins_pj


def test_the_papers_prices_are_quoted_and_the_rest_estimated():
    quoted = price_block(PAPER, Formats(weight="posit8e2"), "posit_encoder")
    assert (quoted.logic_pj["train"], quoted.source[:6]) == (0.9876, "quoted")
    assert price_block(PAPER, Formats(), "exponential").logic_pj["train"] == 1.471 + 1.0668
    for formats, block in [
        (Formats(), "random"),
        (Formats(weight="posit6e1"), "posit_decoder"),
        (Formats(compute="fixed12f8"), "lif"),
    ]:
        assert price_block(PAPER, formats, block).source.startswith("estimated: 110 Yosys cells")
    reads = {bits: PAPER.memory.price(Memory("m", 9, 9, bits), 16) for bits in (4, 8, 12, 16)}
    assert [price.pj["read"] for price in reads.values()] == pytest.approx(
        [62.195, 124.39, 145.56, 166.73]
    )
    assert [price.source[0] for price in reads.values()] == list("eqeq")


def test_a_memory_is_tiled_from_macros():
    price = IHP.memory.price(Memory("m", rows=1024, columns=32, bits=8), lanes=16)
    assert price.tiling == "1 × 2 RM_IHPSG13_1P_2048x64_c2_bm_bist"
    assert price.pj == {"read": 2 * 122.39, "write": 2 * 155.37}


@pytest.mark.parametrize("technology", [PAPER, IHP, CACTI], ids=lambda technology: technology.name)
@pytest.mark.parametrize(
    "overrides", [[], ["rule.accumulate_samples=0", "rule.consolidation_rate=0"]]
)
def test_items_add_up(technology, overrides):
    _, summary = summarise(technology, *overrides)
    for phase in PHASES:
        items = [item for item in summary["items"] if item["phase"] == phase]
        assert sum(i["count"] * i["pj_each"] for i in items) == pytest.approx(
            summary[f"{phase}_pj_per_sample"]
        )
        assert all(item["count"] > 0 and item["pj_each"] > 0 for item in items)
        assert {item["kind"] for item in items} == set(KINDS[:2] if technology is PAPER else KINDS)
    assert summary["train_pj_per_sample"] > summary["inference_pj_per_sample"]


def test_a_clock_beyond_the_critical_path_is_lowered():
    path_ns = IHP.logic.logic.measured["positcl"]["control"].critical_path_ns
    _, asked = summarise(IHP, "energy.clock_mhz=9000")
    _, met = summarise(IHP, f"energy.clock_mhz={asked['clock_mhz']}")
    assert 990 < asked["clock_mhz"] * path_ns <= 1000
    assert "9000 MHz" in asked["warnings"].pop(0)
    assert asked == met
    assert summarise(CACTI, "energy.clock_mhz=9000")[1]["clock_mhz"] == 9000  # it has no delays


def test_average_power_runs_from_leakage_and_a_closed_gate_up_to_a_busy_core():
    def at(rate):
        return summarise(IHP, f"energy.samples_per_second={rate}")[1]

    resting = at(0)
    gate_mw = IHP.logic.logic.layout.idle_pj * 50 / 1000
    leakage_mw = sum(resting["leakage_nw"].values()) / 1e6
    assert resting["average_power_mw_by_cause"] == pytest.approx(
        {"idle_clock": gate_mw, "leakage": leakage_mw}
    )
    most = 1e6 / resting["inference_latency_us"]
    busy = at(0.99999 * most)
    assert busy["average_power_mw"] == pytest.approx(busy["inference_power_mw"], rel=1e-3)
    beyond = at(1.01 * most)
    assert beyond["average_power_mw"] is None and "no average power" in beyond["warnings"][0]


def test_weight_reads_are_spikes_times_neurons():
    outcome, summary = summarise(PAPER)
    (reads,) = (
        i
        for i in summary["items"]
        if (i["name"], i["phase"]) == ("hidden.weights read", "inference")
    )
    assert reads["count"] == 200 * outcome.activity["inference"]["hidden.spikes_in"]
    assert reads["pj_each"] == 124.39


def test_lanes_change_the_cost_but_no_result():
    (narrow, slow), (wide, fast) = (summarise(IHP, f"hardware.lanes={lanes}") for lanes in (1, 20))
    assert narrow.activity == wide.activity
    assert slow["inference_cycles_per_sample"] > 5 * fast["inference_cycles_per_sample"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cells.any]", "cells.nor]", "no price for the cell 'nand'"),
        ("read_pj = 26.486", "read_pj = 0", r"macros.0.read_pj = 0: should be greater than 0"),
        ("toggle_rate", "togle_rate", "Did you mean 'toggle_rate'"),
        ("write_pj = 32.918", "", "macros.0.write_pj is missing"),
    ],
)
def test_a_gap_in_a_users_technology_is_an_error(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(SHIPPED["ihp-130nm"].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        summarise(load_sources(str(tmp_path / "mine.toml")))


def test_a_memory_follows_its_capacity_and_width():
    def price(kib, bits):
        return CACTI.memory.price(Memory("m", kib * 8192 // bits, bits // 8, 8), lanes=256)

    listed = price(156, 128)
    assert listed.pj == pytest.approx({"read": 102.6, "write": 99.29}) and listed.outside is None
    assert (listed.leakage_nw, listed.area_um2) == pytest.approx((25_740, 1.032e6))
    assert price(156, 96).pj["read"] == pytest.approx((66.25 + 102.6) / 2)
    assert 14.53 < price(40, 128).pj["read"] < 102.6 < price(400, 128).pj["read"] < 241.1
    assert "1 KiB is outside the table's 8 to 800" in price(1, 8).outside
    assert "512 bits is outside" in price(156, 512).outside
    assert price(156, 512).pj["read"] > 150.9 and "extrapolated" in price(156, 512).source


def test_scaled_logic_names_its_source():
    scaled = CACTI.logic.logic
    original = IHP.logic.logic
    assert scaled.cells["any"].toggle_pj == original.cells["any"].toggle_pj / 2
    assert "ihp-130nm" in price_block(CACTI, Formats(), "lif").source


def test_the_preset_frugal_meets_its_energy_budget(shared_data, tmp_path):
    flow = Flow(load_design("frugal", ["data.source=mnist"]), tmp_path)
    result = flow.energy()
    assert flow.train(reuse=True)["accuracy"] >= 0.98
    for phase in PHASES:
        assert 5e4 < result[f"{phase}_pj_per_sample"] < 2e5


def test_the_selective_core_with_a_glance_meets_its_energy_budget(shared_data, tmp_path):
    keys = "data.source=mnist front_end.kind=none rule.glance=3 rule.vote=true"
    flow = Flow(load_design("selective", keys.split()), tmp_path)
    result = flow.energy("cacti-65nm")
    assert flow.train(reuse=True)["accuracy"] > 0.935
    for phase in PHASES:
        assert 2e5 < result[f"{phase}_pj_per_sample"] < 2.7e5
        assert 50e6 / result[f"{phase}_cycles_per_sample"] > 13_000
    first, *_, last = (sum(each.values()) for each in result["train_pj_by_task"])
    assert first > result["train_pj_per_sample"] > last  # a class has fewer and fewer neurons
