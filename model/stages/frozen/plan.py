"""Each frozen layer as its keys fix it: all that its model and its circuit are built from."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from spikewright.model.blocks.codec import build_codec
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.design.keys import Formats
from spikewright.model.design.layer_keys import (
    AUTO,
    FAN_IN_LIMIT,
    LEVEL_LIMIT,
    SPIKING_KINDS,
    ChainKeys,
    Firing,
    LayerKeys,
    Structure,
)
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import COMPUTE_BITS, Fixed, Posit, parse_format
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS
from spikewright.model.stages.frozen.units import GAIN_BITS, LEAK_FRACTION, Neurons

_DECODED_POSIT = Fixed(16, 10)
WIDE_VOLTAGE = Fixed(20, 10)  # where no calibration has chosen one


def decoded_format(weight: Fixed | Posit) -> Fixed:
    """The format in which such weights are usually added up."""
    if isinstance(weight, Fixed):
        return Fixed(max(weight.bits, COMPUTE_BITS[0]), weight.fraction)
    return _DECODED_POSIT


def decode_codes(codes: Array, weight: Fixed | Posit, decoded: Fixed) -> Array:
    """The whole number, in the format `decoded`, that each code of `weight` adds to a sum."""
    if isinstance(weight, Fixed) and decoded == decoded_format(weight):
        return codes
    return np.asarray(build_codec(Formats(weight=weight, compute=decoded)).values[codes])


def firing_of(keys: ChainKeys, own: Firing) -> Firing:
    """How a layer fires: by its `own` keys, else by the section's, else as the framework does."""
    choices = (own, keys, FRAMEWORKS[keys.framework].firing)
    return Firing(
        **{
            key: next(value for each in choices if (value := getattr(each, key)) != AUTO)
            for key in Firing.model_fields
        }
    )


def build_neurons(keys: ChainKeys, own: Firing, structure: Structure, voltage: Fixed) -> Neurons:
    """The constants of a layer with these keys, in the format `voltage`."""
    firing = firing_of(keys, own)
    spikes = structure.neuron in SPIKING_KINDS
    has_synapse = structure.neuron.startswith("cuba")
    subtracts = spikes and firing.reset == "subtract"
    zeroes = spikes and firing.reset == "zero"
    is_delayed = firing.reset_timing == "delayed"
    is_snntorch = keys.framework == "snntorch"
    one = 1 << voltage.fraction
    low = -voltage.max_code - 1
    return Neurons(
        fraction=voltage.fraction,
        high=voltage.max_code,
        floor=low if isinstance(firing.floor, str) else max(round(firing.floor * one), low),
        threshold=one + FRAMEWORKS[keys.framework].is_strict,
        most_spikes=int(firing.spikes) * spikes,
        has_synapse=has_synapse,
        has_memory=structure.neuron != "sum",
        has_leak=structure.neuron not in ("if", "sum"),
        subtracts=subtracts,
        zeroes=zeroes,
        is_delayed=is_delayed,
        # Two habits of snnTorch's code, which a network that it trained has come to rely on.
        loses_input=is_snntorch and zeroes and is_delayed and (has_synapse or structure.recurrent),
        fires_warily=is_snntorch and subtracts and not is_delayed,
    )


@dataclass(frozen=True)
class LayerPlan:
    """One layer's sizes, formats and constants.

    Its neurons are visited pool by pool, so that its spikes leave in the order of the next layer's
    input. A neuron's *slot* is its place in that order. Neurons that no pool covers have none.

    Attributes:
        name: Starts the names of its memories and events, such as `layer2`.
        structure: What the file fixes.
        weight: The format of its weights.
        decoded: The format in which they are added up.
        scale: What each neuron's largest weight is stored as, or None to choose.
        neurons: Its neurons' constants.
        holds_drive: Its input stays the same for several steps, and is summed once for them.
        block: The constants of the rules' own neuron block, if that steps its neurons instead.
    """

    name: str
    structure: Structure
    weight: Fixed | Posit
    decoded: Fixed
    scale: float | None
    neurons: Neurons
    holds_drive: bool
    block: Neuron | None = None

    @property
    def channels(self) -> int:
        """The neurons at each position."""
        return self.structure.output[2]

    @property
    def pooled(self) -> tuple[int, int]:
        """The rows and columns of positions that the next layer sees."""
        structure = self.structure
        return structure.output[0] // structure.pool[0], structure.output[1] // structure.pool[1]

    @cached_property
    def positions(self) -> Array:
        """The row and the column of each position, in the order of their visits."""
        pool = self.structure.pool
        row, column, down, across = np.indices((*self.pooled, *pool)).reshape(4, -1)
        return np.column_stack([row * pool[0] + down, column * pool[1] + across])

    @property
    def slots(self) -> int:
        """The neurons that are visited."""
        return len(self.positions) * self.channels

    @property
    def fan_in(self) -> int:
        """The inputs in a neuron's window."""
        return math.prod(self.structure.kernel) * self.structure.input[2]

    @property
    def is_dense(self) -> bool:
        """Whether it has one position, whose window is the whole input."""
        structure = self.structure
        covers = structure.kernel == structure.input[:2] and not any(structure.padding)
        return covers and structure.output[:2] == (1, 1)

    @property
    def voltage_bits(self) -> int:
        """The width of a voltage or a current."""
        return self.neurons.high.bit_length() + 1

    @property
    def sleeps(self) -> bool:
        """Whether a neuron with no input stays as it is, so that it need not be stepped."""
        structure = self.structure
        neurons = self.neurons
        is_driven = structure.biased or structure.recurrent or self.holds_drive
        settles = neurons.zeroes or (neurons.subtracts and neurons.most_spikes == LEVEL_LIMIT)
        return structure.neuron == "if" and settles and not (is_driven or neurons.is_delayed)

    def decode(self, codes: Array) -> Array:
        """The whole number that each weight's code adds to a sum."""
        return decode_codes(codes, self.weight, self.decoded)

    def by_row(self, values: Array) -> Array:
        """Values for each neuron of the grid, as the rows of a memory of parameters."""
        chosen = self.positions[:1] if self.structure.shared else self.positions
        return values[chosen[:, 0], chosen[:, 1]].reshape(-1, 1)

    def memories(self) -> list[Memory]:
        """Its weights, and a memory for each parameter that its neurons use."""
        structure = self.structure
        neurons = self.neurons
        rows = self.channels if structure.shared else self.slots
        bits = self.weight.bits
        leak: dict[str, Any] = {"bits": LEAK_FRACTION + 1, "highest": 1 << LEAK_FRACTION}
        voltage: dict[str, Any] = {"bits": self.voltage_bits, "signed": True}
        optional = (
            (structure.biased, Memory("biases", rows, 1, **voltage)),
            (neurons.has_synapse and not self.block, Memory("synapse_leaks", rows, 1, **leak)),
            (neurons.has_leak and not self.block, Memory("membrane_leaks", rows, 1, **leak)),
            (neurons.zeroes and not structure.resets_to_rest, Memory("resets", rows, 1, **voltage)),
            (structure.recurrent, Memory("feedback", self.slots, self.slots, bits, signed=True)),
            (structure.recurrent, Memory("feedback_gains", self.slots, 1, GAIN_BITS)),
        )
        memories = [
            Memory("weights", self.fan_in, self.channels, bits, signed=True),
            Memory("gains", rows, 1, GAIN_BITS),
            *(memory for is_used, memory in optional if is_used),
        ]
        return [memory.under(f"{self.name}.") for memory in memories]


def _plan_layer(keys: ChainKeys, number: int, weight: str, holds_drive: bool) -> LayerPlan:
    own = keys.layers.get(str(number), LayerKeys())
    if own.structure is None:
        raise InputError(
            "The design's frozen layers have not been read from their file yet. Take the network "
            "from `Flow(design, folder).scenario.new_network()`."
        )
    stored: Any = parse_format(weight if own.weight == AUTO else own.weight)
    voltage: Any = WIDE_VOLTAGE if own.voltage == AUTO else parse_format(own.voltage)
    return LayerPlan(
        name=f"layer{number}",
        structure=own.structure,
        weight=stored,
        decoded=decoded_format(stored),
        scale=None if isinstance(own.scale, str) else own.scale,
        neurons=build_neurons(keys, own, own.structure, voltage),
        holds_drive=holds_drive and number == 1,
    )


def plan_layers(keys: ChainKeys, weight: str, *, holds_drive: bool) -> list[LayerPlan]:
    """The layers of settled `keys`. Those that name no weight format get `weight`."""
    numbers = range(1, max(len(keys.layers), 1) + 1)
    plans = [_plan_layer(keys, number, weight, holds_drive) for number in numbers]
    # Compiled code checks no index, and a checkpoint's keys could be anything.
    fits = [plans[-1].structure.pool == (1, 1)]
    fits += [plan.slots > 0 for plan in plans]
    fits += [plan.structure.pool == (1, 1) for plan in plans if plan.structure.recurrent]
    for source, sink in pairwise(plans):
        rows, columns, channels = sink.structure.input
        fits.append((math.prod(source.pooled), source.channels) == (rows * columns, channels))
        fits.append(sink.fan_in * math.prod(source.structure.pool) <= 2 * FAN_IN_LIMIT)
    if not all(fits):
        raise InputError("The frozen layers' sizes do not fit each other. Import the file again.")
    return plans


def feed_order(keys: ChainKeys, grid: tuple[int, int, int]) -> list[tuple[int, int]]:
    """How the first layer's inputs lie in a frame: the size and the stride of each nested count.

    The counts are position, sign and channel, of which the last runs fastest.
    """
    signs = 1 + keys.feed.signed
    positions = grid[0] * grid[1]
    channels = grid[2] // signs
    if keys.feed.unrolled:
        return [(positions, grid[2]), (signs, channels), (channels, 1)]
    return [
        (positions, 1 if keys.feed.planar else channels),
        (signs, positions * channels),
        (channels, positions if keys.feed.planar else 1),
    ]


def feed_places(keys: ChainKeys, grid: tuple[int, int, int]) -> Array:
    """The place in a frame of each input of the first layer."""
    sizes, strides = zip(*feed_order(keys, grid), strict=True)
    return np.asarray(np.array(strides) @ np.indices(sizes).reshape(len(sizes), -1))
