"""The selective rule: prototypes with a top-K mask, rising thresholds and metaplasticity."""

from spikewright.model.learners.selective.learner import Selective

LEARNER = Selective
