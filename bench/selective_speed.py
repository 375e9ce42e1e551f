"""The selective rule's training speed, beside a nearest-prototype learner in torch, on one thread.

The peer takes a sample at a time, and neither quantises nor recycles. In its usual form it matches
every prototype. It is also timed with our shortcut of matching only those of the sample's class.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from spikewright.model.design.file import load_design
from spikewright.model.network import Network
from spikewright.model.training.scenario import build_scenario

ROUNDS = 3
CLASSES = 10
PIXELS = "front_end.kind=none"  # which is what the peer gets


def load_stream(samples):
    """The shape of mnist-5k, and its tasks, each repeated so that they total about `samples`."""
    scenario = build_scenario(load_design("selective", [PIXELS]))
    repeats = samples // sum(len(task.targets) for task in scenario.tasks)
    return scenario.shape, [task for task in scenario.tasks for _ in range(repeats)]


def time_ours(hidden, samples, *keys):
    """The seconds and peak MB that the selective rule takes to learn, once it is compiled."""
    shape, stream = load_stream(samples)
    design = load_design("selective", [PIXELS, f"network.hidden={hidden}", *keys])
    Network(design, shape).learn(stream[0].samples[:2], stream[0].targets[:2])
    learner = Network(design, shape)
    start = time.perf_counter()
    for task in stream:
        learner.learn(task.samples, task.targets)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_torch(hidden, samples, class_only):
    """The peer's seconds, and 0 for memory. With `class_only` it matches just one class."""
    import torch

    torch.set_num_threads(1)
    shape, stream = load_stream(samples)
    share = hidden // CLASSES
    start = time.perf_counter()
    with torch.inference_mode():
        matrix = torch.zeros(hidden, shape.inputs)
        prototypes = matrix.split(share)
        wins = [[] for _ in prototypes]
        for task in stream:
            inputs = torch.nn.functional.normalize(torch.from_numpy(task.samples[:, 0]).float())
            for sample, label in zip(inputs, task.targets.tolist(), strict=True):
                own = prototypes[label]
                counts = wins[label]
                if len(counts) < share:
                    own[len(counts)] = sample
                    counts.append(1)
                    continue
                first = label * share
                matches = own.mv(sample) if class_only else matrix.mv(sample)[first : first + share]
                winner = int(matches.argmax())
                counts[winner] += 1
                moved = own[winner].lerp_(sample, 1 / min(counts[winner], 64))
                moved /= moved.norm()
    return time.perf_counter() - start, 0


def alone(function, *arguments):
    """Call `function` in a fresh process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    """Print the speed against the peer, and then our time and memory at larger sizes."""
    contenders = {"selective": [time_ours], "torch": [time_torch, False]}
    contenders["torch, own class only"] = [time_torch, True]
    contenders["selective, plain"] = [time_ours, "rule.lateral=false", "rule.adapt=false"]
    rounds = [
        [alone(function, 1000, 60_000, *more)[0] for function, *more in contenders.values()]
        for _ in range(ROUNDS)
    ]
    medians = np.median(rounds, axis=0)
    for name, seconds in zip(contenders, medians, strict=True):
        print(f"{name:22}{60_000 / seconds:8,.0f} samples a second {seconds / medians[0]:5.1f}x")
    for hidden, samples in (
        (200, 60_000),
        (1000, 60_000),
        (10_000, 60_000),
        (1000, 600_000),
        (10_000, 600_000),
    ):
        seconds, megabytes = alone(time_ours, hidden, samples)
        print(f"{hidden:6} neurons {samples:7} samples {seconds:6.2f} s {megabytes:5.0f} MB")


if __name__ == "__main__":
    main()
