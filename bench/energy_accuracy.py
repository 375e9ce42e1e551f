"""The fast estimate beside gate-level simulation, Yosys and OpenSTA, on six designs.

LIBERTY='one.lib two.lib' names the libraries. IHP's is also compared with the shipped table of it.
"""

import os
import shlex
import tempfile

from spikewright import Flow, load_design
from spikewright.model.stages.activity import PHASES
from spikewright.progress import quietly

SHORT = "network.steps=50 rule.consolidate_every=4 data.train_per_task=200"
DESIGNS = [
    ("selective", "network.hidden=200 hardware.lanes=16 formats.weight=posit8e0"),
    (
        "selective",
        "network.hidden=64 hardware.lanes=4 formats.weight=fixed5f3 hardware.top_k=search",
    ),
    ("selective", "network.hidden=100 hardware.lanes=25 formats.weight=posit6e1"),
    ("positcl", f"network.hidden=48 hardware.lanes=16 formats.weight=posit8e1 {SHORT}"),
    ("positcl", f"network.hidden=30 hardware.lanes=4 formats.weight=fixed8f5 {SHORT}"),
    ("positcl", f"network.hidden=20 hardware.lanes=7 formats.weight=fixed16f12 {SHORT}"),
]


def errors_of(result):
    """The errors of a checked energy `result`, in percent.

    They are of logic without and with the clock in each phase, and of area. If OpenSTA ran, those
    of leakage and the critical path follow.
    """
    check = result["check"]
    pairs = []
    for phase in PHASES:
        found = check["phases"][phase]
        for kinds in (["logic"], ["logic", "clock"]):
            pairs.append(
                [sum(found[f"{k}_pj_{how}"] for k in kinds) for how in ("estimated", "gate_level")]
            )
    pairs.append([result["area_um2"]["logic"], check["yosys_area_um2"]])
    if second := check["opensta"]:
        pairs.append([result["leakage_nw"]["logic"], second["leakage_nw"]])
        pairs.append([result["netlist"]["critical_path_ns"], second["critical_path_ns"]])
    return [100 * (ours / theirs - 1) for ours, theirs in pairs]


def logic_and_clock_pj(result, phase):
    """One sample's energy in `phase`, without memory and leakage."""
    items = (i for i in result["items"] if i["phase"] == phase and i["kind"] in ("logic", "clock"))
    return sum(item["count"] * item["pj_each"] for item in items)


def table_errors(table, result):
    """For each phase, the percent by which the result under a `table` is above the library's."""
    ratios = (logic_and_clock_pj(table, p) / logic_and_clock_pj(result, p) for p in PHASES)
    return [100 * (ratio - 1) for ratio in ratios]


if __name__ == "__main__":
    print("Errors in %: learning, +clock, inference, +clock, area, leakage, path, the table")
    if not (libraries := shlex.split(os.environ.get("LIBERTY", ""))):
        print("Skipped: it needs Liberty files. Set LIBERTY.")
    for library in libraries:
        for preset, keys in DESIGNS:
            with tempfile.TemporaryDirectory() as folder, quietly():
                flow = Flow(load_design(preset, keys.split()), folder)
                errors = errors_of(result := flow.energy(library, check=True))
                if result["technology"].startswith("sg13g2"):
                    errors += table_errors(flow.energy("ihp-130nm"), result)
            print(
                *(f"{error:+6.2f}" for error in errors),
                result["technology"],
                preset,
                *keys.split()[:3],
                flush=True,
            )
