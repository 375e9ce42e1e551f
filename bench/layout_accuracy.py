"""The estimates before layout beside the routed netlist, on cores that no constant was fitted to.

It needs `openroad` on the PATH, and IHP's design kit in PDK_ROOT. Each core takes about five
minutes as far as global routing. UNTIL=route routes them in detail, which takes hours.
"""

import os
import shutil
import tempfile

from spikewright import Flow, load_design
from spikewright.progress import quietly

FEW = "data.train_per_task=100 data.test_per_task=50"
DESIGNS = [
    ("small", "network.hidden=60"),
    (
        "selective",
        "front_end.kind=none network.hidden=64 hardware.lanes=4 formats.weight=fixed6f4 "
        "rule.confidence=false rule.adapt=false rule.lateral=false",
    ),
    (
        "positcl",
        "network.hidden=20 network.steps=30 hardware.lanes=2 formats.weight=fixed8f5 "
        "rule.consolidate_every=4",
    ),
    (
        "sa-snn",
        "network.hidden=60 network.top_k=4 hardware.lanes=3 formats.weight=fixed8f5 "
        "rule.batches_per_task=10",
    ),
]


def errors_of(result):
    """In percent: Liberty's and the table's for each phase, and ours against OpenROAD's power."""
    pairs = [
        (phase[estimate], phase["logic_pj_post_layout"])
        for estimate in ("logic_pj_estimated", "logic_pj_table")
        for phase in result["phases"].values()
    ]
    pairs.append((result["dynamic_mw"]["ours"], result["dynamic_mw"]["openroad"]))
    return [100 * (ours / theirs - 1) for ours, theirs in pairs]


if __name__ == "__main__":
    print("Errors in %: Liberty in inference and learning, the table likewise, and the power")
    can_lay_out = shutil.which("openroad") and os.environ.get("PDK_ROOT")
    if not can_lay_out:
        print("Skipped: it needs OpenROAD, and IHP's design kit in PDK_ROOT.")
    for preset, keys in DESIGNS if can_lay_out else []:
        with tempfile.TemporaryDirectory() as folder, quietly():
            flow = Flow(load_design(preset, f"{FEW} {keys}".split()), folder)
            result = flow.asic(until=os.environ.get("UNTIL") or "global-route")
        print(*(f"{error:+6.1f}" for error in errors_of(result)), preset, keys, flush=True)
