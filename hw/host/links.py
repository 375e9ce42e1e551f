"""The ways to reach a core's ports."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from spikewright.hw.shell import commands
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_BURST = 1 << 14


class Link(ABC):
    """Access to a core's registers, by their offsets, and to its streams.

    Attributes:
        takes_dumps: `take_dump` is defined.
        sees_interrupt: `wait_for_interrupt` is defined.
        control_flags: The fields of the register `control` that it needs set.
    """

    takes_dumps = False
    sees_interrupt = False
    control_flags: tuple[str, ...] = ()

    @abstractmethod
    def write(self, offset: int, words: Array) -> bool:
        """Write each word to one register, and return whether all were accepted."""

    @abstractmethod
    def read(self, offset: int, count: int) -> Array | None:
        """Read one register `count` times. None if that was refused."""

    @abstractmethod
    def send(self, packet: bytes) -> int:
        """The result word of a packet."""

    def send_all(self, packets: Sequence[bytes]) -> Iterator[int]:
        """The result word of each packet, in order. Use the link again only after the last."""
        for packet in packets:
            yield self.send(packet)

    def take_dump(self, size: int) -> bytes:
        """The stream of state that a core is sending, which has this many bytes."""
        raise NotImplementedError

    def wait_for_interrupt(self, cycles: int) -> bool:
        """Whether `irq` is high, now or within this many cycles."""
        raise NotImplementedError

    def set_timeout(self, cycles: int) -> None:  # noqa: B027
        """Where cycles can be seen, a longer wait for one handshake is a hang."""

    def clock(self) -> int:
        """The clock cycles so far, where those can be seen, and otherwise 0."""
        return 0

    def close(self) -> None:  # noqa: B027
        """Free the port or the simulator."""


class Port(Protocol):
    """A stream of bytes each way. `read` gives fewer than `size` only if no more will come."""

    def write(self, data: bytes, /) -> object: ...
    def read(self, size: int, /) -> bytes: ...
    def close(self) -> None: ...


class ByteLink(Link):
    """Speaks `hw.shell.commands` through `port`, one command at a time."""

    def __init__(self, port: Port) -> None:
        self.port = port

    def _request(self, letter: int, index: int, count: int, body: bytes) -> None:
        self.port.write(
            bytes([letter, index]) + count.to_bytes(commands.COUNT_BYTES, "little") + body
        )

    def _reply(self, size: int) -> bytes:
        reply = self.port.read(size)
        if len(reply) < size:
            raise InputError("The core did not answer. Check the port and the bitstream.")
        return reply

    def exchange(self, letter: int, index: int, count: int, body: bytes, replied: int) -> bytes:
        """Send a command and its `body`, and wait for its reply of `replied` bytes."""
        self._request(letter, index, count, body)
        return self._reply(replied)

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
        """Close the port."""
        self.port.close()


def samples_in_flight(packet_bytes: int, buffer_bytes: int) -> int:
    """How many packets may be unanswered at once, if the bridge buffers `buffer_bytes`.

    The bridge takes the oldest faster than it arrives, so only the others need room, however slow
    the core is. One empty packet's room stays free, for a host that has to start over.
    """
    room = max(buffer_bytes - commands.START_BYTES, 0)
    return 1 + room // (commands.START_BYTES + packet_bytes)


class SerialLink(ByteLink):
    """A board's bridge behind `port`, which is an open `serial.Serial`.

    A USB adapter holds back a short reply for up to 16 ms. So `send_all` keeps as many packets in
    flight as the bridge's buffer allows.
    """

    def __init__(self, port: Any) -> None:
        super().__init__(port)
        self._serial = port
        self._buffer_bytes = 0
        self._in_step = False  # whether the next reply will be that of the next command

    def _synchronise(self) -> None:
        """Discard the replies to interrupted work, and ask for the size of the buffer."""
        time.sleep(2 * commands.SILENCE_SECONDS)  # the bridge drops a command that is half done
        while self._serial.in_waiting:
            self._serial.reset_input_buffer()
            time.sleep(commands.SILENCE_SECONDS)
        self._request(commands.SAMPLE, 0, 0, b"")
        # A slow core may still owe results. The complement of the size has at most one zero bit,
        # which no four bytes of results have.
        latest = self._reply(commands.WORD_BYTES)
        while (size := int.from_bytes(latest, "little") ^ 0xFFFF_FFFF).bit_count() > 1:
            latest = latest[1:] + self._reply(1)
        self._buffer_bytes = size

    @contextlib.contextmanager
    def _conversation(self) -> Iterator[None]:
        if not self._in_step:
            self._synchronise()
        self._in_step = False  # and so it stays after an error or an interrupt
        yield
        self._in_step = True

    def exchange(self, letter: int, index: int, count: int, body: bytes, replied: int) -> bytes:
        with self._conversation():
            return super().exchange(letter, index, count, body, replied)

    def send_all(self, packets: Sequence[bytes]) -> Iterator[int]:
        with self._conversation():
            window = samples_in_flight(max(map(len, packets), default=0), self._buffer_bytes)
            sent = 0
            for answered in range(len(packets)):
                for packet in packets[sent : answered + window]:
                    self._request(commands.SAMPLE, 0, len(packet), packet)
                    sent += 1
                yield int.from_bytes(self._reply(commands.WORD_BYTES), "little")


def open_serial(device: str, timeout_seconds: float = 30) -> SerialLink:
    """The board at the serial port `device`. A reply may take `timeout_seconds`."""
    import serial

    try:
        port = serial.Serial(device, commands.BAUD, timeout=timeout_seconds, exclusive=True)
    except serial.SerialException as error:
        raise InputError(
            f"Cannot open '{device}' ({error}). Give 'model', 'simulator' or a serial port."
        ) from None
    # On Linux, this cuts an FTDI adapter's latency timer from 16 ms to 1. pyserial raises
    # ValueError for a port that refuses it, and one of the other two on other systems.
    with contextlib.suppress(ValueError, NotImplementedError, AttributeError):
        port.set_low_latency_mode(True)
    return SerialLink(port)
