import subprocess
import sys
from pathlib import Path

import pytest

from spikewright import InputError, load_design
from spikewright.energy.cells import Cells, count_cells
from spikewright.energy.estimate import KINDS, Estimate
from spikewright.energy.prices import price_block, price_memory
from spikewright.energy.technology import SHIPPED, load_technology
from spikewright.model.activity import PHASES, Memory
from spikewright.model.design import Formats
from spikewright.model.scenario import build_scenario
from spikewright.model.training import train

PAPER, IHP = load_technology("positcl-65nm"), load_technology("ihp-130nm")
CELLS = Cells({"nand": 100, "dff": 10}, depth=5)


def summarise(technology, *overrides):
    design = load_design("positcl", ["data.train_per_task=8", "data.test_per_task=4", *overrides])
    outcome = train(design, build_scenario(design), score_each_task=False)
    cells = dict.fromkeys(outcome.learner.blocks(), CELLS)
    return outcome, Estimate(outcome.learner, cells, technology).summarise(outcome.activity)


def test_cells_are_counted_by_type():
    verilog = """module inner(input a, b, output c); assign c = a ^ b; endmodule
        module m(input clk, a, b, output reg q);
        wire c; inner i(a, b, c); always @(posedge clk) q <= c; endmodule"""
    assert count_cells(verilog, "m") == Cells({"dff": 1, "xor": 1}, depth=1)


def test_the_papers_prices_are_quoted_and_the_rest_estimated():
    quoted = price_block(PAPER, Formats(weight="posit8e2"), "posit_encoder", CELLS)
    assert (quoted.operation_pj, quoted.source[:6]) == (0.9876, "quoted")
    assert price_block(PAPER, Formats(), "exponential", CELLS).operation_pj == 1.471 + 1.0668
    for formats, block in [
        (Formats(), "random"),
        (Formats(weight="posit6e1"), "posit_decoder"),
        (Formats(compute="fixed12f8"), "lif"),
    ]:
        assert price_block(PAPER, formats, block, CELLS).source == "estimated: 110 Yosys cells"
    reads = {bits: price_memory(PAPER, Memory("m", 9, 9, bits), 16) for bits in (4, 8, 12, 16)}
    assert [price.pj["read"] for price in reads.values()] == pytest.approx(
        [62.195, 124.39, 145.56, 166.73]
    )
    assert [price.source[0] for price in reads.values()] == list("eqeq")


def test_a_memory_is_tiled_from_macros():
    price = price_memory(IHP, Memory("m", rows=1024, columns=32, bits=8), lanes=16)
    assert price.tiling == "1 × 2 RM_IHPSG13_1P_2048x64_c2_bm_bist"
    assert price.pj == {"read": 2 * 122.39, "write": 2 * 155.37}


@pytest.mark.parametrize("technology", [PAPER, IHP], ids=lambda technology: technology.name)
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
        assert {item["kind"] for item in items} == set(KINDS if technology is IHP else KINDS[:2])
    assert summary["train_pj_per_sample"] > summary["inference_pj_per_sample"]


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
    assert slow["inference_cycles_per_sample"] > 10 * fast["inference_cycles_per_sample"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nnand = ", "\n# nand = ", "no price for the cell 'nand'"),
        ("read_pj = 26.486", "read_pj = 0", r"macros.0.read_pj = 0: should be greater than 0"),
        ("toggle_rate", "togle_rate", "Did you mean 'toggle_rate'"),
        ("write_pj = 32.918", "", "macros.0.write_pj is missing"),
    ],
)
def test_a_gap_in_a_users_technology_is_an_error(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(SHIPPED["ihp-130nm"].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        summarise(load_technology(str(tmp_path / "mine.toml")))


def test_the_shipped_ihp_table_is_what_the_script_derives(shared_data):
    library = shared_data.parent / "liberty" / "ihp-sg13g2"
    if not library.exists():
        pytest.skip("needs IHP's Liberty files in liberty/ihp-sg13g2 beside SPIKEWRIGHT_DATA")
    script = Path(__file__).parents[2] / "scripts" / "derive_ihp_technology.py"
    files = [*library.glob("*.lib"), *library.glob("sram/*.lib")]
    assert (
        subprocess.check_output([sys.executable, script, *files])
        == SHIPPED["ihp-130nm"].read_bytes()
    )
