"""SA-SNN with EWC, which lets it learn at higher rates."""

from spikewright.model.learners.sa_snn.learner import SaSnn, SaSnnRule


class SaSnnEwc(SaSnn):
    Rule = SaSnnRule.with_defaults(regulariser="ewc", hidden_rate=20, readout_rate=0.4)


LEARNER = SaSnnEwc
