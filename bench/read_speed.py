"""Reading 200 MB tables, against `numpy.loadtxt` in the same run. Each read has its own process."""

import io
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from spikewright.model.data.sources import load_dataset
from spikewright.model.design.keys import Data

FILE_BYTES = 200_000_000
REPEATS = 3


def write_table(path, features, number_format):
    """Repeat the rows, with a label last, until the file has about `FILE_BYTES`."""
    columns = features.shape[1]
    labels = np.random.default_rng(1).integers(10, size=len(features))
    rows = io.BytesIO()
    np.savetxt(rows, np.c_[features, labels], [number_format] * columns + ["%d"], delimiter=",")
    with path.open("wb") as file:
        file.write("".join(f"f{n}," for n in range(columns)).encode() + b"label\n")
        for _ in range(round(FILE_BYTES / rows.tell())):
            file.write(rows.getvalue())


def measure(reader, path):
    """Seconds, including the import of the parser, and the process's peak memory in MB."""
    start = time.perf_counter()
    if reader == "numpy":
        np.loadtxt(path, delimiter=",", skiprows=1)
    else:
        load_dataset(Data(source=str(path)))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main():
    """Print the median time and memory of both readers, for a narrow table and a wide one."""
    generator = np.random.default_rng(0)
    pixels = generator.integers(256, size=(1000, 784)) * (generator.random((1000, 784)) < 0.2)
    tables = {
        "8 columns of decimals": (generator.normal(size=(20_000, 8)), "%.4f"),
        "784 columns of integers": (pixels, "%d"),
    }
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with processes, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (features, number_format) in tables.items():
            write_table(path, features, number_format)
            runs = [
                [processes.apply(measure, (reader, path)) for reader in ("spikewright", "numpy")]
                for _ in range(REPEATS)
            ]
            ours, numpy = np.median(runs, axis=0)
            print(
                f"{name}: {ours[0]:.1f} s, {ours[0] / numpy[0]:.2f} times loadtxt's time; "
                f"{ours[1]:.0f} MB at most, and loadtxt {numpy[1]:.0f} MB"
            )


if __name__ == "__main__":
    main()
