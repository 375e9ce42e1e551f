"""Reading a trained network of one hidden layer from a NIR file."""

import importlib.util
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.design.keys import NeuronSettings
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

BYTES_LIMIT = 1 << 30
_NEURONS = {"IF": "if", "LIF": "lif", "CubaLIF": "cuba"}
_WEIGHTS = ("Affine", "Linear")
_IGNORED = ("Input", "Output", "Flatten")
_SHAPE = "Input, Affine, IF or LIF or CubaLIF, Affine, perhaps one more of those neurons, Output"


@dataclass(frozen=True)
class NirLayer:
    """A layer as read from NIR: in discrete time, and scaled so that each neuron fires at 1.

    In each step, a voltage loses 1/tau_membrane of itself and gains the input. With `cuba` it gains
    a current instead, which likewise loses 1/tau_synapse and gains the input.

    Attributes:
        weights: Inputs × neurons, as real numbers.
        biases: One for each neuron.
        kind: `if`, `lif` or `cuba`. It is None where the outputs only add up their input.
        tau_membrane, tau_synapse: Time constants, in steps.
    """

    weights: Array
    biases: Array
    kind: str | None
    tau_membrane: float = 1
    tau_synapse: float = 1

    def gain_for(self, neuron: NeuronSettings) -> float:
        """The factor on weights and biases that makes the layer fire alike with our `neuron`.

        It makes up for a threshold other than 1. Our current-based neuron also divides its input by
        both time constants and multiplies it by the resistance, which the factor undoes.
        """
        cuba = (
            self.tau_synapse * self.tau_membrane / neuron.resistance if self.kind == "cuba" else 1
        )
        return neuron.threshold * cuba

    def scaled_for(self, neuron: NeuronSettings) -> tuple[Array, Array]:
        """The weights and the biases, times `gain_for(neuron)`."""
        return self.weights * self.gain_for(neuron), self.biases * self.gain_for(neuron)


@dataclass(frozen=True)
class NirNetwork:
    """The hidden layer and the output layer of a NIR graph, before quantisation."""

    layers: tuple[NirLayer, NirLayer]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The numbers of inputs, hidden neurons and outputs."""
        return (*self.layers[0].weights.shape, len(self.layers[1].biases))

    def with_inputs(self, low: float, high: float) -> NirNetwork:
        """The same network on inputs from 0 to 1, where it took them from `low` to `high`."""
        first, second = self.layers
        biases = first.biases + low * first.weights.sum(axis=0)
        return replace(
            self,
            layers=(replace(first, weights=first.weights * (high - low), biases=biases), second),
        )


def require_nir() -> Any:
    """The optional package `nir`. If it is missing, an `InputError` says how to install it."""
    if importlib.util.find_spec("nir") is None:
        raise InputError(
            "NIR files need the nir package. Run `pip install '.[nir]'` in Spikewright's folder."
        )
    return importlib.import_module("nir")


def _chain(graph: Any) -> list[tuple[str, Any]]:
    """The nodes that compute something, in order."""
    kinds = {name: type(node).__name__ for name, node in graph.nodes.items()}
    if odd := [
        f"'{n}' ({k})" for n, k in kinds.items() if k not in (*_NEURONS, *_WEIGHTS, *_IGNORED)
    ]:
        raise InputError(f"these nodes are not supported: {', '.join(odd)}. Use only {_SHAPE}.")
    after = dict(graph.edges)
    order = [name for name, kind in kinds.items() if kind == "Input"][:1]
    while order and order[-1] in after and len(order) <= len(kinds):
        order.append(after[order[-1]])
    if sorted(order) != sorted(kinds) or len(graph.edges) != len(kinds) - 1:
        raise InputError(
            f"its nodes branch or loop, which is not supported. Use a chain: {_SHAPE}."
        )
    chain = [name for name in order if kinds[name] not in _IGNORED]
    for place, name in enumerate(chain):
        if place > 3 or kinds[name] not in (_NEURONS if place % 2 else _WEIGHTS):
            raise InputError(
                f"the node '{name}' ({kinds[name]}) is not supported there. Use {_SHAPE}."
            )
    if len(chain) < 3:
        raise InputError(f"it has no hidden layer. Use {_SHAPE}.")
    return [(name, graph.nodes[name]) for name in chain]


def _steps(name: str, seconds: Array, dt: float) -> float:
    """The time constant of the node `name` in steps of `dt`. All its neurons must share it."""
    steps = np.asarray(seconds, float) / dt
    if np.ptp(steps) > 1e-3 * steps.min():
        raise InputError(
            f"the neurons of '{name}' differ in their time constants. Train them with one."
        )
    if not 0.999 <= steps.min() <= 4096:
        raise InputError(
            f"'{name}' has a time constant of {steps.min():.3g} steps, and 1 to 4096 work. "
            "Check rule.dt."
        )
    return max(round(float(steps.mean()), 3), 1)


def _read_layer(nodes: list[tuple[str, Any]], dt: float) -> NirLayer:
    name, linear = nodes[0]
    weights = np.asarray(linear.weight, float).T
    if weights.ndim != 2:
        raise InputError(f"the weights of '{name}' are not a matrix. Flatten the input first.")
    layer = NirLayer(
        weights, np.asarray(getattr(linear, "bias", 0), float) + np.zeros(weights.shape[1]), None
    )
    if nodes[1:]:
        name, neuron = nodes[1]
        kind = _NEURONS[type(neuron).__name__]
        for key in ("v_leak", "v_reset"):
            if np.any(getattr(neuron, key, None)):
                raise InputError(
                    f"'{name}' has a {key} other than 0, which is not supported. Remove it."
                )
        if np.any(neuron.v_threshold <= 0):
            raise InputError(f"'{name}' has a threshold of 0 or less. Train it with positive ones.")
        # Forward Euler with one step of dt.
        if kind == "if":
            gain = neuron.r * dt
        elif kind == "lif":
            layer = replace(layer, tau_membrane=_steps(name, neuron.tau, dt))
            gain = neuron.r * dt / neuron.tau
        else:
            layer = replace(
                layer,
                tau_membrane=_steps(name, neuron.tau_mem, dt),
                tau_synapse=_steps(name, neuron.tau_syn, dt),
            )
            gain = neuron.r * dt / neuron.tau_mem * neuron.w_in * dt / neuron.tau_syn
        gain = gain / neuron.v_threshold
        layer = replace(layer, weights=weights * gain, biases=layer.biases * gain, kind=kind)
    if not (np.isfinite(layer.weights).all() and np.isfinite(layer.biases).all()):
        raise InputError(f"'{name}' has parameters that are not finite. Check its training.")
    return layer


def read_graph(path: Path) -> Any:
    """The `nir.NIRGraph` in a file, whatever its nodes are."""
    nir = require_nir()
    if not path.is_file():
        raise InputError(
            f"'{path}' is not a file. Give a NIR file; `spikewright import` writes its design."
        )
    if path.stat().st_size > BYTES_LIMIT:
        raise InputError(f"{path} is over 1 GiB, the limit for NIR. Is it the right file?")
    try:
        graph = nir.read(path, type_check=False)
    except (OSError, LookupError, ValueError, TypeError, AssertionError) as error:
        raise InputError(
            f"{path} cannot be read as NIR ({error!r}). Save it with nir.write."
        ) from None
    if not isinstance(graph, nir.NIRGraph):
        raise InputError(f"{path} holds one {type(graph).__name__} node. Save a whole NIRGraph.")
    return graph


def read_network(path: Path, dt: float) -> NirNetwork:
    """The two-layer network in a NIR file, for time steps of `dt` seconds.

    Any other graph raises an `InputError` that says what is not supported.
    """
    graph = read_graph(path)
    try:
        chain = _chain(graph)
        layers = _read_layer(chain[:2], dt), _read_layer(chain[2:], dt)
        if len(layers[0].biases) != len(layers[1].weights):
            raise InputError("its layers differ in size. Export it again.")
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return NirNetwork(layers)
