"""The keys of a rule that is trained by gradients. They need no torch."""

from typing import Literal

from pydantic import Field

from spikewright.model.design.keys import Rule


class GradientRule(Rule):
    """The schedule of SGD, and the regulariser that holds important weights."""

    batches_per_task: int = Field(400, ge=1, le=10**7, description="SGD steps on each task.")
    batch_size: int = Field(256, ge=1, le=8192, description="Samples, drawn with replacement.")
    hidden_rate: float = Field(10, ge=0, le=1e6, description="Learning rate of the hidden layer.")
    readout_rate: float = Field(0.1, ge=0, le=1e6, description="Learning rate of the readout.")
    regulariser: Literal["none", "ewc", "mas"] = Field(
        "none", description="Holds important weights. It needs task boundaries."
    )
    strength: float = Field(1e6, ge=0, le=1e15, description="The regulariser's λ.")
    fisher_temperature: float = Field(0.005, gt=0, le=100, description="EWC's β, times the logits.")
