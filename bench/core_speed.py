"""The compiled simulation of a core, beside cocotb on Icarus, on the same core and samples."""

import tempfile
import time

import numpy as np

from spikewright import Flow, load_design
from spikewright.hw.hardware import CORE
from spikewright.model.data.sources import load_dataset
from spikewright.sim.core.check import check_core
from spikewright.sim.core.plan import CorePlan

SAMPLES = 40

if __name__ == "__main__":
    design = load_design("selective", {"network.hidden": 32})
    digits = load_dataset(design.data).train
    # Small, since cocotb takes a quarter of an hour to load the usual core's weights.
    pooled = digits.features.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).astype(np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        flow = Flow(design, folder, {"x": pooled, "y": digits.labels})
        seconds = {}
        hardware = flow.hardware
        scenario = flow.scenario
        for simulator in ("compiled", "compiled", "icarus"):  # the first builds the program
            model = hardware.network.copy()
            start = time.perf_counter()
            plan = CorePlan(model, *scenario.train_excerpt(SAMPLES), scenario.test_excerpt(SAMPLES))
            assert check_core(plan, hardware.verilog(CORE), hardware.module(CORE), simulator).passed
            seconds[simulator] = time.perf_counter() - start
    compiled, icarus = seconds.values()
    print(
        f"compiled {compiled:.2f} s, cocotb on Icarus {icarus:.1f} s: {icarus / compiled:.0f} times"
    )
