"""A layer's neuron states in memory, stepped one after another, and the choice of an output."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Mux, Signal, Value

from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.stage import StageHardware


class Steps:
    """The time steps of a sample, and the frame of a raster that each one sees."""

    def __init__(self, stage: StageHardware, steps: int, frames: int | None = None) -> None:
        self._stage = stage
        self.steps = steps
        self.frames = frames or stage.sample.frames
        register = stage.program.register
        self.is_first = register("first_step")
        self.opens_frame = register("opens_frame")
        self.frame: Value = (
            register("frame_shown", range(self.frames + 1)) if self.frames > 1 else 0
        )

    @contextmanager
    def each(self) -> Iterator[Signal]:
        """A loop over the time steps. It yields the step, and keeps `frame` in pace."""
        p = self._stage.program
        steps = self.steps
        frames = self.frames
        remainder = p.register("frame_remainder", range(steps + 1))  # of step × frames / steps
        p.set(self.is_first.eq(1), self.opens_frame.eq(1))
        if frames > 1:
            p.set(self.frame.eq(0), remainder.eq(0))
        with p.repeat("step", steps) as step:
            yield step
            p.set(self.is_first.eq(0), self.opens_frame.eq(0))
            if frames > 1:
                carries = remainder + frames >= steps
                p.set(remainder.eq(remainder + frames - Mux(carries, steps, 0)))
                p.set(self.frame.eq(self.frame + carries), self.opens_frame.eq(carries))


class Population:
    """A layer's neurons, in a memory of one word each.

    A word holds the state of the neuron's block, its last spike, and the rule's own `fields`.
    """

    def __init__(self, stage: RuleHardware, name: str, size: int, kind: str, **fields: Any) -> None:
        self._unit = stage.parts.unit(kind)
        self._state = {field: member.shape for field, member in self._unit.output.shape()}
        self.ram = stage.parts.scratch(f"{name}.neurons", size, self._state | fields)

    def step(self, item: Item, steps: Steps) -> None:
        """From an item's `neuron` and `drive`, its `spike`. Its earlier fields are `old_<name>`."""
        before = zero_if(steps.is_first, item.fetch(self.ram, item["neuron"]))
        for field, _ in before.shape():
            item[f"old_{field}"] = before[field]
        item.tick()
        given = {name: item[name] for name in ("drive", "threshold") if item.has(name)}
        state = {field: item[f"old_{field}"] for field in self._state if field != "spike"}
        after = item.call(self._unit, **state, **given)
        for field in self._state:
            item[field] = after[field]

    def store(self, item: Item) -> None:
        """Write the fields of `item` back as the word of its `neuron`."""
        item.wait_for(self.ram)
        item.write(self.ram, item["neuron"], {field: item[field] for field, _ in self.ram.shape})


def elect(stage: RuleHardware, item: Item, votes: Value) -> None:
    """Keep the item's `neuron` as the output if it leads. The lower index wins a tie."""
    most = stage.program.register("most_votes", votes.shape())
    item.set_if(
        (item["neuron"] == 0) | (votes > most), most.eq(votes), stage.output.eq(item["neuron"])
    )
