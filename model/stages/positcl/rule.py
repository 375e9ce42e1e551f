"""PositCL's keys in a design file. The defaults were tuned on validation data."""

from typing import Any

from pydantic import Field, model_validator

from spikewright.model.design.keys import NeuronSettings, PowerOfTwo, Rule, TimeConstant
from spikewright.model.design.settings import Settings


class LayerRule(Settings):
    """The keys that PositCL has for each layer: `[rule.hidden]` and `[rule.output]`."""

    learning_rate: float = Field(ge=0, description="η.")
    weight_bound: float = Field(gt=0, description="Weights stay within ± this.")
    meta_step: float = Field(ge=0, description="Δm. Zero turns metaplasticity off.")
    trace_threshold: float = Field(ge=0, description="A neuron's trace must pass this to raise m.")


_TABLE_DEFAULTS: dict[str, Settings] = {
    "hidden": LayerRule(learning_rate=0.07, weight_bound=3, meta_step=0.06, trace_threshold=2),
    "output": LayerRule(learning_rate=0.015, weight_bound=1.5, meta_step=0.012, trace_threshold=1),
    "output_neuron": NeuronSettings(
        kind="cuba",
        tau_synapse=32,
        tau_membrane=16,
        resistance=4,
        threshold=2,
        floor=-0.25,
        reset="zero",
        refractory=4,
    ),
}


class PositCLRule(Rule):
    """The `[rule]` section for `positcl`. A table within it may give only some of its keys."""

    input_rate: float = Field(0.25, gt=0, le=1, description="Spike probability at full scale.")
    label_rate: float = Field(0.1, gt=0, le=1, description="Spike probability of the true label.")
    input_trace_threshold: float = Field(5.0, ge=0, description="As `trace_threshold`, for inputs.")
    initial_low: float = Field(-2.2, description="Weights start uniform from here,")
    initial_high: float = Field(2.0, description="up to here.")
    feedback_bound: float = Field(0.15, ge=0, description="Feedback weights are uniform in ± this.")
    error_gain: float = Field(5.0, gt=0, description="R_U, from error spikes to U.")
    error_tau: TimeConstant = Field(16, description="Time constant of U, in steps.")
    current_window: float = Field(2.5, gt=0, description="A neuron learns while |I| is below this.")
    meta_max: PowerOfTwo = Field(32, description="m is unsigned fixed point below this.")
    consolidation_rate: float = Field(
        5e-4, ge=0, le=1, description="α, for each spike. Zero turns consolidation off."
    )
    reference_tau: float = Field(60, ge=1, description="Time constant of w_ref, in samples.")
    consolidate_every: int = Field(
        16, ge=1, le=256, description="Samples whose consolidation is applied together."
    )
    gradient_scale: PowerOfTwo = Field(8, description="Gradients are held times this power of two.")
    accumulate_samples: int = Field(
        1, ge=0, le=4096, description="Samples summed in the gradient buffer. 0: update each step."
    )
    hidden: LayerRule
    output: LayerRule
    output_neuron: NeuronSettings

    @model_validator(mode="before")
    @classmethod
    def _complete_tables(cls, keys: dict[str, Any]) -> dict[str, Any]:
        completed = dict(keys)
        for name, default in _TABLE_DEFAULTS.items():
            if isinstance(given := keys.get(name, {}), dict):
                completed[name] = default.model_dump() | given
        return completed

    @property
    def has_metaplasticity(self) -> bool:
        """Whether m can rise in either layer, and so has to be stored."""
        return bool(self.hidden.meta_step or self.output.meta_step)
