"""The front end `events` in a core. It mirrors `model.stages.events`."""

from amaranth import Cat, Value

from spikewright.hw.blocks.logic import all_of, floor_log2, times
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.hw.stages.word_stream import ShortPacketStage, WordBuffer
from spikewright.model.data.events.words import FIELDS, WORD_BYTES
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.events import COUNTED_EVENTS, EventCounts
from spikewright.model.stages.stage import NONZERO_OUTPUTS, PACKET_UNITS


class EventCountsHardware(ShortPacketStage):
    """Adds each event to a count as it arrives, so a packet may have any number of them.

    An event takes 9 cycles. In a packet longer than the model's samples, a count may saturate.
    """

    model: EventCounts
    sample: WordBuffer
    intake = WordBuffer
    takes_long_packets = True

    def write_program(self) -> None:
        """Clear the counts, and then loop over the packet's words."""
        program = self.program
        inputs = self.model.output.inputs
        bits = bits_for(self.model.input.inputs // WORD_BYTES)
        self._counts = self.parts.scratch("counts", inputs, bits)
        self._used_bits = program.register("used_bits", bits)  # of any count
        word = program.register("event_word", 8 * WORD_BYTES)
        has_more = program.register("has_more_events")
        program.set(self._used_bits.eq(0), has_more.eq(1))
        with program.each("clear", inputs) as item:
            item.write(self._counts, item["index"], 0)
        with program.during(has_more, event(PACKET_UNITS)):
            program.set(word.eq(self.sample.next_word(program)))
            program.set(has_more.eq(~self.sample.has_ended))
            program.tick()
            self._count_event({name: word[field.span] for name, field in FIELDS.items()})

    def _count_event(self, fields: dict[str, Value]) -> None:
        program = self.program
        model = self.model
        column = fields["x"].shift_right(model.cell_shift)
        row = fields["y"].shift_right(model.cell_shift)
        piece = fields["tick"].shift_right(model.slice_shift)
        place = program.register("count_place", range(model.output.inputs))
        is_counted = all_of(fields["is_event"], column < model.across, row < model.down)
        with program.when(is_counted, event(COUNTED_EVENTS)):
            cell = times(times(piece, model.down) + row, model.across) + column
            program.set(place.eq(Cat(fields["polarity"], cell)))
            program.tick()
            before = program.fetch(self._counts, place)
            count = before + ~before.all()
            program.write(self._counts, place, count)
            program.set(self._used_bits.eq(self._used_bits | count))

    def write_ending(self) -> None:
        """Scale the counts, and send those that are not 0."""
        program = self.program
        top_bit = program.register("top_bit", range(len(self._used_bits) + 1))
        program.set(top_bit.eq(floor_log2(self.m, "top_used_bit", self._used_bits)))
        with program.each("send", self.model.output.inputs) as item:
            count = item.fetch(self._counts, item["index"])
            item["level"] = (count.shift_left(VALUE_BITS - 1) >> top_bit)[:VALUE_BITS]
            item.tick()
            with item.when(item["level"].any(), event(NONZERO_OUTPUTS)):
                self.emit(item, {"index": item["index"], "value": item["level"]})
