"""What a learning rule adds to a core: its blocks, and its program for one sample."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from amaranth import Module, Signal

from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.program import Program
from spikewright.hw.stages.sample_buffer import Receiver


@dataclass(frozen=True)
class Shell:
    """The parts of a core that do not depend on the rule."""

    m: Module
    program: Program
    parts: Parts
    receiver: Receiver
    seed: Signal
    samples_learned: Signal
    output: Signal  # the program leaves its prediction here


class Engine(ABC):
    family: ClassVar[str] = "inference"  # cores of one family switch alike
    learns: ClassVar[bool] = False
    takes_rasters: ClassVar[bool] = False  # otherwise the host sums a raster over time

    @staticmethod
    @abstractmethod
    def builders(learner: Any) -> Builders:
        """The rule's own blocks, by name."""

    @abstractmethod
    def __init__(self, learner: Any, shell: Shell) -> None:
        """Add the steps that learn from or classify the received sample."""
