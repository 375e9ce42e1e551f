"""A plain nearest-prototype learner: online k-means in each class, and the best match answers."""

from spikewright.model.stages.selective.learner import Selective, SelectiveRule


class NearestPrototype(Selective):
    """The selective rule without its mask, vote, rising threshold, leeway, splits and merges."""

    Rule = SelectiveRule.with_defaults(
        glance=1,
        vote=False,
        rising_threshold=False,
        homeostasis=False,
        split_ratio=0,
        merge=False,
    )
