"""Formal proofs of a design's hardware."""

from spikewright.hw.hardware import Hardware
from spikewright.model.training.scenario import Scenario
from spikewright.progress import for_each
from spikewright.runs.provenance import check_step_free, digest_data
from spikewright.runs.results import RunFolder, stamp
from spikewright.runs.schema import FormalResult
from spikewright.sim.formal import proofs as formal


def prove(hardware: Hardware, scenario: Scenario, folder: RunFolder) -> FormalResult:
    """Prove each claim about the generated hardware, and write `formal.json`."""
    check_step_free(folder, scenario, "formal")
    claims = formal.claims_of(hardware)
    failures = for_each("Proving", list(claims), lambda name, _: formal.prove(claims[name]))
    result: FormalResult = {
        **stamp("formal", scenario.design, data=digest_data(scenario)),
        "passed": not any(failures.values()),
        "proofs": {name: {"proved": not why, "failure": why} for name, why in failures.items()},
    }
    return folder.write("formal", result)
