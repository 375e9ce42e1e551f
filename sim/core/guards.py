"""Checking a core's shell: its refusals of bad packets and accesses, and its ways in and out."""

import numpy as np

from spikewright.hw.hardware import Hardware
from spikewright.hw.sequencer.words import depth_of
from spikewright.hw.shell import registers
from spikewright.hw.shell.packets import packet_bytes
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT, RESULT, flag
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.core.lockstep import Lockstep

_POLLS_LIMIT = 1_000_000


def _check_bad_packets(lockstep: Lockstep, sample: Array) -> None:
    chip = lockstep.chip
    outputs = lockstep.model.shape.outputs
    status = registers.STATUS
    body = chip.packets(sample[None])[0][HEADER_BYTES:]
    first_bad = outputs if lockstep.schedule.learns else 0
    labels = [first_bad, PREDICT - 1, *(1 << bit for bit in range(16) if 1 << bit >= outputs)]
    packets = {
        "bad_length": [
            b"\0",
            b"\0\0",
            b"\0\0" + body[:-1],
            b"\xff\xff" + body + b"\7",
            body * 5 + b"123",
        ],
        "bad_label": [label.to_bytes(HEADER_BYTES, "little") + body for label in labels],
    }
    for error, examples in packets.items():
        bit = flag(status, error)
        for packet in examples:
            lockstep.expect(
                f"a packet with {error}", chip.link.send(packet), 1 << RESULT[error].low
            )
        chip.put(status, ~bit & 0xFF)
        lockstep.expect(f"the status after {error}", chip.get(status), bit)
        chip.put(status, bit)
        lockstep.expect("the cleared status", chip.get(status), 0)


def _check_registers(lockstep: Lockstep) -> None:
    chip = lockstep.chip
    link = lockstep.chip.link
    one = np.ones(1, int)
    present = registers.registers_of(lockstep.model)
    masks = {
        registers.SEED.name: 0xFFFFFFFF,
        registers.SAMPLES_LEARNED.name: 0xFFFFFFFF,
        registers.CONTROL.name: 0x1F if registers.PACKET in present else 1,
        registers.THRESHOLD.name: 0xFF,
    }
    for register in (each for each in present if each.name in masks):
        kept = chip.get(register)
        mask = masks[register.name]
        for value in (0x5A5A5A5A, 0xA5A5A5A5, kept):
            chip.put(register, value)
            lockstep.expect(f"register '{register.name}'", chip.get(register), value & mask)
    known = [*present, *registers.counter_registers(list(chip.counters()))]
    for offset in range(0, 1 << registers.ADDRESS_BITS, 4):
        access = next((each.access for each in known if each.offset == offset), "")
        if "read" not in access:
            lockstep.expect(f"a read at {offset:#x}", link.read(offset, 1), None)
        if "write" not in access:
            lockstep.expect(f"a write at {offset:#x}", link.write(offset, one), False)
    memories = lockstep.model.memories()
    word = registers.WINDOW.fields["word"]
    outside = [
        (len(memories), 0),
        *((1 << bit, 0) for bit in range(8) if 1 << bit > len(memories)),
    ]
    for number, memory in enumerate(memories):
        depth = depth_of(memory, lockstep.schedule.lanes)
        outside += [(number, n) for n in (depth, *(1 << b for b in range(word.bits))) if n >= depth]
    for number, first in outside:
        chip.put(registers.WINDOW, number | first << word.low)
        refused = not link.write(registers.DATA.offset, one)
        lockstep.expect(f"refusing word {first} of memory {number}", refused, True)


def _check_host_ports(lockstep: Lockstep, sample: Array, expected: int) -> None:
    """A sample by the bus, and two with no header, get the answers that a packet gets."""
    chip = lockstep.chip
    (packet,) = chip.packets(sample[None])
    chip.put(registers.CONTROL, flag(registers.CONTROL, "run", "by_bus"))
    chip.put(registers.LENGTH, len(packet))
    chip.put(registers.PACKET, np.frombuffer(packet + bytes(-len(packet) % 4), "<u4"))
    for _ in range(_POLLS_LIMIT):
        chip.get(registers.SEED)  # it waits while the core works
        if chip.get(registers.STATUS) & flag(registers.STATUS, "result"):
            break
    lockstep.expect("a result on the bus", chip.get(registers.RESULT_REGISTER), expected)
    chip.put(registers.CONTROL, flag(registers.CONTROL, "run", "endless"))
    whole = packet.ljust(packet_bytes(Hardware(lockstep.model).packet_shape), b"\0")
    for result in chip.link.send_all([whole[HEADER_BYTES:]] * 2):
        lockstep.expect("a result of an endless stream", result, expected)
    chip.put(registers.CONTROL, flag(registers.CONTROL, "run"))


def check_guards(lockstep: Lockstep, sample: Array) -> None:
    """Malformed packets and accesses are flagged, and harm no state."""
    (expected,) = lockstep.expected_results(sample[None])
    lockstep.predicted_counts("inference", 1)  # a front end may work this long on a bad packet too
    _check_bad_packets(lockstep, sample)
    _check_registers(lockstep)
    if lockstep.model.design.hardware.host_ports:
        _check_host_ports(lockstep, sample, expected)
    lockstep.compare_state("after bad packets and accesses")
