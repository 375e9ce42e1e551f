# amaranth: UnusedElaboratable=no
"""The hardware of a rule: the last stage, which answers and may learn."""

from typing import Any, ClassVar

from amaranth import Mux, Signal
from amaranth.lib.wiring import In, Out

from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import NEVER, SAMPLES, Count
from spikewright.hw.stages.rule_blocks import shared_blocks
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.answers import CONFIDENCE_BITS


class RuleHardware(StageHardware):
    """A stage whose program leaves an answer in `output`, which then leaves as one item's index.

    Members:
        seed: Seeds the random bits.
        samples_learned: Numbers the next sample to learn.
        learned: High for a cycle when a sample has been learned.

    Attributes:
        family: The cores of one family switch alike, so a technology prices them alike.
        learns: The program learns a sample whose tag has `learning` set.
        output: The program leaves its prediction here. It starts at 0.
        confidence: If the model has one, the program leaves it here. It leaves as the item's value.
        forgets: `write_forgetting` is defined.
    """

    family: ClassVar[str] = "inference"
    learns: ClassVar[bool] = False
    forgets: ClassVar[bool] = False
    takes_rasters = False

    @classmethod
    def blocks(cls, model: Any) -> Builders:
        """The blocks that suit any rule's design. A subclass adds its own to these."""
        return shared_blocks(model)

    def write_forgetting(self) -> None:
        """Add to `program` the steps that erase the class of the tag's label."""
        raise NotImplementedError

    def _members(self) -> dict[str, Any]:
        return super()._members() | {"seed": In(32), "samples_learned": In(32), "learned": Out(1)}

    def _serve_samples(self) -> Count:
        program = self.program
        tag = self.sample.tag
        bits = bits_for(self.model.shape.outputs - 1)
        self.output = Signal(bits, name="prediction", reset_less=True)
        self.confidence = Signal(CONFIDENCE_BITS, name="confidence", reset_less=True)
        self._begin()
        program.set(self.output.eq(0))
        self._work()
        if self.forgets and self.model.design.hardware.host_ports:
            with program.when(tag.forgetting, NEVER):
                self.write_forgetting()
        is_learned = tag.learning & ~(tag.bad_length | tag.bad_label)
        self.m.d.comb += self.learned.eq(program.pulse & is_learned if self.learns else 0)
        blocked = program.wait("answering", self.o.ready)
        program.raise_wire(self.sample.release)
        answer = self.o.payload["items"][0]
        self.m.d.comb += [
            self.working.eq(self.sample.holding & ~blocked),
            self.o.valid.eq(blocked | program.pulse),
            self.o.payload.last.eq(1),
            self.o.payload.tag.eq(tag),
            answer.keep.eq(1),
            answer["index"].eq(Mux(tag.learning, 0, self.output)),
            answer.value.eq(self.confidence if self.model.has_confidence else 1),
        ]
        return SAMPLES
