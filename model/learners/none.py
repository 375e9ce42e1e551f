"""A plain spiking network with no measure against forgetting: the lower bound."""

from spikewright.model.learners.sa_snn.learner import SaSnn, SaSnnRule

PlainRule = SaSnnRule.with_defaults(
    mask="none",
    variable_threshold=False,
    normalise=False,
    dale=False,
    hidden_rate=0.1,
    readout_rate=0.3,
)


class PlainSnn(SaSnn):
    Rule = PlainRule


LEARNER = PlainSnn
