"""Networks in and out as NIR."""

import io
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.blocks.codec import decode_weights
from spikewright.model.design.file import load_design, revise_design
from spikewright.model.design.keys import Design, NeuronSettings
from spikewright.model.errors import InputError
from spikewright.model.network import load_checkpoint
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.positcl.learner import PositCL
from spikewright.model.stages.sa_snn.learner import SaSnn
from spikewright.model.stages.stage import Stage
from spikewright.model.stages.two_layer.learner import TwoLayer
from spikewright.model.stages.two_layer.nir_import import (
    NirLayer,
    read_graph,
    read_network,
    require_nir,
)
from spikewright.runs.owned_files import write_output
from spikewright.runs.results import CHECKPOINT, RunFolder

_NOTES = "spikewright"  # our metadata: what NIR cannot say
_DT = 1e-4
_TYPICAL_WEIGHT = 0.5  # as stored, where a posit is finest
_LARGEST_WEIGHT = 7.0


def _neuron_keys(layer: NirLayer, design: Design) -> dict[str, Any]:
    """The threshold is free, since the weights follow it. It puts them where the format is fine."""
    keys: dict[str, Any] = {"kind": layer.kind or "if", "leak": "multiplier"}
    if layer.kind in ("lif", "cuba"):
        keys["tau_membrane"] = layer.tau_membrane
    if layer.kind == "cuba":
        keys |= {"tau_synapse": layer.tau_synapse, "resistance": min(round(layer.tau_membrane), 64)}
    weights = layer.scaled_for(NeuronSettings(**keys))[0]
    formats = design.formats
    size = max(
        math.sqrt(np.mean(weights**2)) / _TYPICAL_WEIGHT,
        np.abs(weights).max() / _LARGEST_WEIGHT,
        1e-9,
    )
    threshold = min(max(1 / (size * formats.weight_scale), 1 / 16), formats.high / formats.one / 8)
    return keys | {"threshold": float(f"{threshold:.2g}")}


def import_nir(file: str | Path, overrides: Iterable[str] | Mapping[str, Any] = ()) -> Design:
    """The design that runs a NIR file's network. Overrides give what NIR does not record."""
    path = Path(file)
    keys = {"preset": "two-layer", "rule.file": path}
    try:
        notes = json.loads(read_graph(path).metadata.get(_NOTES, "{}"))
        keys |= {
            key: notes[key]
            for key in notes
            if key.split(".")[-1] in ("steps", "reset", "reset_timing")
        }
    except json.JSONDecodeError, TypeError, AttributeError:
        raise InputError(
            f"{path} has damaged metadata under '{_NOTES}'. Export it again."
        ) from None
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    design = revise_design(load_design(None, keys), overrides)
    rule: Any = design.rule
    network = read_network(path, rule.dt).with_inputs(rule.input_low, rule.input_high)
    found = {
        "network.hidden": network.sizes[1],
        "rule.readout": "spikes" if network.layers[1].kind else "sum",
    }
    for section, layer in zip(("neuron", "rule.output_neuron"), network.layers, strict=True):
        found |= {f"{section}.{key}": value for key, value in _neuron_keys(layer, design).items()}
    return load_design(revise_design(design, found), overrides)


def _neuron_node(nir: Any, neuron: NeuronSettings, thresholds: Array) -> Any:
    ones = np.ones_like(thresholds)
    zeros = np.zeros_like(thresholds)
    if neuron.kind == "if":
        return nir.IF(r=ones / _DT, v_threshold=thresholds)
    tau = neuron.tau_membrane * ones
    if neuron.kind == "lif":
        return nir.LIF(tau=tau * _DT, r=tau, v_leak=zeros, v_threshold=thresholds)
    return nir.CubaLIF(
        tau_syn=neuron.tau_synapse * ones * _DT,
        tau_mem=tau * _DT,
        r=neuron.resistance * ones,
        v_leak=zeros,
        v_threshold=thresholds,
    )


def _layers_of(learner: Stage) -> list[tuple[str, NeuronSettings | None]]:
    """Each layer's name in the state, and its neurons."""
    design = learner.design
    if isinstance(learner, PositCL):
        return [("hidden", design.neuron), ("output", learner.rule.output_neuron)]
    if isinstance(learner, TwoLayer):
        return [
            ("hidden", design.neuron),
            ("output", learner.rule.output_neuron if learner.rule.readout == "spikes" else None),
        ]
    if isinstance(learner, SaSnn) and learner.rule.mask == "none" and not learner.rule.normalise:
        return [("hidden", design.neuron), ("readout", None)]
    raise InputError(
        f"NIR has no node for a top-K mask or for unit length, so it cannot express this "
        f"'{design.rule.kind}' network. Those of positcl, none, joint and two-layer "
        "can be exported."
    )


def export_nir(folder: str | Path, file: str | Path, *, overwrite: bool = False) -> list[str]:
    """Write a run's network, with its quantised weights. Returns what NIR could not express."""
    nir = require_nir()
    run = RunFolder(Path(folder))
    design, _ = run.read_training()
    *fixed, learner = load_checkpoint(run.path / CHECKPOINT).stages.values()
    if fixed:
        raise InputError(f"NIR has no node for front_end.kind = '{design.front_end.kind}'.")
    formats = design.formats
    if formats.is_float and isinstance(learner, SaSnn):
        raise InputError(
            "This run has no quantised network. Train it with a posit or fixed format."
        )
    state = learner.state()
    nodes = []
    left_out = []
    notes: dict[str, Any] = {"network.steps": design.network.steps}
    for (name, neuron), section in zip(
        _layers_of(learner), ("neuron", "rule.output_neuron"), strict=True
    ):
        weights = decode_weights(state[f"{name}.weights"], formats).T / (
            formats.one * formats.weight_scale
        )
        biases = np.ravel(state.get(f"{name}.biases", 0)) / formats.one + np.zeros(len(weights))
        if isinstance(learner, PositCL) and name == "hidden":
            weights = weights * learner.rule.input_rate
            left_out.append("random input spikes, whose mean stands in for them")
        nodes.append(nir.Affine(weight=weights, bias=biases + (neuron.bias if neuron else 0)))
        if neuron:
            thresholds = state.get(
                f"{name}.thresholds", np.full(len(weights), neuron.threshold * formats.one)
            )
            nodes.append(_neuron_node(nir, neuron, thresholds / formats.one))
            notes |= {
                f"{section}.reset": neuron.reset,
                f"{section}.reset_timing": neuron.reset_timing,
            }
            plain = NeuronSettings(reset="zero")
            keys = ("floor", "refractory", "reset", "reset_timing")
            left_out += [
                f"{section}.{key}" for key in keys if getattr(neuron, key) != getattr(plain, key)
            ]
    graph = nir.NIRGraph.from_list(*nodes)
    content = io.BytesIO()
    graph.metadata[_NOTES] = json.dumps(notes)
    nir.write(content, graph)
    write_output(Path(file), content.getvalue(), overwrite=overwrite)
    return left_out
