"""PositCL: event-driven random backpropagation with metaplasticity and consolidation."""

from spikewright.model.learners.positcl.learner import PositCL

LEARNER = PositCL
