"""The units of the front end `filter-bank`. Each mirrors `model.stages.filter_bank.units`."""

from amaranth import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import named
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.filter_bank import units
from spikewright.model.stages.filter_bank.units import (
    INPUT_SHIFT,
    LOG_FRACTION,
    STATE_BITS,
    TUNING_FRACTION,
)

DRIVE = signed(17)


class Resonator(Block):
    """One step of a band-pass filter, and the sum of its output's size.

    Parameters: `total_bits` is the width of that sum. The filter's Q is 2**`damping`.
    Ports: `i` takes the input `drive`, the band's `tuning`, and its state: `low`, `band` and
        `total`. `o` gives the new state. It wraps, which no signal can make it do.
    Latency: 5 cycles.
    """

    latency = 5

    def __init__(self, *, total_bits: int, damping: int) -> None:
        self._damping = damping
        self._state = {"low": signed(STATE_BITS), "band": signed(STATE_BITS), "total": total_bits}
        super().__init__(
            {"drive": DRIVE, "tuning": TUNING_FRACTION + 1, **self._state}, self._state
        )

    def model(self, drive: int, tuning: int, low: int, band: int, total: int) -> Fields:
        low, band = units.resonate(drive, tuning, low, band, self._damping)
        exact = {"low": low, "band": band, "total": units.rectify(total, band)}
        return {name: Const(exact[name], shape).value for name, shape in self._state.items()}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        first = self.cut(
            m,
            step=(item.tuning * item.band).shift_right(TUNING_FRACTION),
            damped=item.drive.shift_left(INPUT_SHIFT) - item.band.shift_right(self._damping),
            **{name: item[name] for name in ("tuning", *self._state)},
        )
        low = named(m, "low", first.low + first.step)
        second = self.cut(
            m,
            low=low[:STATE_BITS],
            high=first.damped - low,
            band=first.band,
            total=first.total,
            tuning=first.tuning,
        )
        third = self.cut(
            m,
            step=(second.tuning * second.high).shift_right(TUNING_FRACTION),
            low=second.low,
            band=second.band,
            total=second.total,
        )
        last = self.cut(m, band=third.band + third.step, low=third.low, total=third.total)
        return {
            "low": last.low,
            "band": last.band,
            "total": last.total + abs(last.band)[INPUT_SHIFT:],
        }


class Compressor(Block):
    """A sum as its logarithm, in eighths of an octave.

    Parameters: `total_bits` is the width of the sum.
    Ports: `i` takes `total`, and `o` gives `level`.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, total_bits: int) -> None:
        self._total_bits = total_bits
        highest = units.compress((1 << total_bits) - 1)
        super().__init__({"total": total_bits}, {"level": bits_for(highest)})

    def model(self, total: int) -> Fields:
        return {"level": units.compress(total)}

    def boundaries(self) -> list[int]:
        starts = (eighths << bit for bit in range(self._total_bits) for eighths in (8, 9, 15))
        return [start - (1 << LOG_FRACTION) for start in starts]

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        lifted = self.cut(m, lifted=item.total + (1 << LOG_FRACTION)).lifted
        level: Value = Const(0)
        for octave in range(len(lifted) - LOG_FRACTION):
            top = octave + LOG_FRACTION
            level = Mux(lifted[top], Cat(lifted[octave:top], Const(octave)), level)
        return {"level": level}
