"""A network that snnTorch trains and exports as NIR, for the tests and the benchmark."""

import nir
import snntorch
import torch
from snntorch.export_nir import export_to_nir


def build(kind, inputs, hidden, outputs):
    """An untrained network of two layers, whose neurons are of the `kind` `lif` or `cuba`."""

    def neurons(size):
        keys = {"threshold": torch.ones(size), "init_hidden": True}
        if kind == "cuba":
            return snntorch.Synaptic(
                alpha=torch.full([size], 0.6), beta=torch.full([size], 0.8), **keys
            )
        return snntorch.Leaky(beta=torch.full([size], 0.9), **keys)

    torch.manual_seed(0)
    first = torch.nn.Linear(inputs, hidden)
    second = torch.nn.Linear(hidden, outputs)
    return torch.nn.Sequential(first, neurons(hidden), second, neurons(outputs))


def count_spikes(network, samples, steps):
    """Each output's spikes, when 8-bit `samples` are a constant current for `steps` steps."""
    for neurons in network[1::2]:
        neurons.reset_mem()
    currents = network[0](torch.from_numpy(samples.reshape(len(samples), -1)) / 255)
    return sum(network[1:](currents) for _ in range(steps))


def train_and_export(kind, scenario, path, hidden, steps, batches):
    """Train a network on a scenario of one task, and write it to `path` as NIR.

    Returns snnTorch's own predictions for the test samples.
    """
    (task,) = scenario.tasks
    shape = scenario.shape
    network = build(kind, shape.inputs, hidden, shape.outputs)
    optimiser = torch.optim.Adam(network.parameters(), lr=2e-3)
    for rows in torch.randint(len(task.targets), (batches, 128)).numpy():
        counts = count_spikes(network, task.samples[rows], steps)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(counts, torch.from_numpy(task.targets[rows])).backward()
        optimiser.step()
    with torch.no_grad():
        predictions = count_spikes(network, scenario.test_samples, steps).argmax(dim=1).numpy()
        for neurons in network[1::2]:
            neurons.reset_mem()
        nir.write(path, export_to_nir(network, torch.zeros(1, shape.inputs), ignore_dims=[0]))
    return predictions
