"""The NIR paper's CNN on N-MNIST: Sinabs beside its import with 8-bit weights, and its core.

It needs `nir-paper/cnn_sinabs.nir` and `n-mnist` in SPIKEWRIGHT_DATA. Both sides get one thread.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import nir
import numpy as np
import torch
from sinabs.nir import from_nir

from spikewright import Flow, import_nir

FRAMES = 300
BATCH = 20


def run_sinabs(file, samples):
    """Its answers for samples × frames × event counts."""
    network = from_nir(nir.read(file, type_check=False), num_timesteps=FRAMES)
    answers = []
    for start in range(0, len(samples), BATCH):
        for layer in network.modules():
            if hasattr(layer, "reset_states"):
                layer.reset_states()
        frames = torch.from_numpy(samples[start : start + BATCH]).float().reshape(-1, 2, 34, 34)
        with torch.no_grad():
            spikes, _ = network(frames)
        answers += spikes.reshape(-1, FRAMES, 10).sum(1).argmax(1).tolist()
    return np.array(answers)


def timed(function, *arguments):
    """The result of a call, and its CPU seconds."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


if __name__ == "__main__":
    file = Path(os.environ.get("SPIKEWRIGHT_DATA", ".")) / "nir-paper/cnn_sinabs.nir"
    if not file.exists():
        print(f"Skipped the NIR paper's CNN: there is no {file}.", file=sys.stderr)
        sys.exit()
    keys = ["data.source=n-mnist", f"data.frames={FRAMES}", "formats.weight=fixed8f7"]
    with tempfile.TemporaryDirectory() as folder:
        flow = Flow(import_nir(file, keys + sys.argv[1:], "sinabs"), folder)
        splits = (flow.scenario.dataset.train, flow.scenario.dataset.test)
        counts = np.concatenate([split.features for split in splits])
        labels = np.concatenate([split.labels for split in splits])
        network = flow.scenario.new_network()
        ours, our_seconds = timed(network.predict, flow.scenario.codebook.encode(counts))
        theirs, their_seconds = timed(run_sinabs, file, counts)
        print(f"On {len(labels):,} recordings: Sinabs {np.mean(theirs == labels):.2%}")
        print(f"Imported {np.mean(ours == labels):.2%}, agreeing on {np.mean(ours == theirs):.2%}")
        print(
            f"{our_seconds:.1f} s against {their_seconds:.1f} s: {their_seconds / our_seconds:.1f}×"
        )
        flow.train()
        core = flow.sim(["core"], samples=20)
        print(f"The core is {'bit-exact' if core['passed'] else 'WRONG'} on {core['samples']}")
        print(f"It takes {core['cycles_per_sample']['inference']:,.0f} cycles a recording")
