"""Packets that enter at several bytes a beat. Their bytes are those of any other packet."""

from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.shell.packets import drive_tag
from spikewright.hw.shell.registers import HEADER_BYTES
from spikewright.hw.stages.stage import StageHardware

_HEADER_BITS = 8 * HEADER_BYTES


def unpack_wide(
    m: Module, axis: Any, stage: StageHardware, learnable: int, endless: Value
) -> Value:
    """`unpack`, for a first stage that takes whole beats. `axis` also has a `keep` bit a byte.

    The header moves the sample's bytes along by two. So each of the stage's beats is the rest of
    one of the packet's, and two bytes of the next; and a whole packet's last beat has just two.
    """
    sink = stage.i
    slots = stage.input_format.slots
    beats = stage.input_format.sample.inputs // slots
    header = Signal(_HEADER_BITS, name="header", reset_less=True)
    rest = Signal(8 * slots - _HEADER_BITS, name="rest_of_beat", reset_less=True)
    in_packet = Signal(name="in_packet")
    has_gap = Signal(name="packet_has_gap")
    number = Signal(range(beats + 1), name="beat_number")
    enters = named(m, "packet_beat", axis.valid & sink.ready)
    is_input = named(m, "is_input", (in_packet | endless) & (number != beats))
    is_full = number == beats - 1
    ends_right = axis.keep == Mux(endless, (1 << slots) - 1, (1 << HEADER_BYTES) - 1)
    is_whole = named(m, "is_whole", is_input & is_full & ends_right & ~has_gap)
    is_last = Mux(endless, is_full, axis.last)
    with m.If(enters):
        m.d.sync += [rest.eq(axis.data[_HEADER_BITS:]), number.eq(number + is_input)]
        m.d.sync += [in_packet.eq(1), has_gap.eq(has_gap | ~axis.keep.all())]
        with m.If(~in_packet):
            m.d.sync += header.eq(axis.data)
        with m.If(is_last):
            m.d.sync += [in_packet.eq(0), has_gap.eq(0), number.eq(0)]

    values = named(m, "packet_values", Mux(endless, axis.data, Cat(rest, axis.data)))
    for slot, item in enumerate(sink.payload["items"]):
        m.d.comb += [item.keep.eq(is_input), item.value.eq(values.word_select(slot, 8))]
        m.d.comb += item["index"].eq(number * slots + slot)
    m.d.comb += [sink.valid.eq(axis.valid), sink.payload.last.eq(is_last)]
    drive_tag(m, sink.payload.tag, header, is_whole, learnable, endless)
    return in_packet


def byte_by_byte(m: Module, source: Any, takes: Value) -> tuple[SimpleNamespace, Value]:
    """A wide source's bytes, one in each cycle that `takes`; and whether that uses up a beat."""
    place = Signal(range(len(source.keep)), name="byte_in_beat")
    ends_beat = named(m, "ends_beat", ~(source.keep[1:] >> place).any())
    with m.If(takes & source.valid):
        m.d.sync += place.eq(Mux(ends_beat, 0, place + 1))
    byte = source.data.word_select(place, 8)
    return SimpleNamespace(valid=source.valid, data=byte, last=source.last & ends_beat), ends_beat
