"""Time and peak memory of each command and Python call, at the usual size and ten times it.

Each is run twice, and the second run is shown, so caches are warm. Name commands as arguments to
time only those. `fpga`, `mutate`, `technology` and `reproduce` take minutes, and have no size:
they run once, and only if they are named or with ALL=1.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nir
import numpy as np

from spikewright import load_design
from spikewright.model.data.sources import load_dataset

LIBRARY = Path(__file__).parents[1] / "tests" / "energy" / "toy.lib"
SIZES = {"usual": (200, "mnist-5k", 1000), "ten times": (2000, "mnist", 10_000)}
# A command, and the call that does the same. Both work on design.toml and its run in run/.
# {new} is another number each time.
STEPS = [
    ("--help", None),
    ("doctor", None),
    ("init design.toml -o copy.toml --overwrite", "s.save_design(d, 'copy.toml', overwrite=True)"),
    ("train design.toml -o run", "flow.train()"),
    ("verilog design.toml -o run", "flow.verilog()"),
    ("sim design.toml -o run --block core", "flow.sim(['core'])"),
    ("sim design.toml -o run", None),
    ("formal design.toml -o run", "flow.formal()"),
    ("energy run", "s.estimate_energy('run')"),
    ("report run", "s.write_report('run')"),
    ("report run run", "s.compare_runs(['run', 'run'])"),
    ("predict run new.npy -o labels.npy", "s.predict('run', 'new.npy')"),
    ("evaluate run new.npz", "s.evaluate('run', 'new.npz')"),
    ("learn run new.npz -o more --overwrite", "s.learn('run', 'new.npz', 'more', overwrite=True)"),
    ("forget run 3 -o fewer --overwrite", "s.forget('run', 3, 'fewer', overwrite=True)"),
    ("firmware run", "s.write_firmware('run')"),
    (
        "sweep design.toml --vary energy.clock_mhz=10,50 -o sweep",
        "s.sweep(d, {'energy.clock_mhz': [10, 50]}, 'sweep')",
    ),
    (
        "import net.nir --from snntorch -o net.toml --overwrite",
        "s.import_nir('net.nir', framework='snntorch')",
    ),
    ("train net.toml -o net", "s.Flow(s.load_design('net.toml'), 'net').train()"),
    ("export net", "s.export_nir('net', 'out.nir')"),
    ("pretrain design.toml --epochs 0.25 -o backbone.nir", None),
    ("embed images.bin -o features{new}.npz", None),
    ("asic design.toml -o run --until package", None),
    ("run design.toml -o run", "flow.run()"),
    ("run design.toml -o seed{new} --set seed={new}", None),
]
SLOW = [
    "fpga -o fpga",
    "mutate",
    f"technology {LIBRARY} -o toy.toml",
    "reproduce selective --quick",
]
NEEDS_RUN = {"energy", "report", "predict", "evaluate", "learn", "forget", "firmware", "export"}
CALL = """
import sys, time, spikewright as s
d = s.load_design('design.toml')
flow = s.Flow(d, 'run')
{0}
if html := sys.modules.get('spikewright.report.html'):
    html._draw.cache_clear()
start = time.perf_counter()
{0}
print(time.perf_counter() - start)
"""


def measure(folder, *arguments):
    """Run Python with `arguments` in `folder`. Returns its figures as text, and its output."""
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{errors.read()}")
    seconds = time.perf_counter() - start
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return f"{seconds:7.2f} {cpu_seconds:7.2f} {usage.ru_maxrss / 1024:5.0f}", output


def run_command(folder, command):
    """The figures of one command line."""
    words = command.format(new=secrets.randbits(31)).split()
    return measure(folder, "-m", "spikewright", *words)[0]


def prepare(folder, hidden, source, samples):
    """Write the files that `STEPS` read: a design, `samples` shifted digits, and a NIR network."""
    (folder / "design.toml").write_text(f'data.source = "{source}"\nnetwork.hidden = {hidden}')
    generator = np.random.default_rng(0)
    digits = load_dataset(load_design(folder / "design.toml").data).train
    rows = generator.integers(len(digits), size=samples)
    images = np.roll(digits.features[rows].reshape(samples, 784), 1, axis=1)
    np.save(folder / "new.npy", images)
    np.savez(folder / "new.npz", x=images, y=digits.labels[rows])
    cifar = generator.integers(256, size=(samples // 10, 1 + 3 * 32 * 32), dtype=np.uint8)
    cifar.tofile(folder / "images.bin")
    ones = np.ones(hidden)
    first = nir.Linear(generator.normal(0, 0.05, (hidden, 784)))
    second = nir.Linear(generator.normal(0, 0.05, (10, hidden)))
    nir.write(folder / "net.nir", nir.NIRGraph.from_list(first, nir.IF(1e4 * ones, ones), second))


def time_steps(folder, steps):
    """Print a row for each step. Its call, or else a first try, warms the caches."""
    for command, call in steps:
        if call:
            called = f"{float(measure(folder, '-c', CALL.format(call))[1].split()[-1]):.2f}"
        else:
            called = ""
            run_command(folder, command)
        print(f"{run_command(folder, command)} {called:>7}  {command}", flush=True)


if __name__ == "__main__":
    wanted = set(sys.argv[1:])
    if wanted & {"train", *NEEDS_RUN}:
        wanted |= {"import", "train"}
    steps = [step for step in STEPS if not wanted or step[0].split()[0] in wanted]
    for title, size in SIZES.items() if steps else ():
        with tempfile.TemporaryDirectory() as name:
            prepare(Path(name), *size)
            print(f"{title}: seconds, CPU seconds and MB of the command; seconds of the call")
            time_steps(name, steps)
    for command in SLOW:
        if os.environ.get("ALL") or command.split()[0] in wanted:
            with tempfile.TemporaryDirectory() as name:
                print(f"{run_command(name, command)} {'':7}  {command}", flush=True)
