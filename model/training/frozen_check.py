"""Running an imported network in floats beside its integer model, and saying why they differ."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from spikewright.model.design.design import Design
from spikewright.model.design.file import revise_design
from spikewright.model.design.layer_keys import AUTO, LAST, ChainKeys
from spikewright.model.errors import InputError
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.floats import FloatRun
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS
from spikewright.model.stages.frozen.lowering import FloatLayer
from spikewright.model.training.scenario import Scenario, build_scenario

_SECONDS = 8  # about as long as the floats may take
_SAMPLES = 1000
_CLOSE = 0.015  # of the answers. If more differ, weights that the user left open are widened.
_FAR = 0.1  # if more differ, or the network is silent on twice that, it is refused
_WIDER = ("fixed12f11", "fixed16f15")
_WIDEST_VOLTAGE = "fixed20f10"
_POOR = 0.5  # of the way from guessing to no error. Below it, other conventions are tried.
_MUCH_BETTER = 0.35
log = logging.getLogger(__name__)


@dataclass
class _Trial:
    """A design's frozen rule on some training samples, in floats."""

    scenario: Scenario
    seconds: float = _SECONDS

    def __post_init__(self) -> None:
        network = self.scenario.new_network()
        rule: Any = network.rule
        self.chain: Chain = rule.chain
        self.shape = rule.shape.sample
        samples, targets = self.scenario.train_excerpt(_SAMPLES)
        rows = self.chain.affordable(np.arange(len(samples)), self.seconds)
        self.samples = network.rule_input(samples[rows])
        self.targets = targets[rows]
        self.layers = self.chain.read_layers()
        self.floats: FloatRun = self.chain.run_floats(self.layers, self.samples)
        self.accuracy = float(np.mean(self.floats.votes.argmax(axis=1) == self.targets))
        self.peaks = self.chain.run_floats(self.layers, self.chain.affordable(self.samples)).peaks

    def differing(self, changes: dict[str, str] | None = None) -> float:
        """The share of answers in integers that do not lead in floats, after these changes."""
        chain = self.chain
        if changes:
            design = revise_design(self.scenario.design, changes)
            keys: Any = design.rule
            chain = Chain(keys, self.shape, chain.steps, str(design.formats.weight))
            chain.quantise(self.layers, self.peaks)
        return self.floats.differing(chain.run(self.samples)[0])

    def each_layer(self, key: str, value: str) -> dict[str, str]:
        """The changes that give every layer's `key` this value."""
        return {f"rule.layers.{number}.{key}": value for number in self.chain.keys.layers}


def _better_reading(design: Design, trial: _Trial) -> str | None:
    """Advice on another framework or input range, if the network then scores far higher."""
    keys: Any = design.rule
    unset = dict.fromkeys(
        (f"rule.{key}" for key in ("dt", "reset", "reset_timing", "spikes")), AUTO
    )
    readings = {
        f"--set rule.input_high={high}": {"rule.input_high": high} for high in ("data", "1", "255")
    }
    for name in FRAMEWORKS.keys() - {trial.chain.keys.framework}:
        readings[f"--from {name}"] = unset | {"rule.framework": name}
    scores = {}
    for advice, changes in sorted(readings.items()):
        try:
            changed = build_scenario(revise_design(design, changes), trial.scenario.dataset)
            scores[advice] = _Trial(changed, seconds=1).accuracy
        except InputError:  # the file cannot be that framework's
            continue
    best = max(scores, key=scores.__getitem__, default="")
    if not best or scores[best] < trial.accuracy + _MUCH_BETTER:
        return None
    return (
        f"As it is read, {keys.file} scores {trial.accuracy:.0%} on this data in floats, but "
        f"{scores[best]:.0%} with {best}. Give that, if it is how the network was trained."
    )


def _check_floats(design: Design, trial: _Trial) -> None:
    keys: ChainKeys = trial.chain.keys
    guess = 1 / len(np.unique(trial.targets))
    is_poor = trial.accuracy < guess + _POOR * (1 - guess)
    silent = np.mean(~trial.floats.votes.any(axis=1))
    if is_poor and (advice := _better_reading(design, trial)):
        raise InputError(advice)
    if is_poor and silent > 1 - _FAR:
        quiet = [
            layer.name
            for layer, plan, rate in zip(
                trial.layers, trial.chain.plans, trial.floats.rates, strict=True
            )
            if plan.neurons.most_spikes and not rate
        ]
        raise InputError(
            f"{keys.file} is silent on {silent:.0%} of the samples even in floats, from "
            f"'{[*quiet, trial.layers[-1].name][0]}' on, so quantising is not the cause. Check "
            "--from, network.steps, rule.dt, rule.input_high and the data."
        )
    if is_poor:
        log.warning(
            "Even in floats it scores only %s. Check data.source, network.steps and rule.reset.",
            f"{trial.accuracy:.0%}",
        )


def _widen(trial: _Trial, allowed: float) -> dict[str, str]:
    """Wider weights for the layers that need them, of those that name no format."""
    sizes = {
        f"rule.layers.{number}.weight": plan.fan_in * plan.channels
        for (number, own), plan in zip(
            trial.chain.keys.layers.items(), trial.chain.plans, strict=True
        )
        if own.weight == AUTO
    }
    changes: dict[str, str] = {}
    for weight in _WIDER:
        changes = dict.fromkeys(sizes, weight)
        if trial.differing(changes) <= allowed:
            break
    else:
        return changes if trial.differing(changes) < trial.differing() - _CLOSE else {}
    for key in sorted(sizes, key=sizes.__getitem__, reverse=True):
        fewer = {other: weight for other in changes if other != key}
        if fewer and trial.differing(fewer) <= allowed:
            changes = fewer
    return changes


def _cause(trial: _Trial) -> str:
    weights = trial.each_layer("weight", _WIDER[-1]) | trial.each_layer("scale", AUTO)
    if (share := trial.differing(weights)) <= _FAR:
        return (
            f"Its weights are too coarse: with '{_WIDER[-1]}', {share:.0%} differ. Set a wider "
            "formats.weight, or leave it out."
        )
    if trial.differing(weights | trial.each_layer("voltage", _WIDEST_VOLTAGE)) <= _FAR:
        return (
            f"Its voltages' format is the cause. Set rule.layers.N.voltage = '{_WIDEST_VOLTAGE}'."
        )
    return (
        "No format mends that, so its answers hang on the smallest rounding. Train it for longer, "
        "or with noise."
    )


def widen_recurrent(design: Design, layers: list[FloatLayer]) -> Design:
    """For a design that no data could check: the widest weights for each recurrent layer.

    Recurrence amplifies rounding, so 8 bits are seldom enough there. A format that is set stays.
    """
    keys: Any = design.rule
    named = {name for name, own in keys.layers.items() if own.weight != AUTO}
    named |= {str(len(layers))} if LAST in named else set()
    changes = {
        f"rule.layers.{number}.weight": _WIDER[-1]
        for number, layer in enumerate(layers, 1)
        if layer.feedback is not None and str(number) not in named
    }
    for key, weight in changes.items():
        log.info("Recurrence amplifies rounding, so %s = %s.", key, weight)
    return revise_design(design, changes)


def check_import(design: Design, scenario: Scenario, *, may_widen: bool) -> Design:
    """Refuse a frozen rule that is silent, or whose integer model is far from its floats.

    Args:
        design: The design as the user gave it.
        scenario: Its data.
        may_widen: Layers may get wider weights than `formats.weight`, where they need them.

    Returns:
        The design, with any such weights.
    """
    trial = _Trial(scenario)
    _check_floats(design, trial)
    differing = trial.differing()
    allowed = _CLOSE + 1 / len(trial.samples)
    if may_widen and differing > allowed and (changes := _widen(trial, allowed)):
        listed = ", ".join(f"{key} = {value}" for key, value in changes.items())
        log.info(
            "With %s weights, %s of the answers differ, so %s.",
            design.formats.weight,
            f"{differing:.1%}",
            listed,
        )
        design = revise_design(design, changes)
        differing = trial.differing(changes)
    if differing > max(_FAR, allowed):
        raise InputError(
            f"Quantised, {trial.chain.keys.file} gives other answers than in floats on "
            f"{differing:.0%} of {len(trial.samples)} training samples. {_cause(trial)}"
        )
    log.info(
        "On %s training samples it scores %s in floats, and the quantised network agrees on %s.",
        f"{len(trial.samples):,}",
        f"{trial.accuracy:.1%}",
        f"{1 - differing:.1%}",
    )
    return design
