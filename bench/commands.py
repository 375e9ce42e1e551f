"""Wall time and peak memory of each command and Python call, at the usual size and ten times it.

Each is run twice, and the second run is shown, so caches are warm. `fpga`, `mutate`, `technology`
and `reproduce` take minutes, and run only with ALL=1.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nir
import numpy as np

LIBRARY = Path(__file__).parents[1] / "tests" / "energy" / "toy.lib"
SIZES = {"usual": (200, "mnist-5k", 1000), "ten times": (2000, "mnist", 10_000)}
# A command, and the call that does the same. Both work on design.toml and its run in run/.
STEPS = [
    ("--help", None),
    ("doctor", None),
    ("init design.toml -o copy.toml --overwrite", "s.save_design(d, 'copy.toml', overwrite=True)"),
    ("train design.toml -o run", "flow.train()"),
    ("verilog design.toml -o run", "flow.verilog()"),
    ("sim design.toml -o run --block core", "flow.sim(['core'])"),
    ("formal design.toml -o run", "flow.formal()"),
    ("energy run", "s.estimate_energy('run')"),
    ("report run", "s.write_report('run')"),
    ("report run run", "s.compare_runs(['run', 'run'])"),
    ("predict run new.npy -o labels.npy", "s.predict('run', 'new.npy')"),
    (
        "sweep design.toml --vary energy.clock_mhz=10,50 -o sweep",
        "s.sweep(d, {'energy.clock_mhz': [10, 50]}, 'sweep')",
    ),
    ("import net.nir -o net.toml --overwrite", "s.import_nir('net.nir')"),
    ("train net.toml -o net", "s.Flow(s.load_design('net.toml'), 'net').train()"),
    ("export net", "s.export_nir('net', 'out.nir')"),
    ("run design.toml -o run", "flow.run()"),
]
SLOW = [
    "fpga -o fpga",
    "mutate",
    f"technology {LIBRARY} -o toy.toml",
    "reproduce selective --quick",
]
CALL = """
import time, spikewright as s
d = s.load_design('design.toml')
flow = s.Flow(d, 'run')
{0}
start = time.perf_counter()
{0}
print(time.perf_counter() - start)
"""


def measure(folder, *arguments):
    """Run Python with `arguments` in `folder`. Returns its seconds, its peak MB and its output."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def prepare(folder, hidden, source, samples):
    """Write the files that `STEPS` read: a design, `samples` random images, and a NIR network."""
    generator = np.random.default_rng(0)
    ones = np.ones(hidden)
    (folder / "design.toml").write_text(f'data.source = "{source}"\nnetwork.hidden = {hidden}')
    np.save(folder / "new.npy", generator.integers(256, size=(samples, 784), dtype=np.uint8))
    first = nir.Linear(generator.normal(0, 0.05, (hidden, 784)))
    second = nir.Linear(generator.normal(0, 0.05, (10, hidden)))
    nir.write(folder / "net.nir", nir.NIRGraph.from_list(first, nir.IF(1e4 * ones, ones), second))


if __name__ == "__main__":
    for title, size in SIZES.items():
        with tempfile.TemporaryDirectory() as name:
            prepare(Path(name), *size)
            print(f"{title}: seconds and MB of the command; seconds of the call")
            for command, call in STEPS:
                called = float(measure(name, "-c", CALL.format(call))[2].split()[-1]) if call else 0
                seconds, megabytes, _ = measure(name, "-m", "spikewright", *command.split())
                print(f"{seconds:7.2f} {megabytes:5.0f} {called:7.2f}  {command}", flush=True)
    for command in SLOW if os.environ.get("ALL") else []:
        with tempfile.TemporaryDirectory() as name:
            seconds, megabytes, _ = measure(name, "-m", "spikewright", *command.split())
            print(f"{seconds:7.2f} {megabytes:5.0f}          {command}", flush=True)
