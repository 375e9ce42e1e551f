"""Making a training stream harder than clean tasks. A task is the rows of its samples, in order."""

import numpy as np

from spikewright.model.numeric.arithmetic import Array


def unbalance(
    tasks: list[Array], labels: Array, ratio: float, generator: np.random.Generator
) -> list[Array]:
    """Drop samples at random, so that some classes become rare.

    Args:
        tasks: The rows of each task.
        labels: The label of every row.
        ratio: The classes, in random order, are thinned by factors from 1 to this, evenly spaced on
            a log scale.
        generator: Makes the random choices.
    """
    if ratio == 1:
        return tasks
    classes = np.unique(labels[np.concatenate(tasks)])
    shares = dict(
        zip(classes, generator.permutation(np.geomspace(1, 1 / ratio, len(classes))), strict=True)
    )
    thinned = []
    for rows in tasks:
        kept = np.zeros(len(rows), bool)
        for label in np.unique(labels[rows]):
            members = np.flatnonzero(labels[rows] == label)
            count = int(np.ceil(shares[label] * len(members)))
            kept[generator.choice(members, count, replace=False)] = True
        thinned.append(rows[kept])
    return thinned


def reorder(
    tasks: list[Array], visits: int, blur: float, generator: np.random.Generator
) -> list[Array]:
    """Make classes return, and blur the boundaries between tasks.

    Args:
        tasks: The rows of each task.
        visits: Each task is cut into this many parts, which take turns: with 2, the tasks A and B
            become A₁ B₁ A₂ B₂.
        blur: The share of the samples that then swap places at random, over the whole stream.
        generator: Makes the random choices.

    Returns:
        The new stream, cut into stretches as long as the old tasks.
    """
    parts = [np.array_split(rows, visits) for rows in tasks]
    stream = np.concatenate([task[visit] for visit in range(visits) for task in parts])
    moved = np.flatnonzero(generator.random(len(stream)) < blur)
    stream[moved] = generator.permutation(stream[moved])
    return np.split(stream, np.cumsum([len(rows) for rows in tasks])[:-1])


def mislabel(targets: Array, outputs: int, share: float, generator: np.random.Generator) -> Array:
    """The targets, each changed with probability `share` to another of the `outputs` outputs."""
    wrong = generator.random(len(targets)) < share
    return np.asarray((targets + wrong * generator.integers(1, outputs, len(targets))) % outputs)
