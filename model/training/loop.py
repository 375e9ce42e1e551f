"""Training a network through a scenario, and scoring it after each task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.network import RULE, Network, prefix_of
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Phase
from spikewright.model.stages.selections import Selections
from spikewright.model.training.scenario import Scenario

_PIECE = 2000  # samples between the points at which an online network can be saved


@dataclass(frozen=True)
class Outcome:
    """A finished training run.

    Attributes:
        network: The network after the last task.
        outputs: Its output for each test sample.
        accuracy: The share of those that are right.
        accuracy_matrix: [i, j] is the accuracy on task j after learning task i, or NaN.
        activity: The mean events of a sample, in each phase.
        activity_by_task: Those of learning, in each task.
        rule_inputs: What reached the rule: of the stream, in pieces, and then of the test samples.
            After resuming, it is empty.
    """

    network: Network
    outputs: Array
    accuracy: float
    accuracy_matrix: Array
    activity: dict[Phase, Events]
    activity_by_task: list[Events]
    rule_inputs: list[Array] = field(default_factory=list)

    @property
    def forgetting(self) -> float:
        """The mean fall of each earlier task from its best accuracy since it was learned."""
        matrix = self.accuracy_matrix
        falls = [matrix[task:-1, task].max() - matrix[-1, task] for task in range(len(matrix) - 1)]
        falls = [fall for fall in falls if not np.isnan(fall)]
        return float(np.mean(falls)) if falls else 0.0


@dataclass
class Progress:
    """With the network's state, all that a run needs to go on. It holds only plain values."""

    learned: int = 0
    events: list[Events] = field(default_factory=list)  # totals for each task begun
    accuracies: list[list[float]] = field(default_factory=list)


def _add_events(*counted: Events) -> Events:
    names = dict.fromkeys(name for events in counted for name in events)
    return {n: np.sum([each[n] for each in counted if n in each], axis=0).tolist() for n in names}


def mean_events(events: Events, samples: int) -> Events:
    """The events of one sample, from the totals of this many."""
    return {name: np.divide(count, max(samples, 1)).tolist() for name, count in events.items()}


def only_counts(design: Design, events: Events) -> Events:
    """The events, less any with more detail than a count."""
    return {name: count for name, count in events.items() if not isinstance(count, Selections)}


def _pieces(scenario: Scenario, size: int) -> Iterator[tuple[int, slice, int]]:
    """Each piece's task, its rows in that task, and the samples learned by its end."""
    before = 0
    for number, task in enumerate(scenario.tasks):
        for start in range(0, len(task.targets), size):
            stop = min(start + size, len(task.targets))
            yield number, slice(start, stop), before + stop
        before += len(task.targets)


def _score(network: Network, scenario: Scenario, tests: Array) -> tuple[Array, list[float]]:
    """Each test sample's output, and each task's accuracy: NaN for one with no test sample."""
    outputs = network.rule.predict(tests)
    tasks = scenario.test_tasks
    right = np.bincount(tasks, outputs == scenario.test_targets, len(scenario.tasks))
    tested = np.bincount(tasks, minlength=len(scenario.tasks))
    return outputs, (right / np.where(tested, tested, np.nan)).tolist()


def train(
    design: Design,
    scenario: Scenario,
    advance: Callable[[float], None] = ignore_progress,
    *,
    score_each_task: bool = True,
    tally: Callable[[Design, Events], Events] = only_counts,
    after_task: Callable[[Network], None] | None = None,
    resume: tuple[Network, Progress] | None = None,
    can_save: Callable[[Network, Progress], None] | None = None,
) -> Outcome:
    """Train a design's network through a scenario's tasks, and score it.

    Args:
        design: The network to train.
        scenario: Its data.
        advance: Is told each share of the work that is done.
        score_each_task: Without it, the accuracy matrix has only its last row.
        tally: Turns the model's events into the counts to keep. For a run that will be priced,
            give `hw.hardware.tally_events`.
        after_task: Is called with the network after each task.
        resume: A network and its progress, as `can_save` was given them, to go on from.
        can_save: Is called at each point that a later call can resume from.
    """
    network, progress = resume or (scenario.new_network(design), Progress())
    network.codebook = scenario.codebook
    total = sum(len(task.targets) for task in scenario.tasks)
    advance(progress.learned / total)
    # The stages before the rule never change, so the test samples pass them once.
    tests = network.rule_input(scenario.test_samples)
    fixed = tuple(prefix_of(name) for name in network.stages if name != RULE)
    counted = network.take_events("inference") if fixed else {}
    before_rule = {name: count for name, count in counted.items() if name.startswith(fixed)}
    learned = []
    for number, rows, end in _pieces(scenario, _PIECE if can_save and network.is_online else total):
        if end <= progress.learned:
            continue
        task = scenario.tasks[number]
        weight = (rows.stop - rows.start) / total
        learned.append(network.rule_input(task.samples[rows], "train"))
        network.rule.learn(learned[-1], task.targets[rows], lambda s, w=weight: advance(s * w))  # type: ignore[misc]
        progress.events += [{}] * (number + 1 - len(progress.events))
        progress.events[number] = _add_events(
            progress.events[number], tally(design, network.take_events("train"))
        )
        progress.learned = end
        if rows.stop == len(task.targets) and after_task:
            after_task(network)
        if rows.stop == len(task.targets) and score_each_task and end < total:
            progress.accuracies.append(_score(network, scenario, tests)[1])
        if can_save:
            can_save(network, progress)
    network.take_events("inference")
    outputs, accuracies = _score(network, scenario, tests)
    testing = tally(design, network.take_events("inference") | before_rule)
    return Outcome(
        network,
        outputs,
        float(np.mean(outputs == scenario.test_targets)),
        np.array([*progress.accuracies, accuracies]),
        activity={
            "train": mean_events(_add_events(*progress.events), total),
            "inference": mean_events(testing, len(outputs)),
        },
        activity_by_task=[
            mean_events(events, len(task.targets))
            for events, task in zip(progress.events, scenario.tasks, strict=True)
        ],
        rule_inputs=[] if resume else [*learned, tests],
    )
