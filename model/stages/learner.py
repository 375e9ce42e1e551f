"""The model of a learning rule: the last stage of a network, which gives the answer."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design import keys as sections
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase
from spikewright.model.stages.answers import CERTAIN, USUAL_THRESHOLD, Answers
from spikewright.model.stages.checkpoint import Checkpoint, read_checkpoint
from spikewright.model.stages.shapes import SampleShape, Shape
from spikewright.model.stages.stage import Stage

# Groups of keys, for a learner to name in `ignores`.
RISING_THRESHOLD_KEYS = ("network.threshold_max", "network.threshold_spikes")
SPIKING_KEYS = (
    *RISING_THRESHOLD_KEYS,
    *("network.steps", "network.trace_tau", "neuron", "formats", "hardware", "energy"),
)


class Learner(Stage):
    """Anything that learns and answers: a rule, a whole network, or a core behind its driver.

    Samples are `uint8` arrays of samples × frames × inputs, and targets are output indices.

    Args:
        design: The whole design. A rule's own keys are `design.rule`.
        shape: The sizes of the samples that reach it, and the number of outputs.

    Attributes:
        Rule: The class of the rule's own keys.
        preset: The preset whose network is tuned for this rule, if any is.
        ignores: Keys and whole sections of a design that have no effect on this rule.
        compares_directions: It sees no sample's size, unless a front end codes that.
        adds_classes: It can learn a class after training, at a spare output, and forget one.
        has_confidence: `answer` tells known samples from unknown ones.
        is_online: Cutting a task into several calls of `learn` changes nothing.
        needs_task_boundaries: Each call of `learn` must be one whole task.
        period: Any run of this many samples does every kind of work, in its usual share.
        blocks: For a rule with no RTL, the copies of each block that its `schedule` operates.
        codebook: From the user's units and labels, where those are known.
    """

    Rule: ClassVar[type[sections.Rule]] = sections.Rule
    preset: ClassVar[str | None] = None
    ignores: ClassVar[tuple[str, ...]] = ()
    compares_directions: ClassVar[bool] = False
    adds_classes: ClassVar[bool] = False
    has_confidence: bool = False
    is_online: bool = False
    needs_task_boundaries: bool = False
    period: int = 1
    blocks: Mapping[str, int] = {}
    codebook: Codebook | None = None

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape.sample)
        self.shape = shape
        self.output = SampleShape(channels=shape.outputs)

    @abstractmethod
    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Learn from a task's samples in order, and tell `advance` each share that is done."""

    @abstractmethod
    def predict(self, samples: Array) -> Array:
        """The output of each sample. Nothing that is learned or random changes."""

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """A copy of everything that is kept between samples."""

    @abstractmethod
    def load_state(self, state: dict[str, Array]) -> None:
        """Continue from what `state` returned."""

    @abstractmethod
    def memories(self) -> list[Memory]:
        """The memories that hold its state. Its hardware adds what it needs within a sample."""

    def assess(self, samples: Array) -> tuple[Array, Array]:
        """Each sample's output, and its confidence in 256ths. A rule that has one defines this."""
        return self.predict(samples), np.full(len(samples), CERTAIN)

    def answer(self, samples: Array, threshold: float = USUAL_THRESHOLD) -> Answers:
        """Each sample's output and confidence. Below `threshold`, the sample is unknown."""
        return Answers.of(*self.assess(samples), threshold)

    def forget(self, output: int) -> None:
        """Erase all that was learned of one output, which can then learn another class."""
        raise InputError(
            f"rule.kind = '{self.design.rule.kind}' cannot forget one class. Train again without "
            "it, or use 'selective'."
        )

    def forward(self, samples: Array) -> Array:
        """Each answer as a stage gives it: 1 at that output, and 0 at the others."""
        answers = self.predict(samples)[:, None, None]
        return np.asarray(answers == np.arange(self.shape.outputs), np.uint8)

    def close(self) -> None:
        """Free a board or a simulator."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def checkpoint(self, **notes: str) -> Checkpoint:
        """All that is needed to go on from here, with any `notes`."""
        return Checkpoint(self.design, self.shape, self.state(), self.codebook, notes)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        write_atomically(Path(path), self.checkpoint().as_bytes())

    def load(self, path: str | Path) -> None:
        """Go on from a checkpoint of the same network."""
        saved = read_checkpoint(path)
        if section := saved.differing_section(self.design, self.shape):
            raise InputError(
                f"{path} is of a design with another {section}. Open it with load_checkpoint, or "
                "use the design that it was trained with."
            )
        own = self.state()
        try:
            self.load_state(saved.state)
        except (LookupError, ValueError) as error:
            self.load_state(own)
            raise InputError(f"{path} cannot be loaded: {error}") from None
        self.codebook = saved.codebook or self.codebook

    @property
    def state_bytes(self) -> int:
        """The size of all that is kept between samples."""
        return sum(memory.size_bytes for memory in self.memories() if memory.retained)

    def passes(self, task_samples: float) -> float:
        """How often each sample is shown, in a task of this many."""
        return 1

    def take_events(self, phase: Phase) -> Events:
        """The events counted in a phase since the last call."""
        return {}

    def schedule(self, phase: Phase, events: Events) -> Any:
        """For a rule with no RTL: a `Workload` of one sample's events, or None if not known."""
        return None

    @property
    def samples_to_record(self) -> int:
        """Enough training samples for every block to see real work."""
        return 100

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        """Work through the samples, and return rows of the inputs that each block saw."""
        return {}


class ArrayLearner(Learner):
    """A learner whose whole state is the arrays in `arrays`."""

    arrays: dict[str, Array]
    state = Stage.state
    load_state = Stage.load_state
