"""Wall time and peak memory of each command on each preset, once the caches are warm."""

import os
import subprocess
import sys
import tempfile
import time


def measure(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "spikewright", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"spikewright {' '.join(arguments)} failed")
    return f"{time.perf_counter() - start:6.2f} s {usage.ru_maxrss / 1024:5.0f} MB"


if __name__ == "__main__":
    print(f"{'--help':20}{measure('--help')}")
    for preset in ("selective", "positcl", "sa-snn"):
        with tempfile.TemporaryDirectory() as folder:
            measure("run", preset, "-o", folder)
            for step in ("run", "train", "verilog", "sim"):
                print(f"{step:8}{preset:12}{measure(step, preset, '-o', folder)}")
            for step in ("energy", "report"):
                print(f"{step:8}{preset:12}{measure(step, folder)}")
