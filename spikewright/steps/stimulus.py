"""The samples on which a core's gates are simulated. A run's folder holds no copy of them."""

import numpy as np

from spikewright.energy.gates.measure import Stimulus
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.stages.checkpoint import read_arrays
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.scenario import Scenario, build_scenario
from spikewright.runs import format_1
from spikewright.runs.provenance import is_of_data
from spikewright.runs.results import RunFolder
from spikewright.runs.schema import TrainResult

_SAMPLES = 256
_BYTES = 1 << 22
_LEAST_SAMPLES = 32


def _count(shape: Shape) -> int:
    return min(_SAMPLES, max(_BYTES // (shape.frames * shape.inputs), _LEAST_SAMPLES))


def excerpt(scenario: Scenario) -> Stimulus:
    """Real samples, in an order that mixes the tasks."""
    samples, targets = scenario.train_excerpt(_count(scenario.shape))
    tests = scenario.test_excerpt(_count(scenario.shape))
    order = np.random.default_rng(0).permutation(len(samples))
    test_order = np.random.default_rng(0).permutation(len(tests))
    return Stimulus(samples[order], targets[order], tests[test_order])


def _made_up(trained: TrainResult) -> Stimulus:
    """Random levels, as many of them active as in the run's test samples."""
    shape = Shape(**trained["shape"])
    generator = np.random.default_rng(0)
    active = trained["activity"]["inference"].get("nonzero_inputs", shape.inputs / 2)
    size = (2, _count(shape), shape.frames, shape.inputs)
    levels = generator.integers(1, 256, size, np.uint8)
    levels *= generator.random(size) < active / shape.inputs
    return Stimulus(levels[0], generator.integers(shape.outputs, size=size[1]), levels[1])


def find_stimulus(
    run: RunFolder, design: Design, trained: TrainResult
) -> tuple[Stimulus, list[str]]:
    """Samples of the run's data, or else made-up ones with a note that says so."""
    stored = run.path / format_1.SAMPLES
    if trained["format_version"] == 1 and stored.exists():
        return Stimulus(**read_arrays(stored)[0]), []
    try:
        scenario = build_scenario(design)
    except InputError, OSError:
        cause = "cannot be read"
    else:
        if is_of_data(trained, scenario):
            return excerpt(scenario), []
        cause = "has changed since training"
    note = (
        f"The run's data {cause}, so the gates were simulated on random samples. For prices from "
        "real ones, point data.source in design.toml at the data."
    )
    return _made_up(trained), [note]
