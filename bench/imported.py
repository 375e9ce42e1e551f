"""An MNIST network that snnTorch trained, beside its import with posit8 weights and its core."""

import tempfile
from pathlib import Path

import numpy as np
from _snntorch import train_and_export

from spikewright import Flow, import_nir, load_design
from spikewright.model.training.scenario import build_scenario

if __name__ == "__main__":
    scenario = build_scenario(load_design("two-layer", {"data.source": "mnist"}))
    for kind in ("lif", "cuba"):
        with tempfile.TemporaryDirectory() as name:
            file = Path(name) / "network.nir"
            theirs = train_and_export(kind, scenario, file, hidden=128, steps=25, batches=600)
            flow = Flow(import_nir(file, {"data.source": "mnist"}), name)
            ours = flow.train()["accuracy"]
            core = flow.sim(["core"], samples=500)
            own = np.mean(theirs == scenario.test_targets)
            verdict = "bit-exact" if core["passed"] else "WRONG"
            print(f"{kind}: snnTorch {own:.2%}, posit8e1 {ours:.2%}")
            print(f"The core is {verdict} on {core['samples']} images")
