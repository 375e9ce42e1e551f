"""The plain spiking network with MAS."""

from spikewright.model.learners.none import PlainRule, PlainSnn


class MasSnn(PlainSnn):
    Rule = PlainRule.with_defaults(regulariser="mas", strength=1000)


LEARNER = MasSnn
