"""The ways to reach a core's ports."""

import time
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from spikewright.hw.core import commands
from spikewright.model.arithmetic import Array
from spikewright.model.errors import InputError

_BURST = 1 << 14


class CoreError(InputError):
    """The core did not answer as its specification says."""


class Link(ABC):
    @abstractmethod
    def write(self, offset: int, words: Array) -> bool:
        """Write each word to one register, and return whether all were accepted."""

    @abstractmethod
    def read(self, offset: int, count: int) -> Array | None:
        """Read one register `count` times. None if that was refused."""

    @abstractmethod
    def send(self, packet: bytes) -> int:
        """The result word of a packet."""

    def be_patient_for(self, cycles: int) -> None:  # noqa: B027
        """Where cycles can be seen, a longer wait for one handshake is a hang."""

    def close(self) -> None:  # noqa: B027
        """Free the port or the simulator."""


class Port(Protocol):
    def write(self, data: bytes, /) -> object: ...
    def read(self, size: int, /) -> bytes: ...
    def close(self) -> None: ...


class ByteLink(Link):
    """Speaks `hw.core.commands`."""

    def __init__(self, port: Port) -> None:
        self.port = port

    def exchange(self, letter: int, index: int, count: int, body: bytes, replied: int) -> bytes:
        self.port.write(
            bytes([letter, index]) + count.to_bytes(commands.COUNT_BYTES, "little") + body
        )
        reply = self.port.read(replied)
        if len(reply) < replied:
            raise CoreError("The core did not answer. Check the port and the bitstream, and retry.")
        return reply

    def write(self, offset: int, words: Array) -> bool:
        bursts = np.split(words.astype("<u4"), range(_BURST, len(words), _BURST))
        return not any(
            self.exchange(commands.WRITE, offset // 4, len(burst), burst.tobytes(), 1)[0]
            for burst in bursts
        )

    def read(self, offset: int, count: int) -> Array | None:
        sizes = (min(_BURST, count - start) for start in range(0, count, _BURST))
        replies = [self.exchange(commands.READ, offset // 4, n, b"", 4 * n + 1) for n in sizes]
        if any(reply[-1] for reply in replies):
            return None
        return np.frombuffer(b"".join(reply[:-1] for reply in replies), "<u4").astype(np.int64)

    def send(self, packet: bytes) -> int:
        return int.from_bytes(self.exchange(commands.SAMPLE, 0, len(packet), packet, 4), "little")

    def close(self) -> None:
        self.port.close()


def open_serial(device: str, timeout_seconds: float = 30) -> ByteLink:
    import serial

    try:
        port = serial.Serial(device, commands.BAUD, timeout=timeout_seconds, exclusive=True)
    except serial.SerialException as error:
        raise InputError(
            f"Cannot open '{device}' ({error}). Give 'model', 'simulator' or a serial port."
        ) from None
    # Let the bridge drop what an interrupted program left half done, and discard its replies.
    time.sleep(2 * commands.SILENCE_SECONDS)
    while port.in_waiting:
        port.reset_input_buffer()
        time.sleep(commands.SILENCE_SECONDS)
    return ByteLink(port)
