"""A trained network as C: a driver for its core, its state and labels, and an example."""

import math
import re
import zlib
from importlib.resources import files

import jinja2
import numpy as np

from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.host.c_text import c_string, describe_input
from spikewright.hw.host.driver import to_words
from spikewright.hw.host.fixed_point import fixed_point_coding, time_factor
from spikewright.hw.sequencer.words import streamed_value_bytes
from spikewright.hw.shell import registers
from spikewright.hw.shell.manual import c_header
from spikewright.model.data.events.words import FIELDS
from spikewright.model.errors import InputError
from spikewright.model.network import RULE, Network
from spikewright.model.stages.answers import CERTAIN, USUAL_THRESHOLD, threshold_code

_FILES = ("driver.h", "driver.c", "state.c", "encode.c", "example.c")
_HEADER_FIELDS = ("identity", "seed", "samples_learned", "threshold")
_WORD_BYTES = 4
_LEAST_LABEL_BYTES = 32
_LONGEST_PACKET = (1 << 24) - 1


def _label_names(network: Network) -> list[str]:
    assert network.codebook
    names = ["" if label is None else str(label) for label in network.codebook.labels]
    return names + [""] * (network.shape.outputs - len(names))


def label_bytes(network: Network) -> int:
    """The room for each label, with the zero at its end."""
    return max(_LEAST_LABEL_BYTES, *(len(name.encode()) + 1 for name in _label_names(network)))


def pack_state(network: Network, threshold: float = USUAL_THRESHOLD, label_room: int = 0) -> bytes:
    """The bytes of the driver's state, as it saves them. `label_room` is its `LABEL_BYTES`."""
    state = network.state()
    header = [
        registers.identity_of(network) ^ network.design.stores_by_neuron,  # it orders the weights
        network.design.seed,
        np.ravel(state.get("samples_learned", 0))[0],
        threshold_code(threshold) * network.has_confidence,
    ]
    room = label_room or label_bytes(network)
    parts = [np.array(header).astype("<u4").tobytes()]
    parts += [name.encode().ljust(room, b"\0") for name in _label_names(network)]
    for memory in network.memories():
        rows = to_words(memory, state[memory.name], lanes=memory.columns)
        parts.append(rows.astype(f"<u{streamed_value_bytes(memory)}").tobytes())
    content = b"".join(parts)
    return content + zlib.crc32(content).to_bytes(_WORD_BYTES, "little")


def _render(template: str, prefix: str, context: dict[str, object]) -> str:
    """The templates are written for a design named `chip`."""
    source = (files(__package__) / "templates" / f"{template}.jinja").read_text()
    source = re.sub(r"\bchip_", f"{prefix}_", re.sub(r"\bCHIP_", "\0", source))
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["c_string"] = c_string
    return environment.from_string(source.replace("\0", f"{prefix.upper()}_")).render(context)


def firmware_files(network: Network, threshold: float = USUAL_THRESHOLD) -> dict[str, str]:
    """The text of each file, by name. The network needs its codebook."""
    design = network.design
    hardware = Hardware(network)
    hardware.choose_blocks()  # refuses a design that has no core
    if not design.hardware.host_ports:
        raise InputError(
            "The firmware sends samples by AXI-Lite, which this core does not take. Set "
            "hardware.host_ports = true in the run's design.toml."
        )
    assert network.codebook
    labels = _label_names(network)
    packed = pack_state(network, threshold)
    header_bytes = _WORD_BYTES * len(_HEADER_FIELDS)
    header = np.frombuffer(packed[:header_bytes], np.uint8).reshape(-1, _WORD_BYTES)
    sample = hardware.packet_shape
    coding = fixed_point_coding(network.codebook)
    context = {
        "header": dict(zip(_HEADER_FIELDS, header.tolist(), strict=True)),
        "labels": labels,
        "label_bytes": label_bytes(network),
        "values": packed[header_bytes + len(labels) * label_bytes(network) : -_WORD_BYTES],
        "crc": packed[-_WORD_BYTES:],
        "memories": network.memories(),
        "value_bytes": streamed_value_bytes,
        "shape": network.shape,
        "sample_bytes": sample.inputs * sample.time,
        "sums_frames": sample.time < network.shape.frames,
        "longest_sample": _LONGEST_PACKET - registers.HEADER_BYTES,
        "header_bytes": registers.HEADER_BYTES,
        "coding": coding,
        "features": math.prod(network.codebook.feature_shape),
        "input_text": describe_input(network),
        "learns": design.stage_kinds[RULE].hardware.learns,
        "forgets": registers.FORGET in registers.registers_of(network),
        "by_neuron": design.stores_by_neuron,
        "has_confidence": network.has_confidence,
        "certain": CERTAIN,
    }
    templates = {name: name for name in _FILES}
    if not coding:
        assert network.codebook.sensor
        duration = network.codebook.sensor.duration
        context |= {"fields": FIELDS, "duration": duration * time_factor(duration)}
        templates["encode.c"] = "encode_events.c"
    return {f"{hardware.module(CORE)}.h": c_header(network, hardware.schedule)} | {
        f"{design.name}_{name}": _render(template, design.name, context)
        for name, template in templates.items()
    }
