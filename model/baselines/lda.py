"""Streaming linear discriminant analysis: class means and one shared covariance."""

import numpy as np
from pydantic import Field

from spikewright.model.baselines.class_means import ClassMeans
from spikewright.model.design.design import Design
from spikewright.model.design.keys import Rule
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.shapes import Shape

INPUTS_LIMIT = 16_384


class LdaRule(Rule):
    """The `[rule]` section for `lda`."""

    shrinkage: float = Field(
        0.3, gt=0, le=1, description="Share of the covariance replaced by its mean variance."
    )


class Lda(ClassMeans):
    """Answers with the nearest class mean by Mahalanobis distance, under a shared covariance."""

    Rule = LdaRule

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, LdaRule)
        if shape.inputs > INPUTS_LIMIT:
            raise InputError(
                f"LDA takes up to {INPUTS_LIMIT:,} inputs. Use fewer, or 'class-means'."
            )
        self.shrinkage = design.rule.shrinkage
        self.arrays["products"] = np.zeros((shape.inputs, shape.inputs))

    def absorb(self, levels: Array, targets: Array) -> None:
        """Also sum the samples' outer products, from which the covariance follows."""
        super().absorb(levels, targets)
        self.arrays["products"] += levels.T @ levels

    def directions(self, means: Array) -> Array:
        """The means, multiplied by the inverse of the shrunk scatter within classes."""
        scatter = self.arrays["products"] - self.arrays["sums"].T @ means
        variance = max(scatter.diagonal().mean(), 1)
        shrunk = (1 - self.shrinkage) * scatter + self.shrinkage * variance * np.eye(len(scatter))
        return np.linalg.solve(shrunk, means.T)
