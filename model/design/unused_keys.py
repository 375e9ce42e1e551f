"""Which keys of a design have no effect on it."""

from spikewright.model.design.design import Design
from spikewright.model.design.keys import NeuronSettings
from spikewright.model.design.registry import find_kind

_IDLE_NEURON_KEYS = {
    "if": ("leak", "tau_membrane", "tau_synapse", "resistance"),
    "lif": ("tau_synapse", "resistance"),
    "cuba": (),
}


def unused_keys(design: Design) -> dict[str, str]:
    """Each key that the design does not use, with the setting that makes it so.

    For example, `{"network.trace_tau": "rule.kind = 'selective'", ...}`.
    """
    unused: dict[str, str] = {}
    neurons = {"neuron": design.neuron} | {f"rule.{key}": value for key, value in design.rule}
    for section, neuron in neurons.items():
        if isinstance(neuron, NeuronSettings):
            cause = f"{section}.kind = '{neuron.kind}'"
            unused |= {f"{section}.{key}": cause for key in _IDLE_NEURON_KEYS[neuron.kind]}
    if not design.backbone.file:
        idle = [key for key, _ in design.backbone if key != "file"]
        unused |= {f"backbone.{key}": "no backbone.file" for key in idle}
    cause = f"rule.kind = '{design.rule.kind}'"
    model = find_kind("rule", design.rule.kind).model
    if not model.adds_classes:
        unused["network.spare_outputs"] = cause
    for name in model.ignores:
        if "." in name:
            unused[name] = cause
        else:
            unused |= {f"{name}.{key}": cause for key, _ in getattr(design, name)}
    return unused
