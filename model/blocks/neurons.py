"""IF, LIF and current-based LIF neurons. docs/model.md gives the equations."""

from typing import NamedTuple

from spikewright.model.design.keys import Formats, NeuronSettings
from spikewright.model.numeric.arithmetic import Leak, Value, clamp, leaked, shift_down
from spikewright.model.numeric.jit import inline


class Neuron(NamedTuple):
    """The constants that a layer's neurons share. Voltages and currents are in the compute format.

    Attributes:
        current_based: The input charges a synaptic current, which in turn charges the membrane.
        synapse_leak: 1/τ of that current.
        membrane_leak: 1/τ of the voltage. It is zero for an IF neuron.
        resistance: The gain from the current to the voltage.
        threshold: The voltage at which a neuron fires, unless it has a threshold of its own.
        floor: The least voltage.
        low, high: The range of the compute format, at which values saturate.
        bias: Added to every step's input.
        weight_shift: Weights are stored times `2**weight_shift`, so their sum is shifted back.
        reset_to_zero: A spike sets the voltage to 0.
        reset_by_subtraction: A spike takes the threshold off the voltage.
        delayed_reset: The reset comes in the step after the spike.
        refractory: The steps after a spike in which a neuron neither charges nor fires.
    """

    current_based: bool
    synapse_leak: Leak
    membrane_leak: Leak
    resistance: int
    threshold: int
    floor: int
    low: int
    high: int
    bias: int
    weight_shift: int
    reset_to_zero: bool
    reset_by_subtraction: bool
    delayed_reset: bool
    refractory: int

    @classmethod
    def build(cls, settings: NeuronSettings, formats: Formats, where: str = "neuron") -> Neuron:
        """Quantise a design's neuron settings. `where` is their section, which errors name."""
        leakless = settings.kind == "if"
        return cls(
            current_based=settings.kind == "cuba",
            synapse_leak=Leak.from_time_constant(settings.tau_synapse),
            membrane_leak=Leak.from_time_constant(
                float("inf") if leakless else settings.tau_membrane
            ),
            resistance=settings.resistance,
            threshold=formats.constant(settings.threshold, f"{where}.threshold"),
            floor=formats.low
            if settings.floor == "none"
            else formats.constant(settings.floor, f"{where}.floor"),
            low=formats.low,
            high=formats.high,
            bias=formats.constant(settings.bias, f"{where}.bias"),
            weight_shift=formats.weight_shift,
            reset_to_zero=settings.reset == "zero",
            reset_by_subtraction=settings.reset == "subtract",
            delayed_reset=settings.reset_timing == "delayed",
            refractory=settings.refractory,
        )


@inline
def synaptic_drive(neuron: Neuron, weight_sum: Value) -> tuple[Value, bool]:
    """A step's input from the exact sum of its weights, and whether that saturated."""
    exact = shift_down(weight_sum, neuron.weight_shift, 0) + neuron.bias
    drive = clamp(exact, neuron.low, neuron.high)
    return drive, drive != exact


@inline
def step_neuron(
    neuron: Neuron, drive: Value, current: Value, voltage: Value, hold: int, threshold: Value
) -> tuple[Value, Value, int, bool, bool]:
    """Advance one neuron by one time step.

    Args:
        neuron: Its constants.
        drive: The step's input, from `synaptic_drive`.
        current: Its synaptic current, which only a current-based neuron uses.
        voltage: Its membrane voltage.
        hold: The refractory steps that it has left.
        threshold: The voltage at which it fires.

    Returns:
        The new current, voltage and hold, whether it fired, and whether the voltage saturated.
    """
    owes_reset = neuron.delayed_reset & (voltage >= threshold)
    start = 0 if owes_reset & neuron.reset_to_zero else voltage
    if neuron.current_based:
        current = current - leaked(current - drive, neuron.synapse_leak)
        exact = start - leaked(start - neuron.resistance * current, neuron.membrane_leak)
    else:
        exact = start - leaked(start, neuron.membrane_leak) + drive
    exact -= threshold if owes_reset & neuron.reset_by_subtraction else 0
    awake = hold == 0
    saturated = awake & ((exact > neuron.high) | (max(exact, neuron.floor) == neuron.low))
    charged = clamp(exact, neuron.floor, neuron.high) if awake else voltage
    spike = awake & (charged >= threshold)
    resets = spike & (not neuron.delayed_reset)
    charged -= threshold if resets & neuron.reset_by_subtraction else 0
    charged = 0 if (resets | (not awake)) & neuron.reset_to_zero else charged
    hold = neuron.refractory if spike else hold - (not awake)  # `hold - 1` would not vectorise
    return current, charged, hold, spike, saturated
