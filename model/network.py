"""A network: the chain of stages that a design describes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from spikewright.model.chunks import ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase
from spikewright.model.stages.checkpoint import read_checkpoint
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.model.stages.stage import Stage

RULE = "rule"
SYNAPSES_LIMIT = 100_000_000


def prefix_of(stage: str) -> str:
    """What the names of a stage's memories and events start with. The rule's have no prefix."""
    return "" if stage == RULE else f"{stage}."


def _check_size(design: Design, inputs: int, outputs: int) -> None:
    synapses = design.network.hidden * (inputs + outputs)
    if synapses > SYNAPSES_LIMIT:
        raise InputError(
            f"{inputs} inputs and network.hidden = {design.network.hidden} make {synapses:,} "
            f"synapses, and the limit is {SYNAPSES_LIMIT:,}. Use at most "
            f"{SYNAPSES_LIMIT // (inputs + outputs)} neurons, or fewer inputs."
        )


class Network(Learner):
    """The golden model of a whole design: any fixed stages, and then the rule, which learns.

    It is a `Learner` itself. Its state, memories and events are those of all its stages, with names
    such as `front_end.gains` for a fixed stage's, and `weights` for the rule's.

    Args:
        design: Names each stage's kind, and holds its keys.
        shape: The sizes of the data.

    Attributes:
        stages: Each stage by the section of the design that describes it, in order.
        rule: The last of them.
    """

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        self.stages: dict[str, Stage] = {}
        *fixed, (_, rule) = design.stage_kinds.items()
        sample = shape.sample
        for name, kind in fixed:
            self.stages[name] = kind.model(design, sample)
            sample = self.stages[name].output
        if "network.hidden" not in rule.model.ignores:  # frozen layers have their own limits
            _check_size(design, sample.inputs, shape.outputs)
        self.rule: Learner = rule.model(design, Shape.of(sample, shape.outputs))
        self.stages[RULE] = self.rule
        self.is_online = self.rule.is_online
        self.has_confidence = self.rule.has_confidence
        self.period = self.rule.period
        self.needs_task_boundaries = self.rule.needs_task_boundaries

    def copy(self) -> Self:
        """Another network with the same state, and no events counted."""
        copy = type(self)(self.design, self.shape)
        copy.load_state(self.state())
        copy.codebook = self.codebook
        return copy

    def calibrate(self, samples: Array) -> None:
        """Let each stage set its ranges from what these training samples are when they reach it."""
        stages = list(self.stages.values())
        while any(type(stage).calibrate is not Stage.calibrate for stage in stages):
            stage = stages.pop(0)
            stage.calibrate(samples)
            if any(type(later).calibrate is not Stage.calibrate for later in stages):
                samples = stage.run_in_chunks(samples, "train")
                stage.take_events("train")

    def boundaries(self, samples: Array, phase: Phase = "inference") -> dict[str, Array]:
        """What leaves each fixed stage for these samples. Its events count under `phase`."""
        self.shape.check(samples)
        outputs = {}
        for name, stage in list(self.stages.items())[:-1]:
            samples = stage.run_in_chunks(samples, phase)
            outputs[name] = samples
        return outputs

    def rule_input(self, samples: Array, phase: Phase = "inference") -> Array:
        """What reaches the rule for these samples. Events count under `phase`."""
        return [samples, *self.boundaries(samples, phase).values()][-1]

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Learn from samples in order, and tell `advance` each share that is done."""
        self.shape.check(samples, targets)
        self.rule.learn(self.rule_input(samples, "train"), targets, advance)

    def predict(self, samples: Array) -> Array:
        """The output of each sample. Nothing that is learned or random changes."""
        return self.rule.predict(self.rule_input(samples, "inference"))

    def assess(self, samples: Array) -> tuple[Array, Array]:
        """Each sample's output, and its confidence in 256ths."""
        return self.rule.assess(self.rule_input(samples, "inference"))

    def forget(self, output: int) -> None:
        """Erase all that the rule has learned of one output."""
        self.rule.forget(output)

    @property
    def samples_to_record(self) -> int:
        """Enough training samples for each of the rule's blocks to see real work."""
        return self.rule.samples_to_record

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        """Work through the samples, and return rows of the inputs that the rule's blocks saw."""
        return self.rule.record(self.rule_input(samples, "train"), targets)

    def _gather(self, of_stage: Callable[[Stage], dict[str, Any]]) -> dict[str, Any]:
        return {
            prefix_of(name) + key: value
            for name, stage in self.stages.items()
            for key, value in of_stage(stage).items()
        }

    def take_events(self, phase: Phase) -> Events:
        """Every stage's events in a phase since the last call."""
        return self._gather(lambda stage: stage.take_events(phase))

    def state(self) -> dict[str, Array]:
        """A copy of everything that any stage keeps between samples."""
        return self._gather(lambda stage: stage.state())

    def load_state(self, state: dict[str, Array]) -> None:
        """Continue from what `state` returned."""
        rest = dict(state)
        for name, stage in self.stages.items():
            own = [key for key in rest if key.startswith(prefix_of(name))]
            stage.load_state({key.removeprefix(prefix_of(name)): rest.pop(key) for key in own})

    def memories(self) -> list[Memory]:
        """Every stage's memories, in the order of the chain."""
        return [
            memory.under(prefix_of(name))
            for name, stage in self.stages.items()
            for memory in stage.memories()
        ]

    @property
    def state_bytes(self) -> int:
        """The size of all that is kept between samples."""
        fixed = [memory for stage in list(self.stages.values())[:-1] for memory in stage.memories()]
        return self.rule.state_bytes + sum(memory.size_bytes for memory in fixed)


def load_checkpoint(path: str | Path) -> Network:
    """The network as it was saved, ready to predict or to go on learning."""
    saved = read_checkpoint(path)
    try:
        network = Network(saved.design, saved.shape)
        network.load_state(saved.state)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None
    network.codebook = saved.codebook
    return network
