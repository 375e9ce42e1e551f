"""The core's registers and packets. The hardware, driver, C header and docs all come from here."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from spikewright.model.numeric.bit_field import BitField
from spikewright.model.stages.learner import Learner

ADDRESS_BITS = 10
HEADER_BYTES = 2  # a packet starts with its label, low byte first
PREDICT = 0xFFFF  # the label of a sample to classify


@dataclass(frozen=True)
class Register:
    """A word on the AXI-Lite bus, at a byte `offset`."""

    name: str
    offset: int
    access: Literal["read", "read, write", "write"]
    description: str
    fields: dict[str, BitField] = field(default_factory=dict)
    waits: bool = False  # an access is held off while the core works on a sample
    needs: Literal["", "confidence", "host_ports", "forgetting"] = ""  # what a core has it for


RESULT = {
    "output": BitField(0, 16, "The predicted output; 0 after learning or an error."),
    "bad_length": BitField(16, 1, "The packet was too short or too long, and was dropped."),
    "bad_label": BitField(
        17, 1, "The label is no output, or this core cannot learn. It was dropped."
    ),
    "unknown": BitField(18, 1, "The confidence is below `threshold`."),
    "confidence": BitField(24, 8, "In 256ths; 0 if the rule has none, and after learning."),
}
IDENTITY = Register("identity", 0x00, "read", "A hash of the network, formats, rule and sizes.")
LANES = Register(
    "lanes",
    0x04,
    "read",
    "How memories are laid out.",
    {
        "count": BitField(0, 16, "The most values in a word of memory."),
        "by_neuron": BitField(16, 1, "A row of `weights` is a neuron, and not an input."),
    },
)
CONTROL = Register(
    "control",
    0x08,
    "read, write",
    "0 after reset, since the memories hold no state yet.",
    {
        "run": BitField(0, 1, "Accept samples."),
        "by_bus": BitField(1, 1, "Use `length`, `packet` and `result` in place of the streams."),
        "interrupt": BitField(2, 1, "`irq` is high while a result waits."),
        "load": BitField(3, 1, "Packets are state, which goes where `window` points."),
        "endless": BitField(
            4, 1, "The input has no labels and no ends. Each sample's worth is classified."
        ),
    },
)
STATUS = Register(
    "status",
    0x0C,
    "read, write",
    "Writing 1 to an error flag clears it. A new error in the same cycle wins.",
    {
        "busy": BitField(0, 1, "A whole sample is in the core, or it is forgetting or dumping."),
        "bad_length": BitField(1, 1, "Some result had `bad_length`."),
        "bad_label": BitField(2, 1, "Some result had `bad_label`."),
        "result": BitField(3, 1, "A word waits in `result`."),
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
    {"memory": BitField(0, 8, "The memory's number."), "word": BitField(8, 24, "The word in it.")},
)
DATA = Register(
    "data",
    0x1C,
    "read, write",
    "One value of state, in the low bits. Each access moves on by a value.",
    waits=True,
)
THRESHOLD = Register(
    "threshold",
    0x20,
    "read, write",
    "128 after reset.",
    {"confidence": BitField(0, 8, "The least of a known sample, in 256ths.")},
    needs="confidence",
)
LENGTH = Register(
    "length",
    0x24,
    "write",
    "Starts a packet of this many bytes, up to 2**24 - 1.",
    needs="host_ports",
)
PACKET = Register(
    "packet",
    0x28,
    "write",
    "Its next four bytes, low byte first. It waits for the last four to enter.",
    needs="host_ports",
)
RESULT_REGISTER = Register("result", 0x2C, "read", "Takes the word that waits.", needs="host_ports")
DUMP = Register(
    "dump", 0x30, "write", "Sends state from `window` to its memory's end.", needs="host_ports"
)
FORGET = Register(
    "forget", 0x34, "write", "Erases an output's class. It gives no result.", needs="forgetting"
)
REGISTERS = (
    *(IDENTITY, LANES, CONTROL, STATUS, SEED, SAMPLES_LEARNED, WINDOW, DATA),
    *(THRESHOLD, LENGTH, PACKET, RESULT_REGISTER, DUMP, FORGET),
)
FIRST_COUNTER = 0x40


def flag(register: Register, *names: str) -> int:
    """The word in which these one-bit fields of a register are set."""
    return sum(1 << register.fields[name].low for name in names)


def registers_of(learner: Learner) -> list[Register]:
    """Those of `REGISTERS` that this network's core has."""
    host_ports = learner.design.hardware.host_ports
    has = {
        "": True,
        "confidence": learner.has_confidence,
        "host_ports": host_ports,
        "forgetting": host_ports
        and getattr(learner.design.stage_kinds["rule"].hardware, "forgets", False),
    }
    return [register for register in REGISTERS if has[register.needs]]


def lanes_of(learner: Learner) -> int:
    """The value of the register `lanes`."""
    design = learner.design
    return design.hardware.lanes | flag(LANES, "by_neuron") * design.stores_by_neuron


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
