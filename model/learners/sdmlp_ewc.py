"""SDMLP with EWC, which lets it learn at higher rates."""

from spikewright.model.learners.sdmlp import Sdmlp, SdmlpRule


class SdmlpEwc(Sdmlp):
    Rule = SdmlpRule.with_defaults(regulariser="ewc", readout_rate=0.3)


LEARNER = SdmlpEwc
