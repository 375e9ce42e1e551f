"""Cores that take a table's integers, a sensor's channels or address events, through learning."""

from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, load_design

PLAIN = Path(__file__).parents[1] / "plain.toml"
SMALL = ["network.hidden=6", "network.top_k=2", "hardware.lanes=3"]
LABELS = np.arange(60) % 2
EVENT = [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")]


def table(generator):
    """A column that spans 32 bits, a constant one, a switch, and one with decimals."""
    wide = generator.integers(-(2**31), 2**31, 60)
    return np.c_[wide, np.full(60, 7), LABELS, (LABELS + generator.normal(size=60)).round(2)]


def signals(generator):
    """A slow channel, a fast one at full scale, and a dead one. The slices differ in length."""
    slow = 900 * np.sin(np.arange(21) / 4 + LABELS[:, None]) - 5000
    fast = generator.integers(-(2**15), 2**15, (60, 21)) >> 3 * LABELS[:, None]
    return np.stack([slow, fast, 0 * fast], axis=-1).astype(np.int16)


def one_signal(generator):
    """The shortest window."""
    return signals(generator)[:, :4, 1]


def events(generator):
    """Recordings of unequal length, from a sensor whose sides are no power of two."""
    recordings = [np.zeros(generator.integers(1, 40), EVENT) for _ in LABELS]
    for label, recording in zip(LABELS, recordings, strict=True):
        for name, end in {"x": 3 + 8 * label, "y": 5, "t": 1000, "p": 2}.items():
            recording[name] = generator.integers(end, size=len(recording))
    return recordings


@pytest.mark.parametrize(
    ("make", "keys", "simulator", "samples"),
    [
        (table, "front_end.kind=columns", "compiled", 40),
        (signals, "data.layout=raster", "compiled", 40),
        (one_signal, "front_end.kind=filter-bank front_end.slices=1", "icarus", 2),
        (events, "front_end.kind=events front_end.cells=9 front_end.slices=2", "compiled", 40),
        (events, "front_end.kind=events front_end.cells=1 front_end.slices=1", "icarus", 2),
    ],
)
def test_the_core_equals_the_model(make, keys, simulator, samples, tmp_path):
    arrays = {"x": make(np.random.default_rng(0)), "y": LABELS}
    flow = Flow(load_design(PLAIN, [*SMALL, *keys.split()]), tmp_path, arrays)
    result = flow.sim(["core"], samples=samples, simulator=simulator)
    assert result["blocks"]["core"]["failure"] is None
    assert any(item["name"].startswith("front_end") for item in flow.energy()["items"])
