"""A core with the front end `edges`, from raw pixels through learning."""

from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, load_design

SMALL = ["front_end.kind=edges", "network.hidden=6", "network.top_k=2", "hardware.lanes=3"]


def stripes(folder, shape, grid):
    """Noisy images, striped across or down."""
    generator = np.random.default_rng(0)
    labels = np.arange(60) % 2
    rows, columns = np.indices(shape[:2])[..., None] // 2 % 2
    images = 180 * np.where(labels[:, None, None, None], rows, columns)
    images = (images + generator.integers(76, size=(60, *shape))).astype(np.uint8)
    design = load_design(None, [*SMALL, f"front_end.grid={grid}"])
    return Flow(design, folder, {"x": images, "y": labels})


@pytest.mark.parametrize(
    ("shape", "grid", "simulator", "samples"),
    [
        ((13, 16, 1), 3, "compiled", 40),
        ((4, 12, 3), 2, "compiled", 40),
        ((9, 3, 2), 1, "compiled", 40),
        ((5, 6, 1), 2, "icarus", 3),
    ],
)
def test_the_core_equals_the_model(shape, grid, simulator, samples, tmp_path):
    result = stripes(tmp_path, shape, grid).sim(["core"], samples=samples, simulator=simulator)
    assert result["blocks"]["core"]["failure"] is None
    assert result["comparisons"] > samples


def test_its_blocks_are_verified_and_priced(tmp_path):
    flow = stripes(tmp_path, (13, 16, 1), 3)
    blocks = [f"front_end_{name}" for name in ("edge_detector", "pool_across", "pool_down")]
    assert flow.sim(blocks)["passed"]
    items = [item for item in flow.energy()["items"] if item["phase"] == "inference"]
    counts = {item["name"]: item["count"] for item in items}
    assert counts["front_end_edge_detector"] == 11 * 14
    assert counts["front_end.line0 write"] == 5 * 16


def test_no_memory_of_the_stage_grows_with_the_height(tmp_path):
    def lines(height):
        memories = stripes(tmp_path / str(height), (height, 16, 1), 3).hardware.memories()
        return [(each.name, each.rows) for each in memories if each.name.startswith("front_end")]

    assert lines(20) == lines(200) != []


def test_its_gates_agree_with_the_model_and_the_estimate(tmp_path):
    flow = stripes(tmp_path, (5, 6, 1), 2)
    flow.train()
    result = flow.energy(Path(__file__).parents[1] / "energy/toy.lib", check=True)
    assert result["logic_pj_estimated"] == pytest.approx(result["logic_pj_gate_level"], rel=0.1)
    assert any(item["name"] == "front_end_edge_detector" for item in result["items"])
