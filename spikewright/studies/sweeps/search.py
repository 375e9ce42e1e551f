"""Choosing which points to score, and finding the Pareto front among them."""

import importlib.util
import math
from collections.abc import Callable

import numpy as np

from spikewright.model.errors import InputError
from spikewright.studies.sweeps.points import Point
from spikewright.studies.sweeps.space import Changes, Choices

_BATCH = 8  # not the number of workers, so that every machine tries the same points
_WORST = 1e30


def costs(point: Point) -> list[float]:
    """Lower is better in each. Without areas, cells stand for the logic's size."""
    figures = (point.energy_pj, point.area_um2 or point.cells, point.memory_bytes)
    return [-point.accuracy, *(_WORST if each is None else each for each in figures)]


def mark_front(points: list[Point]) -> None:
    """Among the points that meet the constraints, those that no other beats or equals in all."""
    eligible = [point for point in points if not (point.failure or point.unmet)]
    table = np.array([costs(point) for point in eligible])
    for point, own in zip(eligible, table, strict=True):
        point.on_front = not ((table <= own).all(axis=1) & (table < own).any(axis=1)).any()


def search(
    choices: Choices, trials: int, seed: int, score: Callable[[list[Changes]], list[Point]]
) -> list[Point]:
    """Optuna's multi-objective TPE, until `trials` different points are scored."""
    if importlib.util.find_spec("optuna") is None:
        raise InputError(
            "--trials needs Optuna. Run `pip install '.[sweep]'` in Spikewright's folder."
        )
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_BATCH)
    study = optuna.create_study(directions=["minimize"] * 4, sampler=sampler)
    generator = np.random.default_rng(seed)
    scored = dict[tuple[int, ...], Point]()
    trials = min(trials, math.prod(map(len, choices.values())))

    def suggest(trial: optuna.Trial, key: str) -> int:
        """A place in the key's values, which are ordered if they are numbers."""
        if all(isinstance(value, int | float) for value in choices[key]):
            return int(trial.suggest_int(key, 0, len(choices[key]) - 1))
        return int(trial.suggest_categorical(key, list(range(len(choices[key])))))

    while len(scored) < trials:
        batch: dict[tuple[int, ...], optuna.Trial] = {}
        while len(batch) < min(_BATCH, trials - len(scored)):
            trial = study.ask()
            places = tuple(suggest(trial, key) for key in choices)
            if places not in scored and places not in batch:
                batch[places] = trial
                continue
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            while places in scored or places in batch:  # a repeat, so step to a neighbour
                axis = int(generator.integers(len(places)))
                size = len(list(choices.values())[axis])
                places = (
                    *places[:axis],
                    (places[axis] + int(generator.choice((-1, 1)))) % size,
                    *places[axis + 1 :],
                )
            study.enqueue_trial(dict(zip(choices, places, strict=True)))
        changes = [
            {k: choices[k][n] for k, n in zip(choices, places, strict=True)} for places in batch
        ]
        for (places, trial), point in zip(batch.items(), score(changes), strict=True):
            scored[places] = point
            if point.failure:
                study.tell(trial, [_WORST] * 4)
            else:  # a point that misses a constraint counts only by its accuracy
                accuracy, *rest = costs(point)
                missed = point.unmet not in ([], ["accuracy"])
                study.tell(
                    trial, [0 if missed else accuracy, *([_WORST] * 3 if point.unmet else rest)]
                )
    return list(scored.values())
