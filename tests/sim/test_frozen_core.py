"""Cores of frozen layers against their model, on graphs of every kind of node and neuron."""

from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, InputError, load_design
from spikewright.targets.fpga.boards import BOARDS, fit_to

nir = pytest.importorskip("nir", reason="needs the extra 'nir'")
PLAIN = Path(__file__).parents[1] / "plain.toml"
generator = np.random.default_rng(0)


def dense(inputs, outputs, bias=0.0):
    weights = generator.normal(0.5, 1.5, (outputs, inputs)) / inputs
    return nir.Affine(weights, generator.normal(0, bias, outputs))


def conv(size, inputs, outputs, kernel, stride=1, padding=0, bias=0.0):
    weights = generator.normal(0.5, 2, (outputs, inputs, *kernel)) / (inputs * np.prod(kernel))
    kind = nir.Conv2d if len(kernel) == 2 else nir.Conv1d
    return kind(size, weights, stride, padding, 1, 1, generator.normal(0, bias, outputs))


def spread(shape, low, high):
    return generator.uniform(low, high, shape)


def integrators(*shape):
    return nir.IF(np.ones(shape), np.full(shape, 0.5))


def leaky(*shape):
    tau = spread(shape, 2, 9)
    return nir.LIF(tau, tau, 0 * tau, spread(shape, 0.4, 1), spread(shape, -0.3, 0.2))


def synaptic(*shape):
    tau = spread(shape, 2, 5)
    return nir.CubaLIF(tau, tau + 1, tau + 1, 0 * tau, spread(shape, 0.5, 1.5), w_in=tau)


def pool(kind, *size):
    return kind(np.array(size), np.array(size), np.zeros(2, int))


def flatten(*shape):
    return nir.Flatten({"input": np.array(shape)}, 0)


def chain(*nodes):
    """Without NIR's own check, which takes every kernel for a square."""
    return nir.NIRGraph.from_list(*nodes, type_check=False)


def recurrent():
    nodes = [dense(6, 7, 0.1), synaptic(7), dense(7, 3), nir.LI(*np.full((2, 3), 4.0), np.zeros(3))]
    graph = chain(*nodes)
    graph.nodes["back"] = nir.Linear(generator.normal(0, 0.3, (7, 7)))
    graph.edges += [("cubalif", "back"), ("back", "cubalif")]
    return graph


# Each graph, the shape of its samples, and the keys of its design.
CASES = {
    "sleeping convolutions on planar frames": (
        chain(
            *(conv((9, 8), 2, 5, (3, 2), (2, 1), (1, 0)), integrators(5, 5, 7)),
            *(pool(nir.SumPool2d, 2, 3), conv((2, 2), 5, 4, (3, 3), 1, 1), integrators(4, 2, 2)),
            *(flatten(4, 2, 2), dense(16, 3), integrators(3)),
        ),
        (5, 2, 9, 8),
        "data.layout=raster network.steps=5 rule.framework=sinabs rule.floor=-1 "
        "rule.layers.2.weight=fixed5f4",
    ),
    "a held image, and a pool before the neurons": (
        chain(
            *(conv((6, 7), 3, 4, (2, 2), bias=0.1), pool(nir.AvgPool2d, 2, 2), leaky(4, 2, 3)),
            *(conv((2, 3), 4, 2, (1, 2), 1, (0, 1)), nir.LI(*np.full((3, 2, 2, 4), 2.0))),
            *(flatten(2, 2, 4), dense(16, 3, 0.1)),
        ),
        (6, 7, 3),
        "network.steps=4 rule.framework=nir rule.readout=max formats.weight=fixed8f7",
    ),
    "recurrence on signed frames": (
        recurrent(),
        (3, -6),
        "data.layout=raster network.steps=7 rule.framework=snntorch rule.reset=zero",
    ),
    "a backbone over time": (
        chain(
            *(conv(11, 2, 4, (3,), 2, 1, 0.1), integrators(4, 6)),
            *(flatten(4, 6), dense(24, 5, 0.1), dense(5, 3)),
        ),
        (11, -2),
        "data.layout=raster backbone.framework=sinabs backbone.steps=1 network.hidden=6 "
        "network.top_k=2",
    ),
}


def flow_of(case, folder):
    graph, shape, keys = CASES[case]
    draw = np.random.default_rng(1)
    size = (90, *np.abs(shape))
    samples = draw.integers(256, size=size) * (draw.random(90) ** 2 > draw.random(size).T).T
    if min(shape) < 0:
        samples = samples * draw.choice([-1, 1], size) / 100
    folder.mkdir(exist_ok=True)
    nir.write(folder / "net.nir", graph)
    section = "backbone" if "backbone" in keys else "rule"
    keys = [f"{section}.file={folder / 'net.nir'}", f"{section}.dt=1", *keys.split()]
    design = load_design("frozen" if section == "rule" else None, [*keys, "hardware.lanes=3"])
    return Flow(design, folder / "run", {"x": samples, "y": np.arange(90) % 3})


@pytest.mark.parametrize("case", CASES)
def test_the_core_equals_the_model(case, tmp_path):
    flow = flow_of(case, tmp_path)
    activity = flow.train()["activity"]["inference"]
    spikes = [count for name, count in activity.items() if name.endswith("layer1.spikes")]
    assert spikes[0] > 1
    assert flow.sim(["core"], samples=20)["blocks"]["core"]["failure"] is None


def test_a_board_gives_a_deep_core_few_lanes_and_no_counters(tmp_path):
    scenario = flow_of("a backbone over time", tmp_path).scenario
    design = scenario.design.model_copy(update={"hardware": type(scenario.design.hardware)()})
    keys = fit_to(BOARDS["ulx3s-85f"], design, scenario.shape).network.design.hardware
    assert (keys.lanes, keys.counter_bits) == (4, 0)


def test_its_blocks_equal_their_models(tmp_path):
    flow = flow_of("a held image, and a pool before the neurons", tmp_path)
    assert flow.sim(["gain", "weighted_sum", "layer1_neuron", "layer2_neuron"])["passed"]


def test_time_follows_the_spikes(tmp_path):
    flow = flow_of("sleeping convolutions on planar frames", tmp_path)
    network = flow.scenario.new_network()

    def cycles(samples):
        network.predict(samples)
        return flow.hardware.schedule.count("inference", network.take_events("inference"))["cycles"]

    blank = np.zeros_like(flow.scenario.test_samples[:1])
    spot = blank.copy()
    spot[:, :, 0] = 255
    assert cycles(blank) < cycles(spot) < cycles(blank + 255) / 2


def hearing_flow(folder, weight):
    """Three tones, through a filter bank and a backbone whose weights are about this large."""
    draw = np.random.default_rng(2)
    labels = np.arange(60) % 3
    tones = np.sin(np.arange(70) * (0.6 + 0.9 * labels[:, None])) + draw.normal(0, 0.1, (60, 70))
    first, *others = (draw.normal(0.15, 1, size) for size in ((7, 16), (5, 7), (3, 5)))
    graph = chain(nir.Linear(weight * first), integrators(7), *map(nir.Linear, others))
    nir.write(folder / "net.nir", graph)
    keys = (
        "data.rate=1000 front_end.kind=filter-bank front_end.bands=4 front_end.slices=2 "
        "backbone.framework=sinabs backbone.steps=3 network.hidden=7 network.top_k=2 "
        "hardware.lanes=2"
    )
    design = load_design(PLAIN, [f"backbone.file={folder / 'net.nir'}", *keys.split()])
    return Flow(design, folder / "run", {"x": 0.3 * tones, "y": labels})


def test_a_core_with_a_front_end_and_a_backbone_is_verified_and_priced(tmp_path):
    flow = hearing_flow(tmp_path, weight=4)
    assert flow.train()["accuracy"] > 0.8
    assert flow.sim(["core"], samples=30)["blocks"]["core"]["failure"] is None
    energy = flow.energy()
    paid = {item["part"] for item in energy["items"] if item["count"] * item["pj_each"] > 0}
    assert {"front_end_resonator", "backbone_layer1_neuron", "match"} <= paid
    assert 0 < sum(energy["inference_pj_by_layer"].values()) < energy["inference_pj_per_sample"]


def test_a_backbone_that_seldom_fires_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"silent on [89]\d% of the samples"):
        hearing_flow(tmp_path, weight=0.3).train()
