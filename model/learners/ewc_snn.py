"""The plain spiking network with EWC."""

from spikewright.model.learners.none import PlainRule, PlainSnn


class EwcSnn(PlainSnn):
    Rule = PlainRule.with_defaults(regulariser="ewc", strength=1e8)


LEARNER = EwcSnn
