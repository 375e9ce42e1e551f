"""A sweep in which each of 48 points is another core, on every local core and then on Dask."""

import tempfile
import time

from distributed import LocalCluster

from spikewright import load_design, sweep

VARY = {
    "network.hidden": [50, 100, 200, 400],
    "formats.weight": ["fixed4f2", "fixed5f3", "posit6e0", "posit8e0"],
    "hardware.lanes": [8, 16, 32],
}


def timed(**options):
    """Run the sweep with these `options` in a new folder. Returns its result and its seconds."""
    design = load_design("selective", {"energy.technology": "cacti-65nm"})
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        return sweep(design, VARY, folder, seeds=3, **options), time.perf_counter() - start


if __name__ == "__main__":
    local, seconds = timed()
    print(f"48 points, 3 seeds: {seconds:.0f} s (less if the cache holds their cells)")
    with LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        remote, seconds = timed(scheduler=cluster.scheduler_address)
    print(f"On Dask, with those cells cached: {seconds:.0f} s, identical: {local == remote}")
