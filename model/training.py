"""Training a learner through a scenario, and scoring it after each task."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikewright.model.activity import Events, Phase
from spikewright.model.arithmetic import Array
from spikewright.model.design import Design
from spikewright.model.learner import Learner, Shape, ignore_progress
from spikewright.model.learners import find_learner
from spikewright.model.scenario import Scenario


@dataclass(frozen=True)
class Outcome:
    learner: Learner
    outputs: Array  # of each test sample, after the last task
    accuracy: float
    accuracy_matrix: Array  # [i, j] is the accuracy on task j after learning task i
    activity: dict[Phase, Events]  # mean events a sample

    @property
    def forgetting(self) -> float:
        """The mean fall of each earlier task from its best accuracy since it was learned."""
        matrix = self.accuracy_matrix
        falls = [matrix[task:-1, task].max() - matrix[-1, task] for task in range(len(matrix) - 1)]
        return float(np.mean(falls)) if falls else 0.0


def create_learner(design: Design, shape: Shape) -> Learner:
    return find_learner(design.rule.kind)(design, shape)


def train(
    design: Design,
    scenario: Scenario,
    advance: Callable[[float], None] = ignore_progress,
    *,
    score_each_task: bool = True,
    after_task: Callable[[Learner], None] | None = None,
) -> Outcome:
    """Without `score_each_task`, the accuracy matrix has only its last row."""
    learner = create_learner(design, scenario.shape)
    learned = sum(len(task.targets) for task in scenario.tasks)
    train_events: Counter[str] = Counter()
    rows = []
    for task in scenario.tasks:
        weight = len(task.targets) / learned
        learner.learn(task.samples, task.targets, lambda share, w=weight: advance(share * w))  # type: ignore[misc]
        train_events.update(learner.take_events("train"))
        if after_task:
            after_task(learner)
        if score_each_task or task is scenario.tasks[-1]:
            outputs = learner.predict(scenario.test_samples)
            inference_events = learner.take_events("inference")
            correct = outputs == scenario.test_targets
            rows.append(
                np.bincount(scenario.test_tasks, correct) / np.bincount(scenario.test_tasks)
            )
    activity: dict[Phase, Events] = {
        "train": {name: count / learned for name, count in train_events.items()},
        "inference": {name: count / len(outputs) for name, count in inference_events.items()},
    }
    return Outcome(learner, outputs, float(correct.mean()), np.array(rows), activity)
