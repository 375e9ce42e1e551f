"""Labelled samples, made ready for a trained network."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from spikewright.model.data.classes import UNSEEN, add_classes, find_outputs, first_appearances
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.excerpts import Each, cut_excerpts
from spikewright.model.data.labelled import SplitName, read_labelled
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.report.units import list_labels
from spikewright.steps.cautions import warn_of_range
from spikewright.steps.trained import Trained


def _cut(samples: Any, labels: Any, codebook: Codebook, each: Each) -> Array:
    if labels is None:
        raise InputError(f"Each {each} needs a label. Give them all one with --label.")
    found = [excerpt.features for excerpt in cut_excerpts(samples, codebook, each)]
    if not found:
        raise InputError("Nothing stands out from the background. Record closer to the sound.")
    return np.stack(found)


@dataclass(frozen=True)
class Labelled:
    """Samples and their labels, as a learner takes them.

    Attributes:
        levels: The samples.
        targets: The output of each in `codebook`.
        is_unseen: Whether each has a label that the network lacks.
        codebook: The network's, with a free output for each such label.
        source: The name of the samples' file, or empty.
        digest: The SHA-256 of the samples and labels as given.
    """

    levels: Array
    targets: Array
    is_unseen: Array
    codebook: Codebook
    source: str
    digest: str

    @classmethod
    def read(
        cls, trained: Trained, samples: Any, labels: Any, split: SplitName, each: Each | None = None
    ) -> Self:
        """The arguments are those of `read_labelled` and `cut_excerpts`."""
        settings = trained.design.data
        before = trained.codebook
        whole = _cut(samples, labels, before, each) if each else samples
        given = read_labelled(whole, labels, before, settings, split)
        is_unseen = find_outputs(given.labels, before, settings) == UNSEEN
        if is_unseen.all():  # a new class may lie anywhere
            warn_of_range(before, given.features)
        else:
            before.check_range(given.features[~is_unseen] if is_unseen.any() else given.features)
        codebook = add_classes(before, first_appearances(given.labels[is_unseen]))
        names = [str(label) for label in codebook.labels if label is not None]
        if len(set(names)) < len(names):
            raise InputError(
                "A new label reads like an answer that the network gives already, which is one of "
                f"{list_labels(before.labels)}. Give it another name."
            )
        digest = hashlib.sha256(json.dumps(given.labels.tolist()).encode())
        digest.update(np.ascontiguousarray(given.features).view(np.uint8).data)
        return cls(
            levels=codebook.coding.apply(given.features),
            targets=find_outputs(given.labels, codebook, settings),
            is_unseen=is_unseen,
            codebook=codebook,
            source=Path(samples).resolve().name if isinstance(samples, str | Path) else "",
            digest=digest.hexdigest(),
        )

    def classes(self, *, only_unseen: bool = False) -> list[Any]:
        """The labels of the outputs that the samples have."""
        targets = self.targets[self.is_unseen] if only_unseen else self.targets
        return [self.codebook.labels[output] for output in np.unique(targets)]
