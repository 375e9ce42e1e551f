"""Reaching a core as a CPU with no stream engine does: through its registers alone."""

import numpy as np

from spikewright.hw.host.links import Link
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import flag
from spikewright.model.errors import CoreError
from spikewright.model.numeric.arithmetic import Array

_POLLS_LIMIT = 1000
_INTERRUPT_CYCLES = 1 << 16  # of each wait, between two polls


def wait_for_status(link: Link, name: str, *, level: bool) -> None:
    """Poll until a flag of the register `status` has this level."""
    for _ in range(_POLLS_LIMIT):
        link.read(registers.SEED.offset, 1)  # it waits while the core works
        status = link.read(registers.STATUS.offset, 1)
        if status is not None and bool(status[0] & flag(registers.STATUS, name)) == level:
            return
    raise CoreError(f"The core's status.{name} stays {int(not level)}.")


class BusLink(Link):
    """Sends packets and takes results and dumps through the registers of another link.

    It waits for the interrupt where that link sees it, and otherwise polls.
    """

    takes_dumps = True

    def __init__(self, link: Link) -> None:
        self.link = link
        self.control_flags = ("by_bus", "interrupt") if link.sees_interrupt else ("by_bus",)

    def write(self, offset: int, words: Array) -> bool:
        return self.link.write(offset, words)

    def read(self, offset: int, count: int) -> Array | None:
        return self.link.read(offset, count)

    def _take(self, count: int) -> Array:
        if not (self.link.sees_interrupt and self.link.wait_for_interrupt(_INTERRUPT_CYCLES)):
            wait_for_status(self.link, "result", level=True)
        if (words := self.read(registers.RESULT_REGISTER.offset, count)) is None:
            raise CoreError("The core refused a read of its register 'result'.")
        return words

    def send(self, packet: bytes) -> int:
        words = np.frombuffer(packet + bytes(-len(packet) % 4), "<u4")
        has_begun = self.write(registers.LENGTH.offset, np.array([len(packet)]))
        if not (has_begun and self.write(registers.PACKET.offset, words)):
            raise CoreError("The core refused a packet on its bus.")
        return int(self._take(1)[0])

    def take_dump(self, size: int) -> bytes:
        """The core has each word ready before the bus can ask for it."""
        return self._take(size // 4).astype("<u4").tobytes()

    def set_timeout(self, cycles: int) -> None:
        self.link.set_timeout(cycles)

    def clock(self) -> int:
        return self.link.clock()

    def close(self) -> None:
        self.link.close()
