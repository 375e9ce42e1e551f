"""A float layer's weights and parameters as the contents of its memories."""

from collections.abc import Callable

import numpy as np

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import Fixed, Posit
from spikewright.model.stages.frozen.convolution import Convolution
from spikewright.model.stages.frozen.lowering import FloatLayer
from spikewright.model.stages.frozen.plan import LayerPlan
from spikewright.model.stages.frozen.units import LEAK_FRACTION, decode_gains, encode_gains

_SCALES_TRIED = 12
_POSIT_SCALE = 16.0  # the most that a decoded posit holds, as a power of two


def usual_scale(weight: Fixed | Posit) -> float:
    """The first value that is tried for a neuron's largest weight."""
    top = float(weight.decode(weight.max_code))
    return top if isinstance(weight, Fixed) else min(top, _POSIT_SCALE)


def _scales(plan: LayerPlan) -> Array:
    """What a neuron's largest weight might be stored as.

    Fixed point may gain by clipping a few weights, and a posit by moving all to where it is finest.
    """
    weight = plan.weight
    if plan.scale is not None:
        return np.array([plan.scale])
    octaves = 1 / (2 * weight.bits) if isinstance(weight, Fixed) else -1 / 2.4
    return np.asarray(usual_scale(weight) * 2 ** (np.arange(_SCALES_TRIED) * octaves))


def quantise_columns(weights: Array, plan: LayerPlan) -> tuple[Array, Array]:
    """The codes of inputs × neurons, and what one unit of each neuron's sum then stands for.

    Each neuron gets the scale with the least squared error.
    """
    peaks = np.abs(weights).max(axis=0)
    shares = weights / np.where(peaks > 0, peaks, 1)
    fraction = plan.decoded.fraction
    codes = np.zeros(weights.shape, np.int64)
    units = np.zeros(len(peaks))
    least = np.full(len(peaks), np.inf)
    for scale in _scales(plan):
        tried = plan.weight.encode(shares * scale)
        unit = 1 / (scale * (1 << fraction))
        errors = np.square(plan.decode(tried) * unit - shares).sum(axis=0)
        better = errors < least
        codes[:, better] = tried[:, better]
        units[better] = unit
        least[better] = errors[better]
    return codes, units * peaks


def quantise_layer(
    layer: FloatLayer, plan: LayerPlan, input_unit: float, unit: float
) -> dict[str, Array]:
    """Every array that the layer could need, by its memory's name within the layer.

    Args:
        layer: The layer in floats.
        plan: Its formats.
        input_unit: What an input of 1 stands for in floats.
        unit: The same for its own output and voltage. It is 1 for spikes.
    """
    synapses = layer.synapses
    neurons = plan.neurons
    one = (1 << neurons.fraction) / unit
    # A gain is never negative, so its sign goes into the weights.
    signs = np.where(synapses.gain.sum(axis=(0, 1)) < 0, -1, 1)
    codes, units = quantise_columns((synapses.kernel * signs).reshape(plan.fan_in, -1), plan)
    gains = (synapses.gain * signs).clip(0) * units * input_unit * one

    def as_voltages(values: Array) -> Array:
        return np.asarray(np.rint(plan.by_row(values) * one).clip(-neurons.high - 1, neurons.high))

    arrays = {
        "weights": codes,
        "gains": encode_gains(plan.by_row(gains)),
        "biases": as_voltages(synapses.bias),
        "resets": as_voltages(layer.reset),
        "synapse_leaks": np.rint(plan.by_row(layer.synapse_leak) * (1 << LEAK_FRACTION)),
        "membrane_leaks": np.rint(plan.by_row(layer.membrane_leak) * (1 << LEAK_FRACTION)),
    }
    if layer.feedback is not None:
        arrays["feedback"], units = quantise_columns(layer.feedback, plan)
        arrays["feedback_gains"] = encode_gains(units * unit * one)[:, None]
    return arrays


def restore_layer(plan: LayerPlan, arrays: dict[str, Array]) -> FloatLayer:
    """The float layer that a chain's `arrays` hold: the inverse of `quantise_layer`."""
    structure = plan.structure
    one = 1 << plan.neurons.fraction

    def on_grid(name: str, default: float, decode: Callable[[Array], Array]) -> Array:
        if (stored := arrays.get(f"{plan.name}.{name}")) is None:
            return np.full(structure.output, default)
        values = decode(stored).reshape(-1, plan.channels)
        grid = np.broadcast_to(values[0], structure.output).copy()
        grid[plan.positions[:, 0], plan.positions[:, 1]] = values
        return grid

    def as_share(leaks: Array) -> Array:
        return np.asarray(leaks / (1 << LEAK_FRACTION))

    weights = plan.decode(arrays[f"{plan.name}.weights"])
    synapses = Convolution(
        structure.input,
        weights.reshape(*structure.kernel, -1, plan.channels).astype(float),
        on_grid("gains", 0, decode_gains) / one,
        on_grid("biases", 0, np.asarray) / one,
        structure.stride,
        structure.padding,
    )
    feedback = None
    if structure.recurrent:
        gains = decode_gains(arrays[f"{plan.name}.feedback_gains"]).ravel() / one
        feedback = plan.decode(arrays[f"{plan.name}.feedback"]) * gains
    return FloatLayer(
        plan.name,
        synapses,
        structure.neuron,
        on_grid("membrane_leaks", float(not plan.neurons.has_memory), as_share),
        on_grid("synapse_leaks", 1.0, as_share),
        on_grid("resets", 0.0, np.asarray) / one,
        feedback,
        structure.pool,
    )
