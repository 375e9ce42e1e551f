"""A plain two-layer spiking network that was trained elsewhere, and comes in as NIR."""

from spikewright.model.learners.two_layer.learner import TwoLayer

LEARNER = TwoLayer
