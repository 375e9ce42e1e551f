"""An estimate of how many samples a second reach a core through a board's USB serial port."""

from spikewright.hw.hardware import Hardware
from spikewright.hw.host.links import samples_in_flight
from spikewright.hw.shell import commands
from spikewright.hw.shell.packets import packet_bytes
from spikewright.targets.fpga.boards import Board, receive_buffer_bytes

_BYTE_SECONDS = commands.FRAME_BITS / commands.BAUD
_LATENCY_TIMER_SECONDS = 0.016  # FTDI's default, which only some systems let the driver shorten
_USB_FRAME_SECONDS = 0.001


def rate_over_uart(board: Board, hardware: Hardware, core_seconds: float) -> float:
    """Samples a second, in a long call of `learn` or `predict` on `hardware` on `board`.

    `core_seconds` is the core's time for one sample. The slowest of three things sets the pace: the
    line to the board; the core with its reply; and a round trip, which the samples in flight share.
    """
    packet = packet_bytes(hardware.packet_shape)
    in_flight = samples_in_flight(packet, receive_buffer_bytes(board, hardware.schedule))
    sending = (commands.START_BYTES + packet) * _BYTE_SECONDS
    answering = core_seconds + commands.WORD_BYTES * _BYTE_SECONDS
    round_trip = sending + answering + _LATENCY_TIMER_SECONDS + _USB_FRAME_SECONDS
    return 1 / max(sending, answering, round_trip / in_flight)
