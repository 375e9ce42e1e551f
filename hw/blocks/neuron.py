"""A neuron's drive, and its state update."""

from typing import Any

from amaranth import Const, Module, Mux, Value, signed
from amaranth.hdl import Shape
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import leaked, named, saturate, times
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.blocks.neurons import Neuron, step_neuron

_RECORDED_COLUMNS = ("drive", "current", "voltage", "hold", "threshold")


def _value_shape(neuron: Neuron) -> Shape:
    return signed(neuron.high.bit_length() + 1)


def synaptic_drive(
    m: Module, neuron: Neuron, weight_sum: Value, bias: Value | None = None
) -> Value:
    """A step's input from the exact sum of its weights. `bias` replaces the layer's."""
    own = Const(neuron.bias, _value_shape(neuron)) if bias is None else bias
    return saturate(m, "drive", weight_sum.shift_right(neuron.weight_shift) + own, len(own))


class Lif(Block):
    """One time step of an IF, LIF or current-based LIF neuron.

    A spike's reset wins over its input, and a neuron on hold stays at its reset voltage while its
    current goes on.

    Parameters: `neuron` has the constants. With `variable_threshold`, each item brings its own
        threshold, of at least 1.
    Ports: `i` takes the step's `drive`, the state and any `threshold`. `o` gives the new state and
        `spike`. The state is `voltage`, with `current` if the neuron is current-based, and `hold`
        if it has a refractory period.
    Latency: 1 cycle.
    """

    def __init__(self, *, neuron: Neuron, variable_threshold: bool = False) -> None:
        self.neuron = neuron
        self._variable_threshold = variable_threshold
        value = _value_shape(neuron)
        state: dict[str, Any] = {"current": value} if neuron.current_based else {}
        state["voltage"] = value
        if neuron.refractory:
            state["hold"] = range(neuron.refractory + 1)
        threshold = {"threshold": value.width - 1} if variable_threshold else {}
        super().__init__({"drive": value, **state, **threshold}, {**state, "spike": 1})

    def model(
        self,
        drive: int,
        voltage: int,
        current: int = 0,
        hold: int = 0,
        threshold: int | None = None,
    ) -> Fields:
        if threshold is None:
            threshold = self.neuron.threshold
        current, voltage, hold, spike, _ = step_neuron(
            self.neuron, drive, current, voltage, hold, threshold
        )
        return {"current": current, "voltage": voltage, "hold": hold, "spike": spike}

    def input_ranges(self) -> dict[str, range]:
        ranges = super().input_ranges()
        if self._variable_threshold:
            ranges["threshold"] = ranges["threshold"][1:]
        return ranges

    def boundaries(self) -> list[int]:
        return [self.neuron.threshold, self.neuron.floor]

    def recorded_item(self, row: list[int]) -> Fields:
        """A recording has every field that any kind of neuron needs."""
        return {name: row[_RECORDED_COLUMNS.index(name)] for name, _ in self.i.payload.shape()}

    def _charge(self, m: Module, item: data.View, start: Value) -> dict[str, Value]:
        """The new current, and the voltage before any limit or reset."""
        neuron = self.neuron
        bits = len(item.voltage)
        if not neuron.current_based:
            return {"voltage": start - leaked(start, neuron.membrane_leak) + item.drive}
        # A state that moves part of the way to another value of its width cannot overflow.
        current = item.current - leaked(item.current - item.drive, neuron.synapse_leak)
        current = named(m, "current", current[:bits].as_signed())
        voltage = start - leaked(start - times(current, neuron.resistance), neuron.membrane_leak)
        fits = neuron.resistance == 1
        return {"current": current, "voltage": voltage[:bits].as_signed() if fits else voltage}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        neuron = self.neuron
        threshold = item.threshold if self._variable_threshold else Const(neuron.threshold)

        def reset(voltage: Value, fires: Value, *, zero: bool, subtract: bool) -> Value:
            if subtract:
                return voltage - Mux(fires, threshold, 0)
            return Mux(fires, 0, voltage) if zero else voltage

        late = neuron.delayed_reset
        owes = item.voltage >= threshold
        zero = neuron.reset_to_zero
        subtract = neuron.reset_by_subtraction
        fields = self._charge(
            m, item, reset(item.voltage, owes, zero=late and zero, subtract=False)
        )
        exact = reset(fields["voltage"], owes, zero=False, subtract=late and subtract)
        charged = saturate(m, "charged", exact, len(item.voltage))
        spike = charged >= threshold
        if neuron.floor > neuron.low:
            charged = Mux(charged < neuron.floor, neuron.floor, charged)
        held = item.hold.any() if neuron.refractory else Const(0)
        spike = named(m, "spike", spike & ~held)
        if neuron.refractory:
            fields["hold"] = Mux(spike, neuron.refractory, item.hold - held)
        voltage = reset(
            charged, spike | held, zero=zero and not late, subtract=subtract and not late
        )
        if neuron.refractory and not zero:
            voltage = Mux(held, item.voltage, voltage)
        return fields | {"voltage": voltage, "spike": spike}
