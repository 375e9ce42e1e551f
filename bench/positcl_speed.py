"""PositCL's training speed, beside the same network and rule in snnTorch and in Brian2.

Each has one thread.

The snnTorch version is written for speed: no autograd, all of a sample's input spikes drawn and
multiplied at once, and the gradient summed by one matrix product a sample. It computes in float32
and quantises nothing, so it does less work than the golden model.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from spikewright.model.design.file import load_design
from spikewright.model.network import Network
from spikewright.model.training.scenario import build_scenario

PEER_SAMPLES = 160
ROUNDS = 5


def build_peer(design, shape):
    """PositCL in snnTorch, as a function that learns samples and returns the share it got right."""
    import snntorch
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    rule = design.rule
    steps = design.network.steps

    class SnnTorchLayer:
        def __init__(self, rows, size, neuron, keys, feedback):
            self.neuron = neuron
            self.keys = keys
            self.feedback = feedback * rule.error_gain
            self.lif = snntorch.Synaptic(
                alpha=1 - 1 / neuron.tau_synapse,
                beta=1 - 1 / neuron.tau_membrane,
                threshold=neuron.threshold,
                reset_mechanism="zero",
            )
            # snnTorch adds its input whole, where PositCL's neuron divides by the time constants.
            self.gain = neuron.resistance / neuron.tau_synapse / neuron.tau_membrane
            self.window = rule.current_window * neuron.resistance / neuron.tau_membrane
            self.weights = torch.empty(rows, size).uniform_(rule.initial_low, rule.initial_high)
            self.weights.clamp_(-keys.weight_bound, keys.weight_bound)
            self.references = self.weights.clone()
            self.metas = torch.zeros(rows, size)
            self.counts = torch.zeros(size)

        def restart(self):
            self.current, self.voltage, self.hold, self.error = torch.zeros(4, len(self.counts))
            self.spikes = []
            self.gradients = []

        def fire(self, drive):
            spikes, self.current, voltage = self.lif(drive * self.gain, self.current, self.voltage)
            awake = self.hold <= 0
            spikes = spikes * awake
            self.voltage = voltage.clamp(min=self.neuron.floor) * awake
            self.hold = self.hold - 1 + spikes * (self.neuron.refractory + 1)
            self.hold.clamp_(min=0)
            self.spikes.append(spikes)
            return spikes

        def accumulate(self, errors):
            self.error = torch.lerp(self.error, errors @ self.feedback, 1 / rule.error_tau)
            self.gradients.append(self.error * (self.current.abs() < self.window))

        def finish(self, inputs, traced_inputs, consolidate):
            spikes = torch.stack(self.spikes)
            bound = self.keys.weight_bound
            change = self.keys.learning_rate * (inputs.T @ torch.stack(self.gradients))
            self.counts += spikes.sum(0)
            if consolidate:
                pull = (rule.consolidation_rate * self.counts).clamp(max=1)
                change += pull * (self.weights - self.references)
                self.references.lerp_(self.weights, rule.consolidate_every / rule.reference_tau)
                self.counts.zero_()
            self.weights.sub_(change * torch.exp(-(self.metas * self.weights).abs()))
            self.weights.clamp_(-bound, bound)
            traced = (trace_weights @ spikes > self.keys.trace_threshold).float()
            self.metas.addr_(traced_inputs, traced, alpha=self.keys.meta_step)
            return spikes, traced

    trace_weights = (1 - 1 / design.network.trace_tau) ** torch.arange(steps - 1, -1, -1)
    size = design.network.hidden
    outputs = shape.outputs
    feedback = torch.empty(outputs, size).uniform_(-rule.feedback_bound, rule.feedback_bound)
    hidden = SnnTorchLayer(shape.inputs, size, design.neuron, rule.hidden, feedback)
    output = SnnTorchLayer(size, outputs, rule.output_neuron, rule.output, torch.eye(outputs))
    error_neurons = snntorch.Leaky(beta=1.0, threshold=2.5, reset_delay=False)
    signs = torch.tensor([[2.5], [-2.5]])

    def learn(samples, targets):
        correct = []
        for number, (sample, target) in enumerate(zip(samples, targets, strict=True), 1):
            rates = torch.from_numpy(sample[0] * np.float32(rule.input_rate / 255))
            inputs = (torch.rand(steps, shape.inputs) < rates).float()
            labels = torch.zeros(steps, outputs)
            labels[:, target] = (torch.rand(steps) < rule.label_rate).float()
            hidden.restart()
            output.restart()
            error_voltage = torch.zeros(2, outputs)
            for drive, label in zip(inputs @ hidden.weights, labels, strict=True):
                excess = output.fire(hidden.fire(drive) @ output.weights) - label
                fired, error_voltage = error_neurons(signs * excess, error_voltage)
                error_voltage = error_voltage.clamp(min=-0.25)
                errors = fired[0] - fired[1]
                hidden.accumulate(errors)
                output.accumulate(errors)
            consolidate = number % rule.consolidate_every == 0
            traced = (trace_weights @ inputs > rule.input_trace_threshold).float()
            votes, _ = output.finish(*hidden.finish(inputs, traced, consolidate), consolidate)
            correct.append(int(votes.sum(0).argmax()) == target)
        return np.mean(correct)

    return learn


def seconds_a_sample(learn, samples, targets):
    """Time one call of `learn`. Returns its seconds for each sample, and its result."""
    start = time.perf_counter()
    result = learn(samples, targets)
    return (time.perf_counter() - start) / len(samples), result


def run_brian2(design, task):
    """Learn `task` in Brian2. Returns its seconds a sample, without compiling, and share right."""
    python = Path(sys.prefix, "brian2/bin/python")
    script = Path(__file__).with_name("_brian2.py")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "task.npz"), samples=task.samples[:, 0], targets=task.targets)
        Path(folder, "design.json").write_text(design.model_dump_json())
        return json.loads(subprocess.check_output([python, script], cwd=folder).splitlines()[-1])


def main():
    """Print the speed-up over snnTorch for each task, and over Brian2 for the first."""
    design = load_design("positcl")
    scenario = build_scenario(design)
    learner = Network(design, scenario.shape)
    learner.learn(scenario.tasks[0].samples[:16], scenario.tasks[0].targets[:16])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    peer = build_peer(design, scenario.shape)
    ratios = []
    for task in scenario.tasks[:ROUNDS]:
        ours, _ = seconds_a_sample(learner.learn, task.samples, task.targets)
        theirs, correct = seconds_a_sample(
            peer, task.samples[:PEER_SAMPLES], task.targets[:PEER_SAMPLES]
        )
        ratios.append(theirs / ours)
        print(f"positcl {1e3 * ours:.2f} ms, snnTorch {1e3 * theirs:.1f} ms ({correct:.0%} right)")
    print(f"Speed-up: median {np.median(ratios):.1f}, from {min(ratios):.1f} to {max(ratios):.1f}")
    first = scenario.tasks[0]
    ours, _ = seconds_a_sample(Network(design, scenario.shape).learn, first.samples, first.targets)
    theirs, correct = run_brian2(design, first)
    print(
        f"Brian2 in C++ {1e3 * theirs:.1f} ms ({correct:.0%} right): speed-up {theirs / ours:.1f}"
    )
    print(f"Peak memory before torch was imported: {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
