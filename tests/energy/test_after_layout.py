import gzip
import re

import numpy as np
import pytest

from spikewright import CoreError, InputError
from spikewright.energy.gates import measure
from spikewright.energy.gates.spef import parse_spef
from spikewright.energy.gates.wires import as_if_extracted
from spikewright.targets.asic.openroad import Layout
from spikewright.targets.asic.package import Package
from spikewright.targets.asic.process import load_process

SPEF = r"""*SPEF "IEEE 1481-1999"
*DESIGN_FLOW "PIN_CAP NONE"
*C_UNIT 1 FF  // a comment
*NAME_MAP
*1 core/rule/sum\[3\]
*2 n2
*PORTS
*2 I
*D_NET *1 1.5:2.5:3.5
*END
*D_NET *2 4
*END
*R_NET clk 1e1
*END
"""
TINY = (
    "rule.kind=nearest-prototype network.hidden=6 network.spare_outputs=0 hardware.lanes=1 "
    "hardware.counter_bits=0 hardware.host_ports=false formats.compute=fixed12f8"
)


def test_spef_with_a_name_map_and_three_corners():
    found = parse_spef(SPEF)
    assert found.pf == pytest.approx({"core.rule.sum[3]": 0.0025, "n2": 0.004, "clk": 0.01})
    assert not found.has_pins and parse_spef(SPEF.replace("NONE", "INPUT_OUTPUT")).has_pins


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module top; endmodule", "not SPEF"),
        (SPEF[:-6], "ends inside a net"),
        (SPEF.replace("*2 4", "*2 four"), "n2 is 'four'"),
        (SPEF.replace("*2 4", "*2 -4"), "below 0"),
    ],
)
def test_a_damaged_spef_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_spef(text)


def test_a_layout_needs_both_files_and_liberty(tiny_flow, monkeypatch):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    flow = tiny_flow("selective", TINY)
    with pytest.raises(InputError, match="Give both"):
        flow.energy(netlist="chip.v")
    with pytest.raises(InputError, match="is only a table"):
        flow.energy(netlist="chip.v", spef="chip.spef")


def test_a_synthesised_chip_is_priced_with_its_wires(tiny_flow, kit, tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "_CYCLES", 4000)
    monkeypatch.setenv("PDK_ROOT", str(kit.parent))
    flow = tiny_flow("selective", TINY, inputs=48, classes=2)
    layout = Layout(Package(flow.hardware, load_process("ihp-sg13g2")), kit, flow.folder, "layout")
    layout.synthesise()
    verilog = (layout.path / "synthesis.v").read_text()

    def price(netlist, clock_pf):
        nets = [f"*D_NET {name} 0\n*END" for name in re.findall(r"wire (_\d+_);", netlist)]
        spef = ['*SPEF "" *C_UNIT 1 PF', *nets, f"*D_NET clk {clock_pf}\n*END"]
        (tmp_path / "chip.spef.gz").write_bytes(gzip.compress("\n".join(spef).encode()))
        (tmp_path / "chip.v").write_text(netlist)
        return flow.energy(netlist=tmp_path / "chip.v", spef=tmp_path / "chip.spef.gz")

    bare = price(verilog, 0)
    items = {item["name"]: item for item in bare["items"] if item["phase"] == "inference"}
    table = {item["name"]: item for item in flow.energy("ihp-130nm")["items"]}
    assert items["weights read"]["pj_each"] == pytest.approx(table["weights read"]["pj_each"], 1e-3)
    assert items["weighted_sum"]["pj_each"] > 0 and items["wins read"]["pj_each"] > 0
    # Names as a tool might leave them, a filler, and 1 pF more at 1.2 V in every cycle.
    renamed = re.sub(r"\\core\.\S*\.(g\d+) ", lambda found: f"u{found.start()} ", verilog)
    loaded = price(renamed.replace("endmodule", "TAP tap1 ();\nendmodule"), 1)
    added_pj = loaded["inference_pj_per_sample"] - bare["inference_pj_per_sample"]
    assert added_pj / bare["inference_cycles_per_sample"] == pytest.approx(1.44, rel=0.2)
    assert "TAP has no Liberty" in loaded["warnings"][0]
    assert "those of a routed netlist" in flow.report().read_text()
    with pytest.raises(CoreError, match=r"A_DLY of .* is not tied to 1"):
        price(re.sub(r"\.A_DLY\(\w+\)", ".A_DLY(1'b0)", verilog), 0)


def test_a_global_route_overstates_short_wires_the_most():
    coarse = np.array([0, 0.002, 0.01, 0.2])
    expected = as_if_extracted(coarse, 1.7e-4)
    shares = expected[1:] / coarse[1:]
    assert expected[0] == 0 and 0.4 < shares[0] < shares[1] < shares[2] < 0.95
