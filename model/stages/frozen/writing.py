"""Float layers as a NIR graph, in the form that one framework's importer reads rightly."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from spikewright.model.design.layer_keys import LEVEL_LIMIT, SPIKING_KINDS, Firing
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.convolution import Convolution, is_uniform
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS
from spikewright.model.stages.frozen.graph import NOTES, require_nir
from spikewright.model.stages.frozen.lowering import FloatLayer

# Where a framework needs a time constant, these stand for no leak, and for keeping nothing.
_LEAST_LEAK = 1e-8
_LEAST_KEPT = 1e-6
type Keys = dict[str, Array]


def _euler(kind: str, membrane: Array, synapse: Array, dt: float) -> tuple[str, Keys]:
    """A node with a gain of 1 under NIR's own equations."""
    if kind == "if":
        return "IF", {"r": np.ones_like(membrane) / dt}
    leak = membrane.clip(_LEAST_LEAK)
    keys = {"r": 1 / leak, "v_leak": 0 * leak}
    if not kind.startswith("cuba"):
        return kind.upper(), keys | {"tau": dt / leak}
    synapse = synapse.clip(_LEAST_LEAK)
    keys |= {"tau_mem": dt / leak, "tau_syn": dt / synapse, "w_in": 1 / synapse}
    return "CubaLIF" if kind == "cuba" else "CubaLI", keys


def _for_snntorch(kind: str, membrane: Array, synapse: Array, dt: float) -> tuple[str, Keys]:
    """It loads an IF node with a leak of 0.1."""
    return _euler("lif" if kind == "if" else kind, membrane, synapse, dt)


def _for_norse(kind: str, membrane: Array, synapse: Array, dt: float) -> tuple[str, Keys]:
    """It reads the `r` of a CubaLIF alone."""
    node, keys = _euler(kind, membrane, synapse, dt)
    return node, keys if kind == "cuba" else keys | {"r": np.ones_like(membrane)}


def _exponential(leak: Array, dt: float) -> Array:
    return np.asarray(-dt / np.log1p(-leak.clip(_LEAST_LEAK, 1 - _LEAST_KEPT)))


def _for_sinabs(kind: str, membrane: Array, synapse: Array, dt: float) -> tuple[str, Keys]:
    """It loads a LIF that does not scale its input, and passes over `r`."""
    node, keys = _euler(kind, membrane, synapse, dt)
    keys |= {} if kind == "if" else {"tau": _exponential(membrane, dt)}
    return node, keys | ({"r": np.ones_like(membrane)} if kind == "li" else {})


def _for_rockpool(kind: str, membrane: Array, synapse: Array, dt: float) -> tuple[str, Keys]:
    """It loads only a CubaLIF, and takes tau_mem / (1 + r) for its dt."""
    tau = _exponential(membrane, dt)
    keys = {"tau_mem": tau, "tau_syn": _exponential(synapse, dt)}
    return "CubaLIF", keys | {"r": tau / dt - 1, "v_leak": 0 * tau}


@dataclass(frozen=True)
class Loader:
    """What a framework's importer takes, and what it makes of it.

    Attributes:
        neurons: From a layer's kind, its two leaks and dt to the class and the keys of a node.
        nodes: The classes of node that it loads.
        firing: How the neurons that it makes fire.
        recurs: It loads a recurrent layer.
        nests: Only if that is a graph of its own.
        leaks_in_grids: It loads neurons with a leak after a convolution.
    """

    neurons: Callable[[str, Array, Array, float], tuple[str, Keys]]
    nodes: str
    firing: Firing = FRAMEWORKS["nir"].firing
    recurs: bool = True
    nests: bool = False
    leaks_in_grids: bool = True


LOADERS = {
    "snntorch": Loader(_for_snntorch, "Affine Conv2d AvgPool2d Flatten LIF CubaLIF", recurs=False),
    "norse": Loader(_for_norse, "Affine Conv2d SumPool2d Flatten IF LIF CubaLIF"),
    "sinabs": Loader(
        _for_sinabs,
        "Affine Conv2d SumPool2d Flatten IF LIF LI",
        Firing(reset="subtract", reset_timing="immediate", spikes=LEVEL_LIMIT, floor=-1),
        recurs=False,
        leaks_in_grids=False,
    ),
    "rockpool": Loader(_for_rockpool, "Affine CubaLIF", FRAMEWORKS["rockpool"].firing, nests=True),
    "spikingjelly": Loader(_euler, "Affine Conv1d Conv2d AvgPool2d Flatten IF LIF CubaLIF"),
    "nir": Loader(_euler, "Affine Conv1d Conv2d SumPool2d Flatten IF LIF CubaLIF LI CubaLI"),
}


class _Writer:
    """Takes layers in order. `shape` is that of what the last node gives, as NIR has it."""

    def __init__(self, framework: str, first: Convolution) -> None:
        self.nir = require_nir()
        self.framework = FRAMEWORKS[framework]
        self.loader = LOADERS[framework]
        rows, columns, channels = first.input
        self.shape: tuple[int, ...] = (channels, rows, columns)
        if rows == 1:
            self.shape = (channels,) if columns == 1 else (channels, columns)
        self.nodes = {"input": self.nir.Input(np.array(self.shape))}
        self.loops: dict[str, Any] = {}
        self.factor = 1.0  # the next weights make up for an average in place of a sum

    def refuse(self, what: str) -> InputError:
        return InputError(
            f"{self.framework.title} cannot load {what} from NIR. Name another framework with "
            "--to; `nir` takes most."
        )

    def build(self, kind: str, **keys: Any) -> Any:
        if kind not in self.loader.nodes.split():
            raise self.refuse(f"a {kind} node")
        return getattr(self.nir, kind)(**keys)

    def add(self, node: Any) -> str:
        name = f"{type(node).__name__.lower()}_{len(self.nodes)}"
        self.nodes[name] = node
        return name

    def nest(self, neurons: Any, back: Any) -> Any:
        """A graph of these neurons, and the node through which their spikes return."""
        size = neurons.input_type["input"]
        ports = {"input": self.nir.Input(size), "output": self.nir.Output(size)}
        edges = [*pairwise(("input", "neurons", "back", "neurons", "output"))]
        return self.nir.NIRGraph(ports | {"neurons": neurons, "back": back}, edges)

    def _add_synapses(self, synapses: Convolution) -> None:
        if not (is_uniform(synapses.gain) and is_uniform(synapses.bias)):
            raise self.refuse("a convolution whose gains or biases differ by position")
        kernel = synapses.kernel * synapses.gain[0, 0] * self.factor
        weight = kernel.transpose(3, 2, 0, 1).astype(np.float32, order="C")
        bias = synapses.bias[0, 0].astype(np.float32)
        rows, columns, channels = synapses.output
        if synapses.is_dense:
            if len(self.shape) > 1:  # counted from the end, its axes suit a batch or none
                shape = {"input": np.array(self.shape)}
                self.add(self.build("Flatten", input_type=shape, start_dim=-len(self.shape)))
            self.add(self.build("Affine", weight=weight.reshape(channels, -1), bias=bias))
            self.shape = (channels,)
            return
        keys: dict[str, Any] = {"stride": synapses.stride, "padding": synapses.padding}
        keys |= {"input_shape": self.shape[1:], "dilation": (1, 1)}
        if len(self.shape) == 2:
            keys = {name: value[-1] for name, value in keys.items()}
            node = self.build("Conv1d", weight=weight[:, :, 0], bias=bias, groups=1, **keys)
        else:
            node = self.build("Conv2d", weight=weight, bias=bias, groups=1, **keys)
        self.shape = (channels, columns) if len(self.shape) == 2 else (channels, rows, columns)
        if tuple(node.output_type["output"]) != self.shape:
            raise self.refuse("a convolution that is not square, or is padded unevenly")
        self.add(node)

    def _neurons(self, layer: FloatLayer, shape: tuple[int, ...]) -> tuple[Any, Array]:
        """Their node, and the gain that the framework gives each one's input."""
        leaks = (layer.membrane_leak, layer.synapse_leak)
        kind, keys = self.loader.neurons(layer.neuron, *leaks, self.framework.dt)
        if layer.neuron in SPIKING_KINDS:
            keys |= {"v_threshold": np.ones_like(layer.reset), "v_reset": layer.reset}
        node = self.build(kind, **keys)
        gain = np.broadcast_to(
            self.framework.dynamics(node, self.framework.dt).gain, leaks[0].shape
        )
        planar = {name: own.transpose(2, 0, 1).reshape(shape) for name, own in keys.items()}
        return self.build(kind, **planar), gain

    def add_layer(self, layer: FloatLayer) -> None:
        synapses = layer.synapses
        rows, columns, channels = synapses.output
        if layer.neuron == "sum":
            self._add_synapses(synapses)
            self.factor = 1.0
            return
        shape = (
            (channels,)
            if synapses.is_dense
            else (channels, *(rows, columns)[3 - len(self.shape) :])
        )
        if layer.neuron != "if" and not (synapses.is_dense or self.loader.leaks_in_grids):
            raise self.refuse("leaky neurons after a convolution")
        node, gain = self._neurons(layer, shape)
        self._add_synapses(synapses.scaled(1 / gain))
        name = self.add(node)
        if layer.feedback is not None:
            if not (self.loader.recurs and synapses.is_dense):
                raise self.refuse("this recurrent layer")
            weight = (layer.feedback / gain.ravel()).T.astype(np.float32, order="C")
            self.loops[name] = self.build("Affine", weight=weight, bias=0 * weight[0])
        self.factor = 1.0
        if layer.pool != (1, 1):
            sums = "SumPool2d" in self.loader.nodes
            size = np.array(layer.pool)
            keys = {"kernel_size": size, "stride": size, "padding": 0 * size}
            self.add(self.build("SumPool2d" if sums else "AvgPool2d", **keys))
            self.factor = 1.0 if sums else math.prod(layer.pool)
            self.shape = (channels, rows // layer.pool[0], columns // layer.pool[1])


def without_negative_inputs(layer: FloatLayer) -> FloatLayer:
    """A first layer that takes signed values, from one that takes their two parts."""
    synapses = layer.synapses
    rows, columns, channels = synapses.input
    kernel = synapses.kernel[:, :, : channels // 2]
    synapses = replace(synapses, input=(rows, columns, channels // 2), kernel=kernel)
    return replace(layer, synapses=synapses)


def write_layers(layers: list[FloatLayer], framework: str, notes: dict[str, Any]) -> bytes:
    """The content of a NIR file. `notes` are design keys, which `import` reads back."""
    writer = _Writer(framework, layers[0].synapses)
    for layer in layers:
        writer.add_layer(layer)
    nodes = writer.nodes | {"output": writer.nir.Output(np.array(writer.shape))}
    edges = list(pairwise(nodes))
    for name, node in writer.loops.items():
        if writer.loader.nests:
            nodes[name] = writer.nest(nodes[name], node)
        else:
            nodes[f"{name}_back"] = node
            # nirtorch follows edges in their order, and answers with the last node that it reaches.
            edges[:0] = [(name, f"{name}_back"), (f"{name}_back", name)]
    notes = notes | {"rule.framework": framework, "rule.dt": writer.framework.dt}
    graph = writer.nir.NIRGraph(nodes, edges, metadata={NOTES: json.dumps(notes)})
    content = io.BytesIO()
    writer.nir.write(content, graph)
    return content.getvalue()
