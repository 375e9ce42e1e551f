"""A plain nearest-prototype learner: online k-means in each class, and the best match answers."""

from spikewright.model.stages.selective.learner import Selective, SelectiveRule


class NearestPrototype(Selective):
    """The selective rule with only its prototypes and their falling rates of learning."""

    Rule = SelectiveRule.with_defaults(
        glance=1,
        rising_threshold=False,
        homeostasis=False,
        split_ratio=0,
        merge=False,
        lateral=False,
        adapt=False,
    )
