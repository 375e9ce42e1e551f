"""The core's registers and packets. The hardware, driver, C header and docs all come from here."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from spikewright.model.stages.learner import Learner

ADDRESS_BITS = 10
HEADER_BYTES = 2  # a packet starts with its label, low byte first
PREDICT = 0xFFFF  # the label of a sample to classify


@dataclass(frozen=True)
class Field:
    """Some bits of a word: `bits` of them, from bit `low` up."""

    low: int
    bits: int
    description: str

    def of(self, word: int) -> int:
        """The field's value in a word."""
        return (word >> self.low) & ((1 << self.bits) - 1)

    @property
    def span(self) -> slice:
        """The field's bits, to slice a signal with."""
        return slice(self.low, self.low + self.bits)


@dataclass(frozen=True)
class Register:
    """A word on the AXI-Lite bus, at a byte `offset`."""

    name: str
    offset: int
    access: Literal["read", "read, write", "write"]
    description: str
    fields: dict[str, Field] = field(default_factory=dict)
    waits: bool = False  # an access is held off while the core works on a sample


RESULT = {
    "output": Field(0, 16, "The predicted output; 0 after learning or an error."),
    "bad_length": Field(16, 1, "The packet was too short or too long, and was dropped."),
    "bad_label": Field(17, 1, "The label is no output, or this core cannot learn. It was dropped."),
}
IDENTITY = Register("identity", 0x00, "read", "A hash of the network, formats, rule and sizes.")
LANES = Register("lanes", 0x04, "read", "The most values in a word of memory.")
CONTROL = Register(
    "control",
    0x08,
    "read, write",
    "0 after reset, since the memories hold no state yet.",
    {"run": Field(0, 1, "Accept samples.")},
)
STATUS = Register(
    "status",
    0x0C,
    "read, write",
    "Writing 1 to an error flag clears it. A new error in the same cycle wins.",
    {
        "busy": Field(0, 1, "A whole sample is in the core."),
        "bad_length": Field(1, 1, "Some result had `bad_length`."),
        "bad_label": Field(2, 1, "Some result had `bad_label`."),
    },
)
SEED = Register("seed", 0x10, "read, write", "Seeds the random bits.", waits=True)
SAMPLES_LEARNED = Register(
    "samples_learned", 0x14, "read, write", "Numbers the next sample to learn.", waits=True
)
WINDOW = Register(
    "window",
    0x18,
    "write",
    "Points `data` at the first value of a word.",
    {"memory": Field(0, 8, "The memory's number."), "word": Field(8, 24, "The word in it.")},
)
DATA = Register(
    "data",
    0x1C,
    "read, write",
    "One value of state, in the low bits. Each access moves on by a value.",
    waits=True,
)
REGISTERS = (IDENTITY, LANES, CONTROL, STATUS, SEED, SAMPLES_LEARNED, WINDOW, DATA)
FIRST_COUNTER = 0x40


def counter_registers(names: list[str]) -> list[Register]:
    """The registers of these counters, in order."""
    return [
        Register(name, FIRST_COUNTER + 4 * number, "read", "") for number, name in enumerate(names)
    ]


def identity_of(learner: Learner) -> int:
    """A hash of all that decides what a core computes from its state."""
    shape = asdict(learner.shape)
    if len(learner.design.stage_kinds) == 1:  # a rule alone sees its inputs in no grid
        del shape["height"], shape["width"]
    text = json.dumps([learner.design.circuit, shape], sort_keys=True)
    return int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)
