"""SA-SNN's time for one training batch, beside SpikingJelly and snnTorch, on one thread each.

784 inputs, 10 outputs, batch 256, 16 steps. The peers multiply the constant input once, use their
own IF neuron with a threshold of 1 on current / threshold, and keep the mask out of the graph.
Each contender runs in its own process, and they take turns. Usage: sa_snn_speed.py [HIDDEN ...]
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np
import torch
from torch.nn import functional

from spikewright.model.design.file import load_design
from spikewright.model.network import Network
from spikewright.model.training.scenario import build_scenario

BATCHES = 8
OUR_BATCHES = 64
ROUNDS = 3
CONTENDERS = (
    "spikewright",
    "spikingjelly",
    "spikingjelly compiled",
    "snntorch",
    "snntorch compiled",
)


def spikingjelly_spikes(steps):
    """A function from currents over thresholds to each step's spikes, in SpikingJelly."""
    from spikingjelly.activation_based import neuron, surrogate

    node = neuron.IFNode(v_reset=None, surrogate_function=surrogate.ATan(), step_mode="m")

    def fire(ratios):
        node.reset()
        return node(ratios.expand(steps, *ratios.shape)).unbind()

    return fire


def snntorch_spikes(steps):
    """A function from currents over thresholds to each step's spikes, in snnTorch."""
    import snntorch

    node = snntorch.Leaky(beta=1.0, reset_delay=False)

    def fire(ratios):
        voltage = torch.zeros_like(ratios)
        trains = []
        for _ in range(steps):
            spikes, voltage = node(ratios, voltage)
            trains.append(spikes)
        return trains

    return fire


def build_peer(name, design, network):
    """A function that trains the weights of `network` for `BATCHES` batches in the peer `name`."""
    keys = design.network
    rule = design.rule
    fire = (snntorch_spikes if name.startswith("snntorch") else spikingjelly_spikes)(keys.steps)

    def forward(inputs, thresholds):
        trace = 0
        accepted = 0
        for spikes in fire(inputs @ network.hidden_weight / thresholds):
            trace = trace * (1 - 1 / keys.trace_tau) + spikes.detach()
            winners = trace.topk(keys.top_k, sorted=False).indices
            accepted = accepted + spikes * torch.zeros_like(trace).scatter_(1, winners, 1)
        return accepted / keys.steps @ network.readout_weight, accepted.detach().sum(0)

    forward = torch.compile(forward) if name.endswith("compiled") else forward
    optimiser = torch.optim.SGD(
        [
            {"params": [network.hidden_weight], "lr": rule.hidden_rate},
            {"params": [network.readout_weight], "lr": rule.readout_rate},
        ]
    )

    def learn(samples, targets):
        for rows in np.random.default_rng(0).integers(
            len(samples), size=(BATCHES, rule.batch_size)
        ):
            logits, counts = forward(
                network.prepare(torch.from_numpy(samples[rows])), network.thresholds
            )
            optimiser.zero_grad()
            functional.cross_entropy(logits, torch.from_numpy(targets[rows])).backward()
            optimiser.step()
            network.constrain()
            network.spike_counts += counts.long()

    return learn


class Worker:
    """The state of one contender's process."""

    @classmethod
    def start(cls, name, hidden):
        """Build the contender `name` with `hidden` neurons, and warm it up."""
        torch.set_num_threads(1)
        design = load_design(
            "sa-snn", [f"network.hidden={hidden}", f"rule.batches_per_task={OUR_BATCHES}"]
        )
        scenario = build_scenario(design)
        learner = Network(design, scenario.shape)
        cls.task = scenario.tasks[1]
        learner.learn(scenario.tasks[0].samples, scenario.tasks[0].targets)  # begin to specialise
        ours = name == "spikewright"
        cls.learn = (
            learner.learn if ours else build_peer(name, design, learner.rule.trainer.network)
        )
        cls.batches = OUR_BATCHES if ours else BATCHES
        cls.measure()

    @classmethod
    def measure(cls):
        """Train once. Returns the milliseconds a batch, and the process's peak memory in MB."""
        start = time.perf_counter()
        cls.learn(cls.task.samples, cls.task.targets)
        milliseconds = 1e3 * (time.perf_counter() - start) / cls.batches
        return milliseconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compare(hidden):
    """Print each contender's median time and memory with `hidden` neurons."""
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in CONTENDERS}
        for name, pool in pools.items():
            pool.submit(Worker.start, name, hidden).result()
        rounds = [
            [p.submit(Worker.measure).result() for p in pools.values()] for _ in range(ROUNDS)
        ]
    medians = np.median(rounds, axis=0)
    for name, (milliseconds, megabytes) in zip(CONTENDERS, medians, strict=True):
        ratio = milliseconds / medians[0, 0]
        print(
            f"{hidden:6} neurons  {name:22}{milliseconds:8.1f} ms {ratio:6.1f}x {megabytes:6.0f} MB"
        )


if __name__ == "__main__":
    for size in sys.argv[1:] or (200, 1000, 10_000):
        compare(int(size))
