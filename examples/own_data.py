"""From your own arrays to a verified Verilog core and its energy."""

import numpy as np

import spikewright

# Stand-in data: the spectra of a machine in four states. Put your own arrays here.
generator = np.random.default_rng(0)
states = generator.choice(["idle", "running", "worn", "failing"], 1200)
peaks = {"idle": 6, "running": 18, "worn": 24, "failing": 38}
bins = np.arange(48)
spectra = np.array([np.exp(-(((bins - peaks[state]) / 4) ** 2)) for state in states])
spectra += generator.exponential(0.15, spectra.shape)

design = spikewright.load_design(
    "selective",
    {"name": "monitor", "network.hidden": 32, "energy.technology": "cacti-65nm"},
)
flow = spikewright.Flow(design, "runs/monitor", data={"x_train": spectra, "y_train": states})
results = flow.run()

print(f"accuracy: {results['train']['accuracy']:.3f}")
print(f"bit-exact: {results['sim']['passed']}")
print(f"nJ to classify: {results['energy']['inference_pj_per_sample'] / 1000:.1f}")
print("on the simulated core:", *flow.predict(spectra[:4], on="simulator"))
print("Verilog: runs/monitor/monitor_core.v")
