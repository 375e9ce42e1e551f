import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run on every core


def pytest_collection_modifyitems(items):
    """Mark as slow each test whose ID starts with a line of slow.txt."""
    lines = Path(__file__).with_name("slow.txt").read_text().splitlines()
    starts = tuple(f"tests/{line}" for line in lines if line and not line.startswith("#"))
    for item in items:
        if item.nodeid.startswith(starts):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def shared_data():
    if "SPIKEWRIGHT_DATA" not in os.environ:
        pytest.skip("needs the full data sets in SPIKEWRIGHT_DATA")
    return Path(os.environ["SPIKEWRIGHT_DATA"])


@pytest.fixture
def command(tmp_path):
    """Runs the command line as a user would, and refuses any traceback."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [sys.executable, "-m", "spikewright", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        output = result.stdout + result.stderr
        assert "Traceback" not in output, output
        assert result.returncode == status, output
        return output

    return run


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a fresh interpreter, where an overflow in NumPy is an error."""

    def run(code, **environment):
        command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | environment, text=True
        )

    return run


@pytest.fixture
def blobs():
    """Four noisy, separable classes of 3 × 8 images, as the arrays of an .npz file."""
    generator = np.random.default_rng(0)

    def draw(count):
        labels = np.arange(count) % 4
        images = generator.integers(0, 40, (count, 24)) + 215 * (
            np.arange(24) // 6 == labels[:, None]
        )
        return images.clip(0, 250).astype(np.uint8).reshape(count, 3, 8), labels

    return dict(zip(("x_train", "y_train", "x_test", "y_test"), draw(120) + draw(40), strict=True))


@pytest.fixture
def design_on(tmp_path):
    """The design of a preset on arrays, which are saved as a user would save them."""
    from spikewright import load_design

    def make(arrays, *overrides, preset="positcl"):
        path = tmp_path / f"data{len(list(tmp_path.glob('*.npz')))}.npz"
        np.savez(path, **arrays)
        return load_design(preset, [f"data.source={path}", *overrides])

    return make


@pytest.fixture
def liberty(shared_data):
    folder = shared_data.parent / "liberty"
    if not folder.exists():
        pytest.skip("needs IHP's Liberty files in liberty/ beside SPIKEWRIGHT_DATA")
    return folder


@pytest.fixture
def kit(shared_data):
    folder = shared_data.parent / "pdk/ihp-sg13g2"
    if not folder.exists():
        pytest.skip("needs IHP's design kit in pdk/ beside SPIKEWRIGHT_DATA")
    return folder


@pytest.fixture
def tiny_flow(tmp_path):
    """A flow on a few random inputs, whose core simulates in moments."""
    from spikewright import Flow, load_design

    def make(preset, keys="", inputs=12, classes=4, frames=1, folder="run"):
        generator = np.random.default_rng(0)
        labels = np.arange(60 * classes) % classes
        shape = (len(labels), frames, inputs)
        noise = generator.integers(0, 90, shape) * (generator.random(shape) < 0.6)
        lit = np.arange(inputs) % classes == labels[:, None, None]
        features = (noise + 165 * lit).astype(np.uint8)
        overrides = ["data.scenario=class", f"data.layout={'raster' if frames > 1 else 'vector'}"]
        source = Path(__file__).with_name("plain.toml") if preset == "plain" else preset
        design = load_design(source, [*overrides, *keys.split()])
        return Flow(design, tmp_path / folder, {"x": features, "y": labels})

    return make
