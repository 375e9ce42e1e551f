"""Formal proofs of a design's hardware."""

from spikewright.hw.hardware import Hardware
from spikewright.progress import for_each
from spikewright.results import Result, RunFolder
from spikewright.sim import formal


def prove(hardware: Hardware, folder: RunFolder) -> Result:
    design = hardware.learner.design
    if not folder.read("formal", design, any_hardware=True):
        folder.check_free_for(design, "formal.json")
    claims = formal.claims_of(hardware)
    failures = for_each("Proving", list(claims), lambda name, _: formal.prove(claims[name]))
    proofs = {name: {"proved": not why, "failure": why} for name, why in failures.items()}
    return folder.write("formal", design, {"passed": not any(failures.values()), "proofs": proofs})
