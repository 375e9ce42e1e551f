"""Life after shipping, on the default design: new words, a new speaker, unknowns and change.

It needs the data sets of SPIKEWRIGHT_DATA. The seed changes the order of classes and of samples,
and which samples are the shots. With `--validation`, it scores on part of the training data.
"""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spikewright import Learner, Network, load_design
from spikewright.model.data.dataset import Dataset, Split
from spikewright.model.data.sounds import sound_files
from spikewright.model.data.sources import load_dataset
from spikewright.model.data.streams import mislabel
from spikewright.model.training.scenario import build_scenario
from spikewright.report.tables import Spread, Table
from spikewright.steps.scores import area_under_roc

SEEDS = 5
CLASSES = 10
SHOTS = (1, 5)
DRAWS = 5  # of the shots, for each speaker and seed
SWAPPED_SAMPLES = 1000
DRIFTING_SAMPLES = 2000
DRIFT_PIXELS = 4
WRONG_SHARE = 0.05

type Figures = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Part:
    """Samples as they reach the rule, with the class and the speaker of each."""

    levels: np.ndarray
    classes: np.ndarray
    speakers: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Part:
        return Part(self.levels[rows], self.classes[rows], self.speakers[rows])

    def of(self, classes: object) -> Part:
        """The samples of these classes."""
        return self[np.isin(self.classes, classes)]

    def shots(self, count: int, generator: np.random.Generator) -> Part:
        """So many samples of each class, in random order."""
        rows = [
            generator.choice(np.flatnonzero(self.classes == each), count, replace=False)
            for each in np.unique(self.classes)
        ]
        return self[generator.permutation(np.concatenate(rows))]


class Data:
    """A data set of ten classes behind the default front end, which learns nothing."""

    def __init__(self, source: Path, keys: list[str], *, validation: bool) -> None:
        design = load_design(None, [f"data.source={source}", *keys])
        dataset = load_dataset(design.data)
        assert dataset.test
        splits = [dataset.train, dataset.test]
        files = sound_files(source)
        speakers = [np.zeros(len(split)) for split in splits]
        if files["train"]:
            speakers = [np.array([p.stem.split("_")[0] for p in each]) for each in files.values()]
        if validation:
            is_held = np.arange(len(dataset.train)) % 6 == 0
            splits = [dataset.train.take(~is_held), dataset.train.take(is_held)]
            speakers = [speakers[0][~is_held], speakers[0][is_held]]
        self.dataset: Dataset = replace(dataset, train=splits[0], test=splits[1])
        self.scenario = build_scenario(design, self.dataset)
        self.front_end = self.scenario.new_network()
        self.train, self.test = map(self._part, splits, speakers, strict=True)

    def _part(self, split: Split, speakers: np.ndarray) -> Part:
        return Part(self.levels(split.features), split.labels, speakers)

    def levels(self, features: np.ndarray) -> np.ndarray:
        """What reaches the rule, for samples in the data's units."""
        return self.front_end.rule_input(self.scenario.codebook.coding.apply(features))

    def trained(self, part: Part, seed: int, *, wrong: float = 0) -> Learner:
        """The rule after one pass over `part`, two classes at a time. An output is its class."""
        generator = np.random.default_rng(seed)
        order = generator.permutation(np.unique(part.classes))
        design = self.scenario.design.model_copy(update={"seed": seed})
        shape = replace(self.scenario.shape, outputs=len(order) + design.network.spare_outputs)
        rule = Network(design, shape).rule
        for pair in order.reshape(-1, 2):
            task = part[generator.permutation(np.flatnonzero(np.isin(part.classes, pair)))]
            targets = mislabel(task.classes, CLASSES, wrong, np.random.default_rng([seed, *pair]))
            rule.learn(task.levels, targets)
        return rule


def taught(rule: Learner, part: Part) -> Learner:
    """A copy that has also learned these samples."""
    copy = type(rule)(rule.design, rule.shape)
    copy.load_state(rule.state())
    copy.learn(part.levels, part.classes)
    return copy


def accuracy(rule: Learner, test: Part) -> float:
    """In percent."""
    return float(100 * np.mean(rule.predict(test.levels) == test.classes))


def nearest_neighbour(stored: list[Part], test: Part) -> float:
    """The accuracy of 1-NN among all stored samples, in percent."""
    levels = np.concatenate([part.levels[:, 0] for part in stored]).astype(np.float32)
    classes = np.concatenate([part.classes for part in stored])
    distances = (levels**2).sum(axis=1) / 2 - test.levels[:, 0].astype(np.float32) @ levels.T
    return float(100 * np.mean(classes[distances.argmin(axis=1)] == test.classes))


def new_words(data: Data, seed: int) -> Figures:
    """All speakers teach eight words, and then one speaker two more. Each word is new once."""
    generator = np.random.default_rng(seed)
    new = np.random.default_rng(0).permutation(CLASSES).reshape(-1, 2)[seed]
    old = np.setdiff1d(range(CLASSES), new)
    rule = data.trained(data.train.of(old), seed)
    before = accuracy(rule, data.test.of(old))
    for speaker in np.unique(data.train.speakers).repeat(DRAWS):
        own = data.train[data.train.speakers == speaker].of(new)
        test = data.test[data.test.speakers == speaker].of(new)
        for count in SHOTS:
            later = taught(rule, own.shots(count, generator))
            yield f"Two new words, {count}-shot", accuracy(later, test)
            yield f"Old words' loss, {count}-shot", before - accuracy(later, data.test.of(old))


def new_speaker(data: Data, seed: int) -> Figures:
    """Five speakers teach all words, and then the sixth gives a few of each."""
    generator = np.random.default_rng(seed)
    for speaker in np.unique(data.train.speakers):
        others = data.train[data.train.speakers != speaker]
        test = data.test[data.test.speakers == speaker]
        rule = data.trained(others, seed)
        yield "Sixth speaker, 0-shot", accuracy(rule, test)
        yield "Its 1-NN, 0-shot", nearest_neighbour([others], test)
        for count in np.repeat(SHOTS, DRAWS):
            shots = data.train[data.train.speakers == speaker].shots(count, generator)
            yield f"Sixth speaker, {count}-shot", accuracy(taught(rule, shots), test)
            yield f"Its 1-NN, {count}-shot", nearest_neighbour([others, shots], test)


def flagged(rule: Learner, levels: np.ndarray) -> float:
    """The share that is unknown, in percent."""
    return float(100 * rule.answer(levels).unknown.mean())


def silence_and_noise(data: Data, seed: int) -> Figures:
    """Noise of three colours, each at volumes from a few bits to that of loud speech."""
    generator = np.random.default_rng(seed)
    rule = data.trained(data.train, seed)
    window = data.dataset.train.features.shape[1]
    yield "Words flagged", flagged(rule, data.test.levels)
    yield "Silence flagged", flagged(rule, data.levels(np.zeros((1, window))))
    volumes = np.geomspace(1e-4, 0.2, 100)[:, None]
    for colour, slope in {"White": 0, "Pink": 0.5, "Brown": 1}.items():
        spectra = np.fft.rfft(generator.normal(size=(len(volumes), window)))
        waves = np.fft.irfft(spectra / np.arange(1, spectra.shape[1] + 1) ** slope, window)
        waves -= waves.mean(axis=1, keepdims=True)
        waves *= volumes / waves.std(axis=1, keepdims=True)
        yield f"{colour} noise flagged", flagged(rule, data.levels(waves))


def unseen_digits(data: Data, seed: int) -> Figures:
    """Digits 0 to 5 are learned, and 6 to 9 are not."""
    rule = data.trained(data.train.of(range(6)), seed)
    known = rule.answer(data.test.of(range(6)).levels)
    unseen = rule.answer(data.test.of(range(6, CLASSES)).levels)
    yield "Digits 6 to 9, area under the ROC", 100 * area_under_roc(known[1], unseen[1])
    yield "Digits 0 to 5 flagged", 100 * known.unknown.mean()
    yield "Digits 6 to 9 flagged", 100 * unseen.unknown.mean()
    shape = (500, *data.dataset.train.features.shape[1:])
    noise = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    yield "Images of noise flagged", flagged(rule, data.levels(noise))


def drift(data: Data, seed: int) -> Figures:
    """After a whole pass, the camera slides sideways while labelled samples keep coming."""
    rule = data.trained(data.train, seed)
    rows = np.random.default_rng(seed).permutation(len(data.train.classes))[:DRIFTING_SAMPLES]
    images = data.dataset.train.features[rows]
    for pixels, part in enumerate(np.array_split(images, DRIFT_PIXELS), 1):
        part[:] = np.roll(part, pixels, axis=2)
    assert data.dataset.test
    moved = np.roll(data.dataset.test.features, DRIFT_PIXELS, axis=2)
    test = replace(data.test, levels=data.levels(moved))
    stream = replace(data.train[rows], levels=data.levels(images))
    yield "Before the drift", accuracy(rule, data.test)
    yield "Drifted, without learning", accuracy(rule, test)
    yield "Drifted, with learning", accuracy(taught(rule, stream), test)


def change(data: Data, seed: int) -> Figures:
    """After a whole pass, two labels swap: 0 and 1, and then a pair that the seed chooses."""
    generator = np.random.default_rng(seed)
    rule = data.trained(data.train, seed)
    yield "All ten digits flagged", flagged(rule, data.test.levels)
    pairs = {"0 and 1": [0, 1], "Any two": generator.choice(CLASSES, 2, replace=False)}
    for title, pair in pairs.items():
        stream = data.train.of(pair)
        stream = stream[generator.permutation(len(stream.classes))[:SWAPPED_SAMPLES]]
        test = data.test.of(pair)
        rest = data.test.of(np.setdiff1d(range(CLASSES), pair))
        later = taught(rule, replace(stream, classes=sum(pair) - stream.classes))
        yield f"{title} swapped", accuracy(later, replace(test, classes=sum(pair) - test.classes))
        yield f"{title}: the others' loss", accuracy(rule, rest) - accuracy(later, rest)
    misled = data.trained(data.train, seed, wrong=WRONG_SHARE)
    yield "Cost of 5% wrong labels", accuracy(rule, data.test) - accuracy(misled, data.test)


TRIALS: dict[str, list[Callable[[Data, int], Figures]]] = {
    "spoken-digits": [new_words, new_speaker, silence_and_noise],
    "mnist": [unseen_digits, drift, change],
}


def measure(trial: Callable[[Data, int], Figures], data: Data) -> list[list]:
    """Each figure's mean and deviation over the seeds, and its lowest and highest seed."""
    found = defaultdict(lambda: defaultdict(list))
    for seed in range(SEEDS):
        for title, figure in trial(data, seed):
            found[title][seed].append(figure)
    means = {title: [float(np.mean(each)) for each in own.values()] for title, own in found.items()}
    return [[title, Spread.of(own), min(own), max(own)] for title, own in means.items()]


def main() -> None:
    """Print a table for each data set."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=TRIALS, nargs="+", default=TRIALS)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    for name in options.data:
        source = Path(os.environ.get("SPIKEWRIGHT_DATA", ".")) / name
        if not source.exists():
            print(f"Skipped {name}: SPIKEWRIGHT_DATA has no such folder.", file=sys.stderr)
            continue
        data = Data(source, options.set, validation=options.validation)
        rows = [row for trial in TRIALS[name] for row in measure(trial, data)]
        print(Table("", name, ["Percent, or points", "Mean", "Lowest", "Highest"], rows).as_text())


if __name__ == "__main__":
    main()
