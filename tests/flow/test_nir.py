import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from spikewright import (
    Flow,
    InputError,
    estimate_energy,
    export_nir,
    import_nir,
    learn,
    load_design,
    predict,
    sweep,
    write_report,
)
from spikewright.model.network import SYNAPSES_LIMIT
from spikewright.model.training.scenario import build_scenario

nir = pytest.importorskip("nir", reason="needs the extra 'nir'")


def weights(inputs, outputs):
    generator = np.random.default_rng(inputs)
    return nir.Affine(
        generator.normal(0.1, 0.4, (outputs, inputs)), generator.normal(0, 0.1, outputs)
    )


def lif(size, **changes):
    ones = np.ones(size)
    return nir.LIF(
        **{"tau": ones * 1e-3, "r": ones * 10, "v_leak": ones * 0, "v_threshold": ones} | changes
    )


def save(path, *nodes):
    nir.write(path, nir.NIRGraph.from_list(*nodes))
    return path


@pytest.mark.parametrize("kind", ["lif", "cuba"])
def test_what_snntorch_trained_keeps_its_accuracy(kind, command, tmp_path):
    pytest.importorskip("snntorch", reason="needs snnTorch")
    peer = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "_snntorch.py"))
    scenario = build_scenario(load_design("two-layer"))
    theirs = peer["train_and_export"](kind, scenario, tmp_path / "net.nir", 40, 10, 150)
    assert "does not record" in command("import", "net.nir", "--set", "network.steps=10")
    flow = Flow(load_design(tmp_path / "design.toml"), tmp_path / "run")
    accuracy = flow.train()["accuracy"]
    assert str(flow.design.formats.weight) == "posit8e1"
    assert accuracy > max(np.mean(theirs == scenario.test_targets) - 0.01, 0.85)
    assert np.mean(np.load(tmp_path / "run/predictions.npy") == theirs) > 0.97
    if kind == "cuba":
        assert flow.sim(["core"], samples=20)["passed"]


def test_if_neurons_and_a_plain_readout_on_a_raster(tiny_flow, tmp_path):
    first = weights(12, 9)
    second = weights(9, 4)
    file = save(tmp_path / "if.nir", first, nir.IF(np.full(9, 0.5), np.linspace(1, 2, 9)), second)
    raster = tiny_flow("selective", frames=3).design.data
    keys = {"data.source": raster.source, "data.layout": "raster", "network.steps": 6, "rule.dt": 1}
    keys |= {
        "neuron.reset": "zero",
        "neuron.reset_timing": "immediate",
        "formats.weight": "posit14e1",
    }
    flow = Flow(import_nir(file, keys | {"hardware.lanes": 3}), tmp_path / "run")
    flow.train()
    voltage = total = 0
    for frame in flow.scenario.test_samples.repeat(2, axis=1).swapaxes(0, 1) / 255:
        voltage = voltage + 0.5 * (frame @ first.weight.T + first.bias)
        spikes = voltage >= np.linspace(1, 2, 9)
        voltage = voltage * ~spikes
        total = total + spikes @ second.weight.T + second.bias
    assert np.mean(np.load(tmp_path / "run/predictions.npy") == total.argmax(axis=1)) > 0.95
    assert flow.sim(["core", "layer1_neuron"])["passed"]
    assert flow.energy()["inference_pj_per_sample"] > 0


def test_an_imported_network_refuses_to_learn(tiny_flow, tmp_path):
    file = save(tmp_path / "net.nir", weights(12, 9), lif(9), weights(9, 4))
    data = tiny_flow("selective").design.data.source
    Flow(import_nir(file, {"data.source": data}), tmp_path / "net").train()
    with pytest.raises(InputError, match="frozen, and learns nothing"):
        learn(tmp_path / "net", data, tmp_path / "later")


def test_the_limit_on_a_rules_synapses_spares_frozen_layers(design_on, tmp_path):
    side = 720
    patches = nir.Conv2d((side, side), np.full((1, 1, 1, 1), 0.5), side // 2, 0, 1, 1, np.zeros(1))
    flatten = nir.Flatten({"input": np.array([1, 2, 2])}, 0)
    file = save(
        tmp_path / "net.nir", patches, nir.IF(*np.ones((2, 1, 2, 2))), flatten, weights(4, 2)
    )
    photos = {"x": np.full((4, side, side), 255, np.uint8), "y": np.arange(4) % 2}
    keys = (f"rule.file={file}", "rule.framework=sinabs", "network.steps=2")
    network = build_scenario(design_on(photos, *keys, preset="frozen")).new_network()
    assert network.design.network.hidden * network.shape.inputs > SYNAPSES_LIMIT


def test_a_retrained_network_is_not_taken_for_the_old(tiny_flow, tmp_path):
    file = save(tmp_path / "net.nir", weights(12, 9), lif(9), weights(9, 4))
    design = import_nir(file, {"data.source": tiny_flow("selective").design.data.source})
    Flow(design, tmp_path / "net").train()
    first = weights(12, 9)
    save(file, nir.Affine(first.weight + 0.001, first.bias), lif(9), weights(9, 4))
    with pytest.raises(InputError, match="this design on other data"):
        Flow(design, tmp_path / "net").train(reuse=True)


def test_our_plain_network_goes_out_and_comes_back(command, tmp_path):
    keys = {
        "rule.kind": "none",
        "data.scenario": "joint",
        "network.hidden": 40,
        "rule.batches_per_task": 60,
    }
    Flow(load_design(None, keys), tmp_path / "ours").train()
    assert "cannot express neuron.reset" in command("export", "ours", "-o", "ours.nir")
    Flow(import_nir(tmp_path / "ours.nir", ["formats.weight=posit12e1"]), tmp_path / "back").train()
    ours, back = (np.load(tmp_path / name / "predictions.npy") for name in ("ours", "back"))
    assert np.mean(ours == back) > 0.98 and len(set(ours)) == 10


def test_what_nir_cannot_express_is_named(tiny_flow, tmp_path):
    tiny_flow("positcl", "network.hidden=5", folder="positcl").train()
    assert "neuron.refractory" in export_nir(tmp_path / "positcl", tmp_path / "positcl.nir")
    graph = nir.read(tmp_path / "positcl.nir")
    assert sum(isinstance(node, nir.CubaLIF) for node in graph.nodes.values()) == 2
    assert json.loads(graph.metadata["spikewright"])["network.steps"] == 150
    tiny_flow("selective", "network.hidden=5", folder="selective").train()
    with pytest.raises(InputError, match="no node for a top-K mask"):
        export_nir(tmp_path / "selective", tmp_path / "selective.nir")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([weights(4, 3), nir.Delay(np.ones(3)), weights(3, 2)], r"'delay' \(Delay\)"),
        ([weights(4, 3), lif(3, v_threshold=np.zeros(3))], "threshold at or below"),
        ([weights(4, 3), lif(3, tau=np.full(3, 10.0), r=np.full(3, 1e5))], "1e.05 steps.*dt"),
        ([weights(4, 3), lif(3, r=np.ones(3)), weights(3, 2)], "which framework.*--from"),
        ([nir.Linear(np.full((3, 4), np.nan)), lif(3), weights(3, 2)], "not finite"),
        ([weights(4, 3), lif(3), weights(3, 2)], "is a 4-3-2 network, but the data"),
    ],
)
def test_an_unsupported_network_is_named(nodes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Flow(import_nir(save(tmp_path / "odd.nir", *nodes)), tmp_path / "run").train()


def test_a_loop_around_two_layers_is_refused(tmp_path):
    graph = nir.NIRGraph.from_list(weights(4, 3), lif(3), weights(3, 2))
    graph.nodes["back"] = weights(2, 3)
    graph.edges += [("affine_1", "back"), ("back", "lif")]
    nir.write(tmp_path / "loop.nir", graph)
    with pytest.raises(InputError, match="branch or loop"):
        import_nir(tmp_path / "loop.nir")


def test_a_released_two_layer_run_opens_and_trains_again(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "stored/1-two-layer", tmp_path / "run")
    released = np.load(run / "predictions.npy")
    files = {"data.source": run / "data.npz", "rule.file": run / "network.nir"}
    flow = Flow(load_design(run / "design.toml", files), tmp_path / "again")
    assert np.array_equal(predict(run, flow.scenario.test_features), released)
    assert "85.0%" in write_report(run).read_text()
    assert estimate_energy(run, "positcl-65nm")["inference_pj_per_sample"] > 0
    export_nir(run, tmp_path / "out.nir")
    back = Flow(import_nir(tmp_path / "out.nir", {"data.source": run / "data.npz"}), tmp_path / "b")
    assert back.train()["accuracy"] > 0.77
    flow.train()
    assert np.array_equal(np.load(tmp_path / "again/predictions.npy"), released)
    assert flow.sim(["core", "lif", "output_lif"], samples=20)["passed"]


def test_a_layers_format_is_swept_and_reported(tiny_flow, tmp_path):
    file = save(tmp_path / "net.nir", weights(12, 9), lif(9), weights(9, 4))
    keys = {"data.source": tiny_flow("selective").design.data.source, "hardware.lanes": 2}
    design = import_nir(file, keys | {"formats.weight": "fixed8f7"})
    vary = {"rule.layers.1.weight": ["fixed4f3", "fixed8f7"]}
    narrow, wide = sweep(design, vary, tmp_path / "sweep")["points"]
    assert wide["memory_bytes"] - narrow["memory_bytes"] >= 12 * 9 // 2
    flow = Flow(design, tmp_path / "run")
    first, last = flow.train()["layers"]
    assert first["spike_rate"] == pytest.approx(first["spike_rate_in_floats"], rel=0.02)
    assert last["spike_rate"] is None
    energy = flow.energy()
    by_layer = energy["inference_pj_by_layer"]
    assert 0.5 < sum(by_layer.values()) / energy["inference_pj_per_sample"] < 1
    assert "Frozen layers" in flow.report().read_text()
