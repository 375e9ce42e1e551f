"""From a chain of NIR nodes to layers in floats, each a convolution and its neurons.

Linear nodes that follow each other are folded into one map. Where they cannot be, a layer of the
kind `sum`, which only adds up its input, stands between them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spikewright.model.design.layer_keys import (
    LEVEL_LIMIT,
    NEURONS_LIMIT,
    SPIKING_KINDS,
    ChainKeys,
    NeuronKind,
    Structure,
    check_layer_size,
)
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.convolution import Convolution, Grid, Pair, is_uniform
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS, parameter
from spikewright.model.stages.frozen.graph import NEURONS, POOLS, Link

_NO_LEAK = 2.0**-16  # a smaller leak is none
_SLOWEST_STEPS = 4096


@dataclass(frozen=True)
class FloatLayer:
    """A layer before quantising. Its neurons rest at 0, and any that spike fire at 1.

    Attributes:
        name: Of its last node in the file.
        synapses: From the layer's input to each neuron's drive.
        neuron: The kind of its neurons.
        membrane_leak, synapse_leak: The share that each neuron loses in a step.
        reset: The voltage of each after a reset to `zero`.
        feedback: Neurons × neurons: what one's spike adds to another's next drive.
        pool: The rows and columns over which its spikes are summed.
    """

    name: str
    synapses: Convolution
    neuron: NeuronKind
    membrane_leak: Array
    synapse_leak: Array
    reset: Array
    feedback: Array | None = None
    pool: Pair = (1, 1)

    @classmethod
    def without_leak(
        cls, synapses: Convolution, *, spikes: bool, pool: Pair = (1, 1), name: str = ""
    ) -> Self:
        """Of integrate-and-fire neurons, or else of ones that only add up each step's input."""
        ones = np.ones(synapses.output)
        kind: NeuronKind = "if" if spikes else "sum"
        return cls(name, synapses, kind, ones * (not spikes), ones, 0 * ones, pool=pool)

    @property
    def size(self) -> int:
        """The number of its neurons."""
        return self.synapses.bias.size

    @property
    def structure(self) -> Structure:
        """All that its circuit depends on."""
        synapses = self.synapses
        own = (synapses.gain, synapses.bias, self.membrane_leak, self.synapse_leak, self.reset)
        return Structure(
            input=synapses.input,
            output=synapses.output,
            kernel=synapses.kernel.shape[:2],
            stride=synapses.stride,
            padding=synapses.padding,
            pool=self.pool,
            neuron=self.neuron,
            recurrent=self.feedback is not None,
            biased=bool(synapses.bias.any()),
            resets_to_rest=not self.reset.any(),
            shared=all(map(is_uniform, own)),
        )


def _pair(value: Any, first: int) -> Pair:
    """A size for rows and columns. A 1-D node's is for columns, and the rows get `first`."""
    sizes = np.ravel(value).astype(int).tolist()
    return (sizes[0], sizes[1]) if len(sizes) == 2 else (first, sizes[0])


def _both(value: Any) -> Pair:
    return _pair(value, int(np.ravel(value)[0]))


def input_grid(chain: list[Link]) -> Grid:
    """The rows, columns and channels that a chain takes. A batch of one is passed over."""
    shape = np.ravel(chain[0].node.input_type["input"]).astype(int).tolist()
    first = next((link for link in chain[1:] if link.kind not in (*NEURONS, "Scale")), None)
    axes = {"Conv1d": 2, "Conv2d": 3, **dict.fromkeys(POOLS, 3)}.get(first.kind if first else "")
    while len(shape) > (axes or 1) and shape[0] == 1:
        shape = shape[1:]
    if axes and len(shape) == axes - 1:
        shape = [1, *shape]
    if not 1 <= len(shape) <= 3 or min(shape) < 1 or math.prod(shape) > NEURONS_LIMIT:
        raise InputError(
            f"its Input has the shape {shape}. Export it for one frame of one sample, with up to "
            f"3 axes and {NEURONS_LIMIT:,} values."
        )
    rows, columns = [1, 1, *shape[1:]][-2:]
    return rows, columns, shape[0]


def per_neuron(values: Array, grid: Grid) -> Array:
    """NIR's values, which go channel by channel or are broadcast, as rows × columns × channels."""
    rows, columns, channels = grid
    if values.size == math.prod(grid):
        values = values.reshape(channels, rows, columns)
    elif values.size == channels and values.shape[:1] == (channels,):
        values = values.reshape(channels, 1, 1)
    return np.broadcast_to(values, (channels, rows, columns)).transpose(1, 2, 0)


def _dense(node: Any, grid: Grid) -> Convolution:
    weights = parameter(node, "weight")
    if weights.ndim != 2 or weights.shape[1] != math.prod(grid):
        raise InputError(
            f"has weights of the shape {weights.shape}, but gets {math.prod(grid)} inputs. "
            "Flatten its input, and export it again."
        )
    kernel = weights.reshape(-1, grid[2], *grid[:2]).transpose(2, 3, 1, 0)
    made = Convolution.of(grid, kernel, (1, 1))
    return replace(made, bias=made.bias + parameter(node, "bias"))


def _window(grid: Grid, kernel: Array, stride: Pair, padding: Pair | str) -> Convolution:
    if min(stride) < 1 or (not isinstance(padding, str) and min(padding) < 0):
        raise InputError("has a stride below 1, or a padding below 0. Export it again.")
    if padding == "same":
        margin = ((kernel.shape[0] - 1) // 2, (kernel.shape[1] - 1) // 2)
        return Convolution.of(grid, kernel, grid[:2], (1, 1), margin)
    margin = (0, 0) if isinstance(padding, str) else padding
    rows, columns = ((grid[n] + 2 * margin[n] - kernel.shape[n]) // stride[n] + 1 for n in (0, 1))
    return Convolution.of(grid, kernel, (rows, columns), stride, margin)


def _convolution(node: Any, grid: Grid) -> Convolution:
    """Dilation and groups become zeros in a plain kernel."""
    weights = parameter(node, "weight")
    is_line = weights.ndim == 3
    if is_line:
        weights = weights[:, :, None]
        grid = (1, grid[0] * grid[1], grid[2])
    outputs, inputs, *taps = weights.shape
    groups = int(node.groups)
    if inputs * groups != grid[2] or outputs % groups:
        raise InputError(f"takes {inputs * groups} channels, but gets {grid[2]}. Export it again.")
    dilation, stride = (_pair(v, 1) if is_line else _both(v) for v in (node.dilation, node.stride))
    size = tuple((taps[n] - 1) * dilation[n] + 1 for n in (0, 1))
    check_layer_size(size, grid[2], (1, 1, outputs))
    kernel = np.zeros((*size, groups, inputs, groups, outputs // groups))
    for group, own in enumerate(np.split(weights, groups)):
        kernel[:: dilation[0], :: dilation[1], group, :, group] = own.transpose(2, 3, 1, 0)
    padding = node.padding.decode() if isinstance(node.padding, bytes) else node.padding
    if not isinstance(padding, str):
        padding = _pair(padding, 0) if is_line else _both(padding)
    made = _window(grid, kernel.reshape(*size, grid[2], outputs), stride, padding)
    return replace(made, bias=made.bias + parameter(node, "bias"))


def _pooling(link: Link, grid: Grid) -> Convolution:
    size = _both(link.node.kernel_size)
    check_layer_size(size, grid[2], grid)
    kernel = np.ones((*size, 1, 1)) * np.eye(grid[2])
    made = _window(grid, kernel, _both(link.node.stride), _both(link.node.padding))
    return made.scaled(np.array(1 / math.prod(size))) if link.kind == "AvgPool2d" else made


def _feedback(node: Any, grid: Grid) -> Convolution:
    """The weights of a recurrence, with its outputs in the order of the grid's neurons."""
    size = math.prod(grid)
    check_layer_size((1, 1), size, (1, 1, size))
    if hasattr(node, "scale"):
        kernel = np.diag(per_neuron(parameter(node, "scale"), grid).ravel())
        return Convolution.of(grid, kernel.reshape(*grid, size), (1, 1))
    made = _dense(node, grid)
    order = per_neuron(np.arange(size), grid).ravel()
    return replace(made, kernel=made.kernel[..., order], bias=made.bias[..., order])


def _check_leaks(leak: Array, dt: float) -> None:
    fastest = float(leak.max())
    if not ((leak >= 0) & (leak <= 1.001)).all() or _NO_LEAK / 8 < fastest < 1 / _SLOWEST_STEPS:
        worst = 1 / (fastest if (leak >= 0).all() else float(leak.min()))
        raise InputError(
            f"has a time constant of {worst:.3g} steps of dt = {dt:g}, and 1 to {_SLOWEST_STEPS} "
            "work. Check the framework and its dt."
        )


class _Lowering:
    """Takes a chain's nodes in order. `pending` is the linear map since the last neurons."""

    def __init__(self, keys: ChainKeys, grid: Grid) -> None:
        self.keys = keys
        self.layers: list[FloatLayer] = []
        self.pending: Convolution | None = None
        self._start(grid)
        low = keys.input_low
        self.factor = per_neuron((np.array(keys.feed.peaks) - low) / LEVEL_LIMIT, grid)
        self.offset = np.full(grid, low)

    def _start(self, grid: Grid) -> None:
        """With no map pending, the next one's input is `factor * what arrives + offset`."""
        self.grid = grid
        self.pending = None
        self.factor = np.ones(grid)
        self.offset = np.zeros(grid)

    def _take_pending(self) -> Convolution:
        if self.pending is not None:
            return self.pending
        return replace(Convolution.identity(self.grid), gain=self.factor, bias=self.offset)

    def close(self, name: str) -> None:
        """End what is pending with a layer that only adds up its input."""
        synapses = self._take_pending()
        self.layers.append(FloatLayer.without_leak(synapses, spikes=False, name=name))
        self._start(synapses.output)

    def _add_map(self, name: str, made: Convolution) -> None:
        if self.pending is None:
            joined = made.fed(self.factor.reshape(made.input), self.offset)
        else:
            joined = made.after(self.pending) if made.input == self.grid else None
        if joined is None:
            self.close(f"before {name}")
        self.pending = joined or made
        self.grid = made.output

    def _add_pool(self, link: Link, is_followed: bool) -> None:
        """Spikes are pooled for nothing, by the address that they leave with."""
        made = _pooling(link, self.grid)
        last = self.layers[-1] if self.layers else None
        is_tiling = made.stride == made.kernel.shape[:2] and not any(made.padding)
        is_free = self.pending is None and is_tiling and is_followed and is_uniform(self.factor)
        if not (is_free and last and last.neuron in SPIKING_KINDS and last.feedback is None):
            self._add_map(link.name, made)
            return
        pool = (last.pool[0] * made.stride[0], last.pool[1] * made.stride[1])
        self.layers[-1] = replace(last, pool=pool)
        factor = self.factor[0, 0] * made.gain
        self._start(made.output)
        self.factor = factor

    def _add_neurons(self, link: Link) -> None:
        grid = self.grid
        node = link.node
        dt = float(self.keys.dt)
        gain, membrane, synapse = (
            per_neuron(np.asarray(each, float), grid)
            for each in FRAMEWORKS[self.keys.framework].dynamics(node, dt)
        )
        _check_leaks(membrane, dt)
        _check_leaks(synapse, dt)
        rest, reset, threshold = (
            per_neuron(parameter(node, name), grid) for name in ("v_leak", "v_reset", "v_threshold")
        )
        has_synapse = hasattr(node, "tau_syn")
        synapses = self._take_pending()
        kind: NeuronKind
        if hasattr(node, "v_threshold"):
            if link.kind == "IF" and self.keys.framework == "spikingjelly":
                rest = reset  # where its neurons start
            if not (threshold > rest).all():
                raise InputError(
                    "has a threshold at or below its resting voltage. Train it with higher ones."
                )
            kind = "cuba" if has_synapse else "lif" if membrane.max() >= _NO_LEAK else "if"
            gain = gain / (threshold - rest)
            reset = (reset - rest) / (threshold - rest)
            lift = 0 * rest
        else:
            kind = "cuba-li" if has_synapse else "li"
            lift = rest * membrane * synapse  # the drive that holds it at v_leak
        synapses = synapses.scaled(gain)
        feedback = None
        if link.feedback is not None:
            back = _feedback(link.feedback, grid)
            feedback = back.kernel.reshape(gain.size, gain.size) * gain.ravel()
            lift = lift + back.bias.reshape(grid) * gain
        synapses = replace(synapses, bias=synapses.bias + lift)
        leaks = (membrane.clip(0, 1), synapse.clip(0, 1))
        self.layers.append(FloatLayer(link.name, synapses, kind, *leaks, reset, feedback))
        self._start(grid)

    def add(self, link: Link, *, is_followed: bool) -> None:
        """Take the next node, which is no `Flatten`."""
        if link.kind in NEURONS:
            self._add_neurons(link)
        elif link.kind in POOLS:
            self._add_pool(link, is_followed)
        elif link.kind == "Scale":
            factor = per_neuron(parameter(link.node, "scale"), self.grid)
            if self.pending:
                self.pending = self.pending.scaled(factor)
            else:
                self.factor = self.factor * factor
                self.offset = self.offset * factor
        else:
            build = _dense if link.kind in ("Affine", "Linear") else _convolution
            self._add_map(link.name, build(link.node, self.grid))


def _with_negative_inputs(layer: FloatLayer) -> FloatLayer:
    synapses = layer.synapses
    rows, columns, channels = synapses.input
    kernel = np.concatenate([synapses.kernel, -synapses.kernel], axis=2)
    synapses = replace(synapses, input=(rows, columns, 2 * channels), kernel=kernel)
    return replace(layer, synapses=synapses)


def lower(chain: list[Link], keys: ChainKeys) -> list[FloatLayer]:
    """The layers of a chain, of which the first takes levels from 0 to 255.

    `keys` must have their `framework`, `dt` and `feed` settled.
    """
    lowering = _Lowering(keys, input_grid(chain))
    # A dense map takes its input as the grid that it was, so flattening does nothing.
    links = [link for link in chain[1:] if link.kind != "Flatten"]
    for place, link in enumerate(links, 1):
        try:
            with np.errstate(all="ignore"):
                lowering.add(link, is_followed=place < len(links))
        except InputError as error:
            raise InputError(f"'{link.name}': {error}".replace("': has", "' has")) from None
        except ValueError, TypeError, IndexError, ZeroDivisionError:
            raise InputError(
                f"the parameters of '{link.name}' ({link.kind}) do not fit its input, of "
                f"{'×'.join(map(str, lowering.grid))} values. Export it again."
            ) from None
    if not links:
        raise InputError("it has no layers. Export the whole network.")
    if links[-1].kind not in NEURONS:
        lowering.close(links[-1].name)
    layers = lowering.layers
    for layer in layers:
        synapses = layer.synapses
        arrays = (synapses.kernel, synapses.gain, synapses.bias, layer.reset, layer.feedback)
        if not all(np.isfinite(each).all() for each in arrays if each is not None):
            raise InputError(
                f"the layer of '{layer.name}' has parameters that are not finite. Check its "
                "training."
            )
    return [_with_negative_inputs(layers[0]), *layers[1:]] if keys.feed.signed else layers
