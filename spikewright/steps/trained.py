"""Opening a trained network: from a run's folder or a checkpoint, on the model or on a core."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.host.bus_link import BusLink
from spikewright.hw.host.driver import Chip
from spikewright.hw.host.links import Link, open_serial
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.stages.checkpoint import digest_state
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.runs.results import CHECKPOINT, RunFolder
from spikewright.runs.schema import ChangeRecord, TrainResult
from spikewright.sim.simulators.verilator import Simulator, compile_core


def place(model: Network, on: str, *, keep_running: bool = False, by_bus: bool = False) -> Learner:
    """The network on the "model", the "simulator", or the board at a serial port."""
    if on == "model":
        return model
    hardware = Hardware(model)
    hardware.choose_blocks()  # refuses a design that has no core
    if by_bus and not model.design.hardware.host_ports:
        raise InputError("This core takes no samples by AXI-Lite. Set hardware.host_ports = true.")
    link: Link = (
        Simulator(compile_core(hardware.verilog(CORE), hardware.module(CORE)))
        if on == "simulator"
        else open_serial(on)
    )
    return Chip(model, BusLink(link) if by_bus else link, keep_running=keep_running)


def _with_hardware_of(design: Design, saved: Network) -> Network:
    """A run's `[hardware]` may be edited after training."""
    if design.hardware == saved.design.hardware:
        return saved
    network = Network(saved.design.model_copy(update={"hardware": design.hardware}), saved.shape)
    network.load_state(saved.state())
    network.codebook = saved.codebook
    return network


@dataclass(frozen=True)
class Trained:
    """A trained network, and what is known of its past.

    Attributes:
        network: The golden model, with its state.
        codebook: From the user's units and labels.
        design: As the run's folder has it, with whole paths; or else as the checkpoint has it.
        training: The run's `train.json`, if there is a run.
        history: What it has learned and forgotten since.
    """

    network: Network
    codebook: Codebook
    design: Design
    training: TrainResult | None
    history: list[ChangeRecord]

    @classmethod
    def open(cls, source: str | Path) -> Self:
        """From a run's folder or a checkpoint.

        A checkpoint without a codebook borrows that of the run in whose folder it is.
        """
        path = Path(source)
        training = None
        history = []
        if path.is_file():
            network = load_checkpoint(path)
            design = network.design
        else:
            folder = RunFolder(path)
            design, training = folder.read_origin()
            network = _with_hardware_of(design, load_checkpoint(path / CHECKPOINT))
            if not network.codebook and training and network.shape == Shape(**training["shape"]):
                network.codebook = Codebook.from_keys(dict(training))
            history = life["history"] if (life := folder.read_any("life")) else []
        if not network.codebook:
            raise InputError(
                f"The checkpoint of {source} does not know your labels and units. Give the folder "
                "of the run that it was trained in."
            )
        return cls(network, network.codebook, design, training, history)

    @property
    def digest(self) -> str:
        """The SHA-256 of the network's state."""
        return digest_state(self.network.state())
