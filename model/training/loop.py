"""Training a learner through a scenario, and scoring it after each task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.design.keys import Design
from spikewright.model.design.registry import find_kind
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Phase
from spikewright.model.stages.learner import Learner, Shape
from spikewright.model.training.scenario import Scenario

_PIECE = 2000  # samples between the points at which an online learner can be saved


@dataclass(frozen=True)
class Outcome:
    learner: Learner
    outputs: Array  # of each test sample, after the last task
    accuracy: float
    accuracy_matrix: Array  # [i, j] is the accuracy on task j after learning task i, or NaN
    activity: dict[Phase, Events]  # mean events a sample
    activity_by_task: list[Events]  # of learning

    @property
    def forgetting(self) -> float:
        """The mean fall of each earlier task from its best accuracy since it was learned."""
        matrix = self.accuracy_matrix
        falls = [matrix[task:-1, task].max() - matrix[-1, task] for task in range(len(matrix) - 1)]
        falls = [fall for fall in falls if not np.isnan(fall)]
        return float(np.mean(falls)) if falls else 0.0


@dataclass
class Progress:
    """With the learner's state, all that a run needs to go on. It holds only plain values."""

    learned: int = 0
    events: list[Events] = field(default_factory=list)  # totals for each task begun
    accuracies: list[list[float]] = field(default_factory=list)


def _add_events(*counted: Events) -> Events:
    names = dict.fromkeys(name for events in counted for name in events)
    return {n: np.sum([each[n] for each in counted if n in each], axis=0).tolist() for n in names}


def mean_events(events: Events, samples: int) -> Events:
    return {name: np.divide(count, max(samples, 1)).tolist() for name, count in events.items()}


def create_learner(design: Design, shape: Shape) -> Learner:
    learner: Learner = find_kind("rule", design.rule.kind).model(design, shape)
    return learner


def copy_learner(learner: Learner) -> Learner:
    copy = create_learner(learner.design, learner.shape)
    copy.load_state(learner.state())
    copy.codebook = learner.codebook
    return copy


def _pieces(scenario: Scenario, size: int) -> Iterator[tuple[int, slice, int]]:
    """Each piece's task, its rows in that task, and the samples learned by its end."""
    before = 0
    for number, task in enumerate(scenario.tasks):
        for start in range(0, len(task.targets), size):
            stop = min(start + size, len(task.targets))
            yield number, slice(start, stop), before + stop
        before += len(task.targets)


def _score(learner: Learner, scenario: Scenario) -> tuple[Array, list[float]]:
    """Each test sample's output, and each task's accuracy: NaN for one with no test sample."""
    outputs = learner.predict(scenario.test_samples)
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
    after_task: Callable[[Learner], None] | None = None,
    resume: tuple[Learner, Progress] | None = None,
    can_save: Callable[[Learner, Progress], None] | None = None,
) -> Outcome:
    """Without `score_each_task`, the accuracy matrix has only its last row.

    `can_save` is called at each point that a later call can `resume` from.
    """
    learner, progress = resume or (create_learner(design, scenario.shape), Progress())
    learner.codebook = scenario.codebook
    total = sum(len(task.targets) for task in scenario.tasks)
    advance(progress.learned / total)
    for number, rows, end in _pieces(scenario, _PIECE if can_save and learner.is_online else total):
        if end <= progress.learned:
            continue
        task = scenario.tasks[number]
        weight = (rows.stop - rows.start) / total
        learner.learn(task.samples[rows], task.targets[rows], lambda s, w=weight: advance(s * w))  # type: ignore[misc]
        progress.events += [{}] * (number + 1 - len(progress.events))
        progress.events[number] = _add_events(progress.events[number], learner.take_events("train"))
        progress.learned = end
        if rows.stop == len(task.targets) and after_task:
            after_task(learner)
        if rows.stop == len(task.targets) and score_each_task and end < total:
            progress.accuracies.append(_score(learner, scenario)[1])
        if can_save:
            can_save(learner, progress)
    learner.take_events("inference")
    outputs, accuracies = _score(learner, scenario)
    return Outcome(
        learner,
        outputs,
        float(np.mean(outputs == scenario.test_targets)),
        np.array([*progress.accuracies, accuracies]),
        activity={
            "train": mean_events(_add_events(*progress.events), total),
            "inference": mean_events(learner.take_events("inference"), len(outputs)),
        },
        activity_by_task=[
            mean_events(events, len(task.targets))
            for events, task in zip(progress.events, scenario.tasks, strict=True)
        ],
    )
