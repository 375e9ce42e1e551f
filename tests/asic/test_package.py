import itertools
import json
import re

import pytest

from spikewright import InputError
from spikewright.targets.asic.floorplan import plan_floor
from spikewright.targets.asic.process import SHIPPED, find_kit, load_process

SMALL = "network.hidden=30 hardware.lanes=2 hardware.counter_bits=0"
IHP = load_process("ihp-sg13g2")


@pytest.fixture(autouse=True)
def no_kit(monkeypatch):
    monkeypatch.delenv("PDK_ROOT", raising=False)


def test_a_package_needs_no_kit_and_equals_the_model_while_its_clock_stops(tiny_flow):
    flow = tiny_flow("selective", SMALL)
    result = flow.asic()
    assert result["passed"] and result["until"] == "package" and result["comparisons"] > 1000
    assert "--pdk" in result["warnings"][0] and result["slack_ns"] is None
    built = set(result["memories"].values())
    assert "flip-flops" in built and any("RM_IHPSG13" in each for each in built)
    folder = flow.folder.path / "asic"
    config = json.loads((folder / "config.json").read_text())
    named = re.findall(r'"dir::([^"]+)"', json.dumps(config))
    assert len(named) > 5 and all((folder / name).exists() for name in named)
    macros = sum(len(kind["instances"]) for kind in config["MACROS"].values())
    assert macros == (folder / "selective_memories.v").read_text().count("  RM_IHPSG13") > 0
    assert "-period 20 " in (folder / "constraints.sdc").read_text()
    flow.train()
    assert "planned in ihp-sg13g2" in flow.report().read_text()
    with pytest.raises(InputError, match=r"The package is in .* Give the design kit"):
        flow.asic(until="route")


def test_no_two_macros_overlap_and_none_covers_a_row():
    macros = {f"m{n}": name for n, name in enumerate(IHP.macro_sizes())}
    plan = plan_floor(IHP, macros, 500_000)
    sizes = IHP.macro_sizes()
    boxes = [(m.x, m.y, m.x + sizes[m.macro][0], m.y + sizes[m.macro][1]) for m in plan.macros]
    assert len(boxes) == 18
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    height = IHP.cells.site_um[1]
    for left, low, right, high in boxes:
        assert 0 < left < right < plan.die_um[0] and 0 < low < high < plan.die_um[1]
        assert not any(low - height < row * height < high for row in plan.rows)


def test_a_shelf_leaves_room_for_the_wires_of_many_macros_behind_it():
    wide = "RM_IHPSG13_1P_1024x64_c2_bm_bist"

    def gaps_um(count):
        plan = plan_floor(IHP, {f"m{n}": wide for n in range(count)}, 3_000_000)
        first, second = plan.macros[:2]
        assert first.y == second.y
        return second.x - first.x - IHP.macro_sizes()[wide][0]

    assert 30 < gaps_um(4) < 32 and gaps_um(24) > 200


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('site = "CoreSite"', 'site = "Core; exec ls"', "cells.site"),
        ("density = 0.6", "densty = 0.6", "Did you mean 'density'"),
        ('read = "A_REN"\n', "", "a pin that lets it rest"),
        ("256x8_c3", "256x9_c3", "has no macro RM_IHPSG13_1P_256x9"),
    ],
)
def test_a_fault_in_a_process_file_is_named(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(SHIPPED["ihp-sg13g2"].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_process(tmp_path / "mine.toml").load_technology()


def test_wrong_options_are_refused_before_any_work(tiny_flow, tmp_path):
    flow = tiny_flow("selective", SMALL)
    with pytest.raises(InputError, match="Choose from package, global-route, route"):
        flow.asic(until="gds")
    with pytest.raises(InputError, match="Did you mean 'ihp-sg13g2'"):
        flow.asic(process="ihp-sg13g")
    with pytest.raises(InputError, match="Give the folder of the design kit"):
        find_kit(IHP, tmp_path)
    assert not (flow.folder.path / "asic").exists()
