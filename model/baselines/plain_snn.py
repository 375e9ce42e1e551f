"""A plain spiking network with no measure against forgetting: the lower bound."""

from spikewright.model.stages.sa_snn.learner import SaSnn, SaSnnRule

PlainRule = SaSnnRule.with_defaults(
    mask="none",
    variable_threshold=False,
    normalise=False,
    dale=False,
    hidden_rate=0.1,
    readout_rate=0.3,
)


class PlainSnn(SaSnn):
    """SA-SNN's network with no mask, rising threshold, unit length or Dale's rule."""

    Rule = PlainRule


class EwcSnn(PlainSnn):
    """The plain spiking network with EWC."""

    Rule = PlainRule.with_defaults(regulariser="ewc", strength=1e8)


class MasSnn(PlainSnn):
    """The plain spiking network with MAS."""

    Rule = PlainRule.with_defaults(regulariser="mas", strength=1000)
