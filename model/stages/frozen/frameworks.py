"""What each framework means by a NIR neuron: facts from its exporter and its neurons' code.

In one step a current loses its *synapse leak* and gains the input times a *gain*. The voltage then
loses its *membrane leak* and gains the current. Without a synapse, it gains the input directly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spikewright.model.design.layer_keys import LEVEL_LIMIT, Firing
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.graph import NEURONS, Link

_USUAL_DT = 1e-4


class Dynamics(NamedTuple):
    """One step of a node's neurons. A leak of 1 keeps nothing from the step before."""

    gain: Any
    membrane_leak: Any = 0.0
    synapse_leak: Any = 1.0


def parameter(node: Any, name: str, default: float = 0.0) -> Array:
    """A node's parameter as floats, or `default` if its kind has none."""
    value = getattr(node, name, None)
    return np.asarray(default if value is None else value, float)


def _taus(node: Any) -> tuple[Array | None, Array | None]:
    """The time constants of the membrane and of the synapse, where the node has them."""
    if hasattr(node, "tau_mem"):
        return parameter(node, "tau_mem"), parameter(node, "tau_syn")
    return (parameter(node, "tau") if hasattr(node, "tau") else None), None


def _charge(factor: Array, tau: Array, dt: float) -> Array:
    """`factor * dt / tau`. With no leak, snnTorch writes both as infinite, for a ratio of 1."""
    return np.where(np.isinf(tau) & np.isinf(factor), 1, factor * dt / tau)


def _euler(node: Any, dt: float) -> Dynamics:
    """NIR's differential equations, by forward Euler."""
    membrane, synapse = _taus(node)
    resistance = parameter(node, "r")
    if membrane is None:
        return Dynamics(resistance * dt)
    gain = _charge(resistance, membrane, dt)
    if synapse is None:
        return Dynamics(gain, dt / membrane)
    gain = gain * _charge(parameter(node, "w_in", 1), synapse, dt)
    return Dynamics(gain, dt / membrane, dt / synapse)


def _snntorch(node: Any, dt: float) -> Dynamics:
    """It clamps a learned decay as it runs, but exports it as it is."""
    if _taus(node)[0] is None:
        return Dynamics(parameter(node, "r"))
    gain, membrane, synapse = _euler(node, dt)
    return Dynamics(gain, np.clip(membrane, 0, 1), np.clip(synapse, 0, 1))


def _norse(node: Any, dt: float) -> Dynamics:
    """Norse 1.1 writes time constants times dt, and earlier versions wrote seconds.

    Its current takes the whole input, although `w_in` stays 1.
    """
    membrane, synapse = _taus(node)
    if membrane is None:
        return Dynamics(parameter(node, "r"))
    step = dt if membrane.min() >= 0.999 * dt else dt * dt
    gain, membrane_leak, synapse_leak = _euler(node, step)
    if synapse is not None and (parameter(node, "w_in", 1) == 1).all():
        gain = gain / synapse_leak
    return Dynamics(gain, membrane_leak, synapse_leak)


def _sinabs(node: Any, dt: float) -> Dynamics:
    """Time is in steps, and decay is exponential. Only `LIF` scales its input by its leak."""
    membrane, synapse = _taus(node)
    if synapse is not None:
        raise InputError("Sinabs exports no neuron with a synapse. Name another framework.")
    if membrane is None:
        return Dynamics(parameter(node, "r"))
    leak = -np.expm1(-dt / membrane)
    return Dynamics(parameter(node, "r") * (leak if hasattr(node, "v_threshold") else 1), leak)


def _rockpool(node: Any, dt: float) -> Dynamics:
    """Decay is exponential, and a synapse decays after it takes its input. `r` scales nothing."""
    membrane, synapse = _taus(node)
    if membrane is None:
        raise InputError("Rockpool exports no neuron without a leak. Name another framework.")
    leak = -np.expm1(-dt / membrane)
    if synapse is None:
        return Dynamics(1.0 if hasattr(node, "v_threshold") else 1 - leak, leak)
    return Dynamics(np.exp(-dt / synapse), leak, -np.expm1(-dt / synapse))


def rockpool_dt(node: Any) -> float:
    """The step that Rockpool exported a node with, from its r = exp(−dt / tau) × tau / dt."""
    tau = _taus(node)[0]
    resistance = float(parameter(node, "r").flat[0])
    if tau is None or not resistance > 0:
        return FRAMEWORKS["rockpool"].dt
    share = np.log1p(1 / resistance)
    for _ in range(30):  # Newton's method for dt / tau
        share -= (share - np.exp(-share) / resistance) / (1 + share)
    return float(f"{share * tau.flat[0]:.5g}")


@dataclass(frozen=True)
class Framework:
    """The conventions of one framework.

    Attributes:
        title: Its name in prose.
        dt: Its usual seconds a step.
        dynamics: From a neuron node and dt to one step.
        firing: How its neurons fire, unless its user says otherwise.
        is_strict: A neuron fires only above its threshold, and not at it.
    """

    title: str
    dt: float
    dynamics: Callable[[Any, float], Dynamics]
    firing: Firing
    is_strict: bool = False


_HARD = Firing(reset="zero", reset_timing="immediate", spikes=1, floor="none")
_LATE = Firing(reset="subtract", reset_timing="delayed", spikes=1, floor="none")
_GRADED = Firing(reset="subtract", reset_timing="immediate", spikes=LEVEL_LIMIT, floor="none")
FRAMEWORKS = {
    "snntorch": Framework("snnTorch", _USUAL_DT, _snntorch, _LATE, is_strict=True),
    "norse": Framework("Norse", 1e-3, _norse, _HARD, is_strict=True),
    "sinabs": Framework("Sinabs", 1.0, _sinabs, _GRADED),
    "rockpool": Framework("Rockpool", 1e-3, _rockpool, _GRADED),
    "spikingjelly": Framework("SpikingJelly", _USUAL_DT, _euler, _HARD),
    "nir": Framework("NIR", _USUAL_DT, _euler, _HARD),
}


def identify(chain: list[Link], dt: float | None) -> str | None:
    """The framework that wrote a chain, if only one of them can have."""
    spiking = [link for link in chain if link.kind in NEURONS and hasattr(link.node, "v_threshold")]
    with np.errstate(all="ignore"):
        gains = [_euler(link.node, dt or _USUAL_DT).gain for link in spiking]
    if not spiking or not all(np.allclose(gain, 1, rtol=1e-3) for gain in gains):
        return None
    # Two frameworks write a gain of exactly 1. SpikingJelly's tracer never names a node `input`,
    # and snnTorch writes no IF.
    if chain[0].name != "input":
        return "spikingjelly"
    return None if any(link.kind == "IF" for link in spiking) else "snntorch"
