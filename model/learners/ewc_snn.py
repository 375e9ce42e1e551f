"""The plain spiking network with EWC."""

from spikewright.model.learners.none import PlainRule, PlainSnn


class EwcSnn(PlainSnn):
    Rule = PlainRule.with_defaults(regulariser="ewc", strength=200)


LEARNER = EwcSnn
