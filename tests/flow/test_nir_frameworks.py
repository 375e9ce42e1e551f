"""Our reading and writing of NIR, against what each framework itself computes.

snnTorch, Sinabs and SpikingJelly run here. Norse and Rockpool are under the GPL's family of
licences, so what they computed is stored: see stored/frameworks/README.md.
"""

import io
from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, InputError, import_nir, load_design
from spikewright.model.design.layer_keys import ChainKeys, LayerKeys
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.source import Source
from spikewright.model.stages.frozen.writing import LOADERS
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.training.exporting import export_network
from spikewright.model.training.scenario import build_scenario

nir = pytest.importorskip("nir", reason="needs the extra 'nir'")
torch = pytest.importorskip("torch", reason="needs the extra 'torch'")

STORED = Path(__file__).parent / "stored/frameworks"
STEPS = 20
FINE = "formats.weight=fixed16f15"
EXPORTS = {
    "snntorch": "if:dense lif:conv cuba:dense",
    "sinabs": "if:conv lif:dense",
    "spikingjelly": "if:conv lif:recurrent cuba:dense",
    "norse": "if:dense lif:conv cuba:recurrent",
    "rockpool": "if:dense lif:dense cuba:recurrent",
}


def neurons(kind, *shape):
    ones = np.ones(shape)
    if kind == "cuba":
        return nir.CubaLIF(2 * ones, 4 * ones, 2 * ones, 0 * ones, ones, w_in=2 * ones)
    return nir.IF(ones, ones) if kind == "if" else nir.LIF(5 * ones, 5 * ones, 0 * ones, ones)


def example(case):
    """A random network with four outputs, and spike trains for it."""
    kind, form = case.split(":")
    generator = np.random.default_rng(0)

    def dense(inputs, outputs):
        weights = generator.normal(1, 2, (outputs, inputs)) / inputs
        return nir.Affine(weights, generator.normal(0, 0.03, outputs))

    shape = (2, 6, 6) if form == "conv" else (8,)
    nodes = [dense(8, 10), neurons(kind, 10), dense(10, 4)]
    if form == "conv":
        kernel = generator.normal(0.5, 2, (3, 2, 3, 3)) / 18
        size = np.array([2, 2])
        nodes = [nir.Conv2d((6, 6), kernel, 1, 1, 1, 1, np.zeros(3)), neurons(kind, 3, 6, 6)]
        nodes += [nir.SumPool2d(size, size, 0 * size), nir.Flatten({"input": np.full(3, 3)}, 0)]
        nodes.append(dense(27, 4))
    graph = nir.NIRGraph.from_list(*nodes, neurons(kind, 4))
    if form == "recurrent":
        name = type(nodes[1]).__name__.lower()
        graph.nodes["back"] = nir.Linear(generator.normal(0, 0.15, (10, 10)))
        graph.edges += [(name, "back"), ("back", name)]
    trains = generator.random((24, STEPS, *shape)) < generator.random((24, 1, *shape))
    return graph, trains.astype(np.uint8)


def count_spikes(folder, file, trains, *keys):
    """Our network of a file, and its outputs' spikes for samples × steps × inputs."""
    labels = np.arange(len(trains)) % 2
    np.savez(folder / "trains.npz", x_train=trains, y_train=labels, x_test=trains, y_test=labels)
    data = [f"data.source={folder / 'trains.npz'}", "data.layout=raster"]
    keys = [f"rule.file={file}", f"network.steps={trains.shape[1]}", *data, *keys]
    scenario = build_scenario(load_design("frozen", keys))
    network = scenario.new_network()
    return network, network.rule.chain.run(scenario.test_samples)[0]


def export_example(folder, framework, case):
    """The file for a framework, the spike trains, and our own counts for them."""
    graph, trains = example(case)
    nir.write(folder / "example.nir", graph)
    keys = [f"rule.{key}={value}" for key, value in LOADERS[framework].firing]
    keys += ["rule.framework=nir", "rule.dt=1", FINE]
    network, counts = count_spikes(folder, folder / "example.nir", trains, *keys)
    content, left_out = export_network(network, framework)
    assert not left_out
    return content, trains, counts


def parameters(graph):
    """Every number in a graph, in a fixed order."""
    if isinstance(graph, nir.NIRGraph):
        return np.concatenate([parameters(graph.nodes[name]) for name in sorted(graph.nodes)])
    arrays = [value for _, value in sorted(vars(graph).items()) if isinstance(value, np.ndarray)]
    return np.concatenate([[], *map(np.ravel, arrays)])


def step_through(network, trains):
    state = ()
    total = 0
    for frame in torch.from_numpy(trains).float().unbind(1):
        spikes, *state = network(frame, *state)
        total = total + (spikes[0] if isinstance(spikes, tuple) else spikes)
    return total


@torch.no_grad()
def count_there(framework, case, graph, trains):
    if framework == "snntorch":
        loader = pytest.importorskip("snntorch.import_nir", reason="needs snnTorch")
        return step_through(loader.import_from_nir(graph), trains).numpy()
    if framework == "spikingjelly":
        name = "spikingjelly.activation_based.nir_exchange"
        loader = pytest.importorskip(name, reason="needs SpikingJelly")
        return step_through(loader.import_from_nir(graph), trains).numpy()
    if framework == "sinabs":
        loader = pytest.importorskip("sinabs.nir", reason="needs Sinabs")
        network = loader.from_nir(graph, num_timesteps=STEPS)
        spikes, _ = network(torch.from_numpy(trains).float().flatten(0, 1))
        return spikes.unflatten(0, (-1, STEPS)).sum(1).numpy()
    stored = np.load(STORED / "loaded.npz")
    assert np.allclose(parameters(graph), stored[f"{framework} {case} parameters"], rtol=1e-3)
    return stored[f"{framework} {case} counts"]


@pytest.mark.parametrize(
    ("framework", "case"), [(name, case) for name in EXPORTS for case in EXPORTS[name].split()]
)
def test_an_export_spikes_alike_in_its_framework_and_back_here(framework, case, tmp_path):
    content, trains, ours = export_example(tmp_path, framework, case)
    theirs = count_there(framework, case, nir.read(io.BytesIO(content)), trains)
    (tmp_path / "out.nir").write_bytes(content)
    _, back = count_spikes(tmp_path, tmp_path / "out.nir", trains, FINE)
    assert len(np.unique(ours)) > 4
    assert np.mean(ours == theirs) > 0.9 and np.mean(ours == back) > 0.9


@pytest.mark.parametrize(
    ("framework", "case", "what"),
    [("rockpool", "if:conv", "Conv2d"), ("sinabs", "lif:conv", "leaky neurons after")],
)
def test_what_a_framework_cannot_load_is_refused(framework, case, what, tmp_path):
    with pytest.raises(InputError, match=f"cannot load .*{what}"):
        export_example(tmp_path, framework, case)


def test_what_rockpool_exported_spikes_as_it_did_there(tmp_path):
    stored = np.load(STORED / "rockpool.npz")
    file = STORED / "rockpool.nir"
    _, ours = count_spikes(tmp_path, file, stored["trains"], "rule.framework=rockpool", FINE)
    assert len(np.unique(ours)) > 4 and np.mean(ours == stored["counts"]) > 0.9


def test_an_infinite_time_constant_and_a_readout_that_does_not_spike(tmp_path):
    """snnTorch writes `Leaky(beta=1)` so."""
    first = np.random.default_rng(0).normal(0.1, 0.2, (4, 8))
    ones = np.ones(4)
    hidden = nir.LIF(ones * np.inf, ones * np.inf, 0 * ones, ones)
    readout = nir.LI(ones * 2e-4, ones * 2, 0 * ones)
    nodes = (nir.Linear(first), hidden, nir.Linear(np.eye(4)), readout)
    nir.write(tmp_path / "net.nir", nir.NIRGraph.from_list(*nodes))
    trains = example("if:dense")[1]
    _, ours = count_spikes(tmp_path, tmp_path / "net.nir", trains, FINE)
    voltage = spikes = filtered = total = 0
    for frame in trains.swapaxes(0, 1):
        voltage = voltage + frame @ first.T - spikes
        spikes = voltage > 1
        filtered = filtered / 2 + spikes
        total = total + filtered
    assert np.corrcoef(ours.ravel(), total.ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    ("name", "framework"),
    [
        *(("sinabs_iaf", "sinabs"), ("sj_if", "auto")),
        *(("norse_box", "norse"), ("norse_lif", "norse")),
    ],
)
def test_trained_networks_agree_with_their_frameworks(name, framework, shared_data):
    file = shared_data.parent / f"cases/nir/{name}.nir"
    if not file.exists():
        pytest.skip("needs the frameworks' networks in cases/nir beside SPIKEWRIGHT_DATA")
    scenario = build_scenario(import_nir(file, framework=framework))
    ours = scenario.new_network().predict(scenario.test_samples)
    assert np.mean(ours == np.load(file.with_suffix(".npy"))) > 0.98


@torch.no_grad()
def snntorch_braille(graph, trains, reset, is_delayed):
    """snnTorch 1.0's `RSynaptic` always delays its reset, so the loop is closed here."""
    snntorch = pytest.importorskip("snntorch", reason="needs snnTorch")

    def keys(name):
        node = graph.nodes[name]
        decays = {"alpha": 1 - 1e-4 / node.tau_syn[0], "beta": 1 - 1e-4 / node.tau_mem[0]}
        return decays | {"reset_mechanism": reset, "reset_delay": is_delayed}

    def linear(name):
        node = graph.nodes[name]
        layer = torch.nn.Linear(*node.weight.T.shape)
        layer.weight.data = torch.tensor(node.weight)
        layer.bias.data = torch.tensor(getattr(node, "bias", 0 * node.weight[:, 0]))
        return layer

    size = len(graph.nodes["fc1"].weight)
    hidden = snntorch.Synaptic(**keys("lif1.lif"))
    back = linear("lif1.w_rec")
    output = snntorch.Synaptic(**keys("lif2"))
    readout = linear("fc2")
    first = [torch.zeros(len(trains), size)] * 3
    second = [torch.zeros(len(trains), 7)] * 3
    total = 0
    for current in linear("fc1")(torch.from_numpy(trains).float()).unbind(1):
        first = hidden(current + back(first[0]), *first[1:])
        second = output(readout(first[0]), *second[1:])
        total = total + second[0]
    return total.numpy()


@pytest.mark.parametrize("timing", ["immediate", "delayed"])
@pytest.mark.parametrize(
    ("name", "reset"), [("bias_zero", "zero"), ("noBias_subtract", "subtract")]
)
def test_the_papers_braille_networks_follow_snntorch(name, reset, timing, shared_data, tmp_path):
    file = shared_data / f"nir-paper/braille_noDelay_{name}.nir"
    generator = np.random.default_rng(0)
    rates = 0.1 * generator.random((100, 1, 12))
    trains = (generator.random((100, 256, 12)) < rates).astype(np.uint8)
    theirs = snntorch_braille(nir.read(file, type_check=False), trains, reset, timing == "delayed")
    keys = (f"rule.reset={reset}", f"rule.reset_timing={timing}", FINE)
    _, ours = count_spikes(tmp_path, file, trains, *keys)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.98  # one stray spike can grow
    assert np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)) > 0.9


def test_a_recurrent_network_never_loses_much_to_its_weights_unsaid(shared_data, tmp_path):
    file = shared_data / "nir-paper/braille_noDelay_noBias_subtract.nir"
    generator = np.random.default_rng(1)
    trains = (generator.random((96, 256, 12)) < 0.1 * generator.random((96, 1, 12))).astype("u1")
    theirs = snntorch_braille(nir.read(file, type_check=False), trains, "subtract", False)
    labels = theirs.argmax(axis=1)
    np.savez(tmp_path / "taps.npz", x_train=trains, y_train=labels, x_test=trains, y_test=labels)
    data = {"data.source": tmp_path / "taps.npz", "data.layout": "raster", "network.steps": 256}

    def train(folder, *keys):
        unchecked = import_nir(file, ["rule.reset_timing=immediate", *keys], "snntorch")
        return Flow(load_design(unchecked, data), tmp_path / folder).train()

    usual = train("usual")
    assert [layer["weight"] for layer in usual["layers"]] == ["fixed16f15", "posit8e1"]
    assert usual["accuracy"] > 0.9
    narrow = train("narrow", "formats.weight=posit8e1")
    assert narrow["accuracy"] < 0.9
    assert narrow["warnings"][0].startswith("Quantising changes")


def test_the_papers_neuron_follows_its_trace(shared_data):
    folder = shared_data / "nir-paper"
    inputs, _, spikes = np.loadtxt(folder / "lif_norse.csv", delimiter=",").T
    keys = ChainKeys(file=str(folder / "lif_norse.nir"), framework="norse", dt=1e-4)
    (layer,) = Source(keys).layers(keys)
    own = LayerKeys(structure=layer.structure, voltage="fixed16f12")
    keys = keys.model_copy(update={"layers": {"1": own}})

    def count_until(step):
        chain = Chain(keys, SampleShape(time=step), step, "fixed8f7")
        chain.quantise([layer], [1])
        return chain.run((255 * inputs[None, :step, None]).astype(np.uint8))[0].item()

    published = np.flatnonzero(spikes)
    assert [count_until(step) for step in published] == [0, 1, 2, 3]
    assert [count_until(step + 1) for step in (*published, len(inputs) - 1)] == [1, 2, 3, 4, 4]
