"""Running the cocotb bench of a core's ports, on Icarus or on a recent Verilator."""

import cloudpickle
import numpy as np
import safetensors.numpy

from spikewright.hw.export.yosys import workspace
from spikewright.model.design.registry import REGISTERED
from spikewright.sim.core.plan import CorePlan
from spikewright.sim.simulators.cocotb_runner import RUNNERS
from spikewright.sim.simulators.icarus import Verdict, run_bench

_SECONDS = 24 * 3600  # the bench finds a hang by its cycles; this stops only a frozen simulator


def run_cocotb(plan: CorePlan, verilog: str, top: str, simulator: str) -> Verdict:
    """Run `plan` on the module `top` of `verilog`. `simulator` is "icarus" or "verilator"."""
    runner = RUNNERS[simulator](_SECONDS)
    with workspace({"block.v": verilog}) as folder:
        plan.model.save(folder / "model.safetensors")
        # The bench is another process, which knows nothing of a user's stages.
        used = plan.model.design.users_kinds
        kinds = {name: kind for name, kind in REGISTERED.items() if kind in used}
        (folder / "kinds.pickle").write_bytes(cloudpickle.dumps(kinds))
        arrays = {
            name: array for name, array in vars(plan).items() if isinstance(array, np.ndarray)
        }
        safetensors.numpy.save_file(arrays, folder / "plan.safetensors")
        return run_bench(runner, folder, top, "spikewright.sim.core.port_bench")[0]
