"""A core with the front end `filter-bank`, from the bytes of a sound through learning."""

from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, load_design

PLAIN = Path(__file__).parents[1] / "plain.toml"
SMALL = ["front_end.kind=filter-bank", "network.hidden=6", "network.top_k=2", "hardware.lanes=3"]


def beeps(folder, window, keys):
    """A low or a high tone of any volume, somewhere in a little noise."""
    generator = np.random.default_rng(0)
    labels = np.arange(60) % 2
    time = np.arange(window)
    is_on = abs(time - generator.integers(window, size=(60, 1))) < window / 4
    tones = np.sin(time * (0.5 + 1.5 * labels[:, None])) * is_on
    volumes = np.geomspace(20, 30_000, 60)[:, None]
    sounds = (tones + generator.normal(0, 0.01, tones.shape)) * volumes
    sounds[::2] *= time < generator.integers(window, size=(30, 1))  # their packets end early
    design = load_design(PLAIN, [*SMALL, *keys.split()])
    return Flow(design, folder, {"x": sounds.astype(np.int16), "y": labels})


@pytest.mark.parametrize(
    ("window", "keys", "simulator", "samples"),
    [
        (213, "data.rate=1000 front_end.bands=5 front_end.slices=4", "compiled", 40),
        (70, "data.rate=1600 front_end.bands=8 front_end.slices=1", "compiled", 40),
        (21, "data.rate=1000 front_end.bands=4 front_end.slices=2", "icarus", 2),
    ],
)
def test_the_core_equals_the_model(window, keys, simulator, samples, tmp_path):
    result = beeps(tmp_path, window, keys).sim(["core"], samples=samples, simulator=simulator)
    assert result["blocks"]["core"]["failure"] is None
    assert result["comparisons"] > samples


def test_its_blocks_are_verified_and_priced(tmp_path):
    flow = beeps(tmp_path, 213, "data.rate=1000 front_end.bands=5 front_end.slices=4")
    assert flow.sim(["front_end_resonator", "front_end_compressor"])["passed"]
    items = [item for item in flow.energy()["items"] if item["phase"] == "inference"]
    counts = {item["name"]: item["count"] for item in items}
    assert counts["front_end_resonator"] == 210 * 5
    assert counts["front_end_compressor"] == 21 * 5
