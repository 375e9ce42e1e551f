"""The front end `columns` in a core. It mirrors `model.stages.columns`."""

from amaranth import Cat, Const, Value, signed

from spikewright.hw.blocks.logic import look_up, named, times
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.stage import StageHardware
from spikewright.hw.stages.streaming import StreamingStage
from spikewright.hw.stages.word_stream import WordBuffer
from spikewright.model.stages.columns.curves import (
    PLACE_BITS,
    RISING,
    SEGMENT_BITS,
    SEGMENTS,
    STEP_BITS,
    VARYING_COLUMNS,
    TuningCurves,
)
from spikewright.model.stages.columns.stage import ColumnCurves

_VALUE = signed(32)


class CurveCoder:
    """The steps that code a sample's columns in turn. They need no multiplier or divider.

    Make it where a sample's steps begin. A column takes about 35 cycles.

    Args:
        stage: Gets the steps, and emits the curves. It has the memory `knots`.
        model: The curves' model.
    """

    def __init__(self, stage: StageHardware, model: TuningCurves) -> None:
        program = stage.program
        self._stage = stage
        self._curves = model.curves
        self._knots = stage.parts.rams["knots"]
        self._value = program.register("column_value", _VALUE)
        self._low = program.register("low_knot", _VALUE)
        self._high = program.register("high_knot", _VALUE)
        self._first_knot = program.register("first_knot", range(model.knots.size + 1))
        self._first_curve = program.register("first_curve", range(stage.model.output.inputs + 1))
        program.set(self._first_knot.eq(0), self._first_curve.eq(0))

    def code(self, value: Value) -> None:
        """Emit the two curves that the next column's value lights."""
        self._stage.program.set(self._value.eq(value))
        self._stage.program.run(self._code_column)

    def _code_column(self) -> None:
        program = self._stage.program
        program.set(self._low.eq(program.fetch(self._knots, self._first_knot)))
        program.set(self._high.eq(program.fetch(self._knots, self._first_knot + SEGMENTS)))
        program.tick()
        with program.when(self._low != self._high, event(VARYING_COLUMNS)):
            self._emit_curves(self._find_place())
        program.set(self._first_knot.eq(self._first_knot + SEGMENTS + 1))
        program.set(self._first_curve.eq(self._first_curve + self._curves))

    def _find_place(self) -> Value:
        program = self._stage.program
        place = program.register("column_place", PLACE_BITS)
        bit = program.register("trial_bit", PLACE_BITS)
        middle = program.register("middle_knot", _VALUE)
        trial = place | bit
        between = PLACE_BITS - SEGMENT_BITS
        columns = program.count
        program.set(place.eq(0), bit.eq(1 << PLACE_BITS - 1))
        with program.during(bit.any(), columns * PLACE_BITS):
            with program.when(bit[between:].any(), columns * SEGMENT_BITS) as branch:
                knot = program.fetch(self._knots, self._first_knot + trial[between:])
                program.set(middle.eq(knot))
                branch.otherwise()
                program.set(middle.eq((self._low + self._high + 1).shift_right(1)))
            program.tick()
            is_above = named(self._stage.m, "is_above", self._value >= middle)
            program.set_if(is_above, place.eq(trial), self._low.eq(middle))
            program.set_if(~is_above, self._high.eq(middle))
            program.set(bit.eq(bit[1:]))
        return place

    def _emit_curves(self, place: Value) -> None:
        stage = self._stage
        program = stage.program
        product = Cat(times(place, self._curves - 1), Const(0, 1))
        distance = program.register("curve_distance", len(product))
        program.set(distance.eq(product))
        program.tick()
        rising = look_up(stage.m, "rising", RISING, distance[PLACE_BITS - STEP_BITS : PLACE_BITS])
        lower = self._first_curve + distance[PLACE_BITS:]
        stage.emit(program, {"index": lower, "value": ~rising})
        program.tick()
        stage.emit(program, {"index": lower + 1, "value": rising})


class ColumnCurvesHardware(StreamingStage):
    """Codes each column as its value arrives, and keeps nothing of a row."""

    model: ColumnCurves
    sample: WordBuffer
    intake = WordBuffer

    def write_program(self) -> None:
        """A loop over the columns."""
        coder = CurveCoder(self, self.model.coder)
        with self.program.repeat("column", len(self.model.coder.knots)):
            coder.code(self.sample.next_word(self.program))
