"""SA-SNN: trained by gradients off the chip, and quantised to run on it."""

from spikewright.model.learners.sa_snn.learner import SaSnn

LEARNER = SaSnn
