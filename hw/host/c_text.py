"""Text in the firmware: a user's names as C strings, and the comment on the input's units."""

import numpy as np

from spikewright.hw.hardware import Hardware
from spikewright.hw.host.driver import packet_bodies
from spikewright.hw.host.fixed_point import FixedPointCoding, fixed_point_coding, time_factor
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.coding.integers import IntegerCoding
from spikewright.model.data.coding.waves import WaveCoding
from spikewright.model.network import Network

_LISTED_COLUMNS = 256


def c_string(text: str) -> str:
    """A C string literal of the text's UTF-8. It is also safe inside a comment."""
    plain = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?*' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(plain)}"'


def _describe_events(codebook: Codebook) -> list[str]:
    assert codebook.sensor
    width, height, duration = codebook.sensor
    factor = time_factor(duration)
    return [
        f"x is below {width}, and y below {height}. time is t, as in training, times {factor:g}.",
        f"A recording lasts {duration * factor:.0f} of those. Later events count as at its end.",
        f"More than {codebook.feature_shape[0]} events are thinned evenly.",
    ]


def _describe_layout(codebook: Codebook) -> str:
    shape = "".join(f"[{size}]" for size in codebook.feature_shape)
    if codebook.sensor:
        width, height, _ = codebook.sensor
        shape = f"[{codebook.feature_shape[0]}][2][{height}][{width}]"
        return f"counts of events {shape}, by time, polarity, y and x"
    if codebook.rate:
        return f"an array {shape}, by time, at {codebook.rate} Hz"
    return f"an array {shape}" + (", by row of the log and column" if codebook.hop else "")


def _describe_columns(codebook: Codebook, coding: FixedPointCoding) -> list[str]:
    """A line for each quantity: how to scale it, and what that gave in training."""
    names = codebook.columns.names if codebook.columns else ()
    count = max(len(names), len(coding.factors))
    factors = np.broadcast_to(coding.factors, count)
    origins = np.broadcast_to(coding.origins, count)
    lines = []
    for column in range(count if len(coding.factors) > 1 else min(count, _LISTED_COLUMNS)):
        name = c_string(names[column]) if names else f"column {column}" if count > 1 else "value"
        origin = origins[column]
        shifted = f"({name} {'-+'[int(origin < 0)]} {abs(origin):.17g})" if origin else name
        line = f"    {shifted} times {factors[column]:.10g}"
        match codebook.coding:
            case IntegerCoding(lows=lows, highs=highs):
                low, high = (np.array([lows[column], highs[column]]) - origin) * factors[column]
                line += f", which was {low:.0f} to {high:.0f} in training"
            case WaveCoding():
                line += ", which is 16-bit PCM of one channel"
            case _:
                scale = np.broadcast_to(coding.full_scales, count)[column]
                line += f", with a full scale of {scale}"
        lines.append(line)
    return lines


def describe_input(network: Network) -> list[str]:
    """The lines of a comment that says what the driver's `encode` takes."""
    codebook = network.codebook
    assert codebook
    coding = fixed_point_coding(codebook)
    if not coding:
        return _describe_events(codebook)
    lines = [
        f"The features are {_describe_layout(codebook)}.",
        "Round each from the units of the training data:",
        *_describe_columns(codebook, coding),
    ]
    if coding.bits:
        lines.append(
            f"The core takes these as they are, so on a little-endian CPU an array of "
            f"int{coding.bits}_t is a sample."
        )
    blank = np.zeros((1, network.shape.frames, network.shape.inputs), np.uint8)
    if len(packet_bodies(network, blank)[0]) < Hardware(network).packet_shape.inputs:
        lines.append("A sample may be shorter by whole values, and is then followed by silence.")
    return lines
