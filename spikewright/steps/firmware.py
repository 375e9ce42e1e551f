"""Writing a trained network's firmware."""

from pathlib import Path

from spikewright.hw.host.firmware import firmware_files
from spikewright.model.stages.answers import USUAL_THRESHOLD, threshold_code
from spikewright.runs.owned_files import OwnedFolder
from spikewright.runs.results import FIRMWARE, RunFolder
from spikewright.steps.trained import Trained


def write_firmware(
    folder: str | Path,
    output: str | Path | None = None,
    *,
    threshold: float = USUAL_THRESHOLD,
    overwrite: bool = False,
) -> list[Path]:
    """Write a C driver for the core, the trained state with its labels, and an example.

    Args:
        folder: A trained run's folder, or a checkpoint.
        output: By default, the folder `firmware` in the run, or beside the checkpoint.
        threshold: A sample with less confidence than this is unknown.
        overwrite: Replace a file that has been edited. It is kept under another name.
    """
    threshold_code(threshold)  # refuses a wrong one before any long work
    source = Path(folder)
    files = firmware_files(Trained.open(source).network, threshold)
    home = source.parent if source.is_file() else source
    target = Path(output) if output else home / FIRMWARE
    run = RunFolder(home)
    if run.written() and target.resolve() == (home / FIRMWARE).resolve():
        owner: OwnedFolder = run  # so that training again removes them
        files = {f"{FIRMWARE}/{name}": text for name, text in files.items()}
    else:
        owner = OwnedFolder(target)
    owner.check_replaceable(*files, overwrite=overwrite)
    owner.put(files)
    return [owner.path / name for name in files]
