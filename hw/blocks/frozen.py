"""The arithmetic of frozen layers: sums of signed inputs, gains, and the neurons' step."""

from types import SimpleNamespace
from typing import Any

from amaranth import Const, Module, Mux, Value, signed
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import named, saturate
from spikewright.hw.blocks.unit_length import WeightedSum
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.design.layer_keys import LEVEL_LIMIT
from spikewright.model.stages.frozen.units import (
    DRIVE_BITS,
    GAIN_BITS,
    GAIN_HEADROOM,
    LEAK_FRACTION,
    MANTISSA_BITS,
    Neurons,
    apply_gain,
    step_neuron,
)


class SignedSum(WeightedSum):
    """A `WeightedSum` whose `level` is in two's complement."""

    def model(self, weight: int, level: int = 1, last: int = 1) -> Fields:
        sign = level >> (self.level_bits - 1)
        return {"total": weight * (level - (sign << self.level_bits))}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return self.add(m, item.weight * item.level.as_signed(), item.last)


class Gain(Block):
    """Multiplies a sum by a gain, which is a small floating-point number. Rounds and saturates.

    Parameters: `total_bits` is the width of the sum. Without `rounds`, it rounds down.
    Ports: `i` takes `total`, and `gain` with its exponent above its mantissa. `o` gives `drive`.
    Latency: 4 cycles.
    """

    latency = 4

    def __init__(self, *, total_bits: int, rounds: bool = True) -> None:
        self.rounds = rounds
        inputs = {"total": signed(total_bits), "gain": GAIN_BITS}
        super().__init__(inputs, {"drive": signed(DRIVE_BITS)})

    def model(self, total: int, gain: int) -> Fields:
        return {"drive": apply_gain(total, gain, self.rounds)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        given = self.cut(m, total=item.total, gain=item.gain)
        product = given.total * given.gain[:MANTISSA_BITS]
        held = self.cut(m, product=product, exponent=given.gain[MANTISSA_BITS:])
        shifted = held.product.shift_left(GAIN_HEADROOM + 1) >> held.exponent
        doubled = self.cut(m, doubled=saturate(m, "doubled", shifted, DRIVE_BITS + 1)).doubled
        return {
            "drive": saturate(m, "rounded", (doubled + int(self.rounds)).shift_right(1), DRIVE_BITS)
        }


def output_shape(neurons: Neurons) -> Any:
    """The shape of what a neuron gives in a step: its spikes, or else its rounded voltage."""
    return range(neurons.most_spikes + 1) if neurons.most_spikes else signed(9)


class FrozenNeuron(Block):
    """One time step of a frozen layer's neuron, whose threshold is 1.

    Parameters: `neurons` has the layer's constants. Without `has_reset`, a reset is to 0.
    Ports: `i` takes the `drive` and the `voltage`. Where the layer has them, it also takes the
        `current`, `synapse_leak`, `membrane_leak` and `reset`. `o` gives the new `voltage`, any
        `current`, and the `output`.
    Latency: 3 cycles.
    """

    latency = 3

    def __init__(self, *, neurons: Neurons, has_reset: bool) -> None:
        self.neurons = neurons
        self._has_reset = has_reset
        self._bits = neurons.high.bit_length() + 1
        value = signed(self._bits)
        state = {"voltage": value} | ({"current": value} if neurons.has_synapse else {})
        optional = {
            "synapse_leak": (neurons.has_synapse, LEAK_FRACTION + 1),
            "membrane_leak": (neurons.has_leak, LEAK_FRACTION + 1),
            "reset": (has_reset, value),
        }
        own = {name: shape for name, (is_used, shape) in optional.items() if is_used}
        inputs = {"drive": signed(DRIVE_BITS + 2), **state, **own}
        super().__init__(inputs, state | {"output": output_shape(neurons)})

    def model(
        self,
        drive: int,
        voltage: int,
        current: int = 0,
        synapse_leak: int = 0,
        membrane_leak: int = 0,
        reset: int = 0,
    ) -> Fields:
        current, voltage, output = step_neuron(
            self.neurons, drive, current, voltage, synapse_leak, membrane_leak, reset
        )
        return {"current": current, "voltage": voltage, "output": output}

    def input_ranges(self) -> dict[str, range]:
        ranges = super().input_ranges()
        leaks = [name for name in ranges if name.endswith("leak")]
        return ranges | dict.fromkeys(leaks, range((1 << LEAK_FRACTION) + 1))

    def boundaries(self) -> list[int]:
        return [self.neurons.threshold, 2 * self.neurons.threshold, self.neurons.floor]

    def _leak(self, m: Module, item: data.View) -> SimpleNamespace:
        """The first cycle: any delayed reset to zero, and what leaks away."""
        neurons = self.neurons
        voltage = item.voltage if neurons.has_memory else Const(0, signed(2))
        reset = item.reset if self._has_reset else Const(0, signed(2))
        was_above = named(m, "was_above", voltage >= neurons.threshold)
        if neurons.is_delayed and neurons.zeroes:
            voltage = named(m, "restarted", Mux(was_above, reset, voltage))
        values = {"drive": item.drive, "voltage": voltage, "was_above": was_above, "reset": reset}
        if neurons.has_leak:
            values["voltage_lost"] = (voltage * item.membrane_leak).shift_right(LEAK_FRACTION - 1)
        if neurons.has_synapse:
            values["current"] = item.current
            lost = item.current * item.synapse_leak
            values["current_lost"] = lost.shift_right(LEAK_FRACTION - 1)
        return self.cut(m, **values)

    def _charge(self, m: Module, held: SimpleNamespace) -> SimpleNamespace:
        """The second cycle: the new current, and the voltage before it fires."""
        neurons = self.neurons
        values = {"was_above": held.was_above, "reset": held.reset}
        drive = held.drive
        if neurons.has_synapse:
            kept = held.current - (held.current_lost + 1).shift_right(1)
            drive = values["current"] = saturate(m, "current", kept + drive, self._bits)
        voltage = held.voltage
        if neurons.has_leak:
            voltage = voltage - (held.voltage_lost + 1).shift_right(1)
        if neurons.is_delayed and neurons.subtracts:
            voltage = voltage - held.was_above.shift_left(neurons.fraction)
        voltage = saturate(m, "charged", voltage + drive, self._bits)
        if neurons.loses_input:
            voltage = Mux(held.was_above, held.reset, voltage)
        return self.cut(m, voltage=voltage, **values)

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        neurons = self.neurons
        one = 1 << neurons.fraction
        held = self._charge(m, self._leak(m, item))
        voltage = held.voltage
        fields = {"current": held.current} if neurons.has_synapse else {}
        if not neurons.most_spikes:
            whole = named(m, "whole", (voltage + (one >> 1)).shift_right(neurons.fraction))
            output = Mux(
                whole > LEVEL_LIMIT, LEVEL_LIMIT, Mux(whole < -LEVEL_LIMIT, -LEVEL_LIMIT, whole)
            )
            return fields | {"voltage": voltage, "output": output}
        needed = neurons.threshold + (Mux(held.was_above, one, 0) if neurons.fires_warily else 0)
        fires = named(m, "fires", voltage >= needed)
        whole = voltage[neurons.fraction : -1]
        most = Mux(whole > neurons.most_spikes, neurons.most_spikes, whole)
        spikes = named(m, "spikes", Mux(fires, most, 0) if neurons.most_spikes > 1 else fires)
        if not neurons.is_delayed and neurons.subtracts:
            voltage = named(m, "spent", voltage - spikes.shift_left(neurons.fraction))
        if not neurons.is_delayed and neurons.zeroes:
            voltage = named(m, "zeroed", Mux(fires, held.reset, voltage))
        if neurons.floor > -neurons.high - 1:
            voltage = Mux(voltage < neurons.floor, neurons.floor, voltage)
        return fields | {"voltage": voltage, "output": spikes}
