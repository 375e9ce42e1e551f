"""The figures of docs/life.md hold, by the trials of bench/life.py."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def bench():
    return runpy.run_path(str(Path(__file__).parents[2] / "bench/life.py"))


def test_new_words_are_learned_and_noise_is_unknown(bench, shared_data):
    data = bench["Data"](shared_data / "spoken-digits", [], validation=False)
    rows = bench["measure"](bench["new_words"], data)
    found = {title: spread.mean for title, spread, *_ in rows}
    assert found["Two new words, 1-shot"] >= 70 and found["Two new words, 5-shot"] >= 95
    assert found["Old words' loss, 1-shot"] <= 1 and found["Old words' loss, 5-shot"] <= 1
    found = dict(bench["silence_and_noise"](data, 0))
    assert found["Words flagged"] <= 5
    assert found["Silence flagged"] == found["White noise flagged"] == 100


def test_unseen_digits_are_told_apart_and_swapped_labels_followed(bench, shared_data):
    data = bench["Data"](shared_data / "mnist", [], validation=False)
    found = dict([*bench["unseen_digits"](data, 0), *bench["change"](data, 0)])
    assert found["Digits 6 to 9, area under the ROC"] >= 96
    assert found["Digits 0 to 5 flagged"] <= 5 and found["All ten digits flagged"] <= 5
    assert found["0 and 1 swapped"] >= 95 and found["0 and 1: the others' loss"] < 0.5
    assert found["Cost of 5% wrong labels"] < 1
