"""The classes of a trained network: finding them by label, adding them, and dropping them."""

import re
import unicodedata
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.tables.labels import plain_spelling
from spikewright.model.design.keys import Data
from spikewright.model.numeric.arithmetic import Array

UNSEEN = -1  # the output of a label that the network does not have


def _spellings(label: Any, *, merges: bool) -> list[object]:
    """Ever looser forms of a label. The folder `07` and the number 7 share the second."""
    text = unicodedata.normalize("NFC", str(label)).strip()
    loose = int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text
    return [text, plain_spelling(text) if merges and loose == text else loose]


def find_outputs(labels: Array, codebook: Codebook, settings: Data) -> Array:
    """The output of each label, or `UNSEEN`. A table's labels are merged as in training."""
    merges = settings.label_case == "merge" and bool(codebook.columns)
    tables: list[dict[object, int]] = [{}, {}]
    for output, classes in enumerate(codebook.meanings):
        for label in classes:
            for table, form in zip(tables, _spellings(label, merges=merges), strict=True):
                table[form] = output if table.get(form, output) == output else UNSEEN
    distinct, places = np.unique(labels, return_inverse=True)
    forms = (_spellings(label, merges=merges) for label in distinct.tolist())
    outputs = [tables[0].get(exact, tables[1].get(loose, UNSEEN)) for exact, loose in forms]
    return np.array(outputs, np.int64)[places]


def first_appearances(labels: Array) -> list[Any]:
    """The different labels, in the order in which they first come."""
    return list(dict.fromkeys(labels.tolist()))


def add_classes(codebook: Codebook, new: list[Any]) -> Codebook:
    """The codebook with each of these labels at the lowest output that is free.

    Where all classes are numbers, a new one that reads as a number becomes one too.
    """
    labels = dict(enumerate(codebook.labels))
    meanings = dict(enumerate(codebook.meanings))
    has_names = any(isinstance(label, str) for own in codebook.meanings for label in own)
    free = (output for output in count() if labels.get(output) is None)
    for label in new:
        text, loose = _spellings(label, merges=False)
        output = next(free)
        labels[output] = text if has_names else loose
        meanings[output] = [labels[output]]
    return replace(codebook, labels=list(labels.values()), meanings=list(meanings.values()))


def drop_class(codebook: Codebook, output: int) -> Codebook:
    """The codebook in which this output has no label, and is free for another class."""
    labels = list(codebook.labels)
    meanings = list(codebook.meanings)
    labels[output] = None
    meanings[output] = []
    return replace(codebook, labels=labels, meanings=meanings)
