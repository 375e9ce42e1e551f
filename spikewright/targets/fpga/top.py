"""A board's top level: its clock, a reset at power-on, and the bridge."""

from fractions import Fraction

from amaranth import ClockDomain, Const, Instance, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.shell.bridge import Bridge
from spikewright.targets.fpga.boards import Board

_VCO_MHZ = 600


class Top(wiring.Component):
    """The core and its UART bridge on a board.

    `core` names the core's Verilog module, `clock_mhz` is one of the board's clocks,
    `buffer_bytes` is the size of the bridge's receive buffer, and `input_bytes` the width of the
    core's `s_axis`.
    """

    def __init__(
        self, *, board: Board, core: str, clock_mhz: int, buffer_bytes: int, input_bytes: int = 1
    ) -> None:
        self._board = board
        self._clock_mhz = clock_mhz
        self._bridge = Bridge(
            core=core, clock_hz=clock_mhz * 1e6, buffer_bytes=buffer_bytes, input_bytes=input_bytes
        )
        super().__init__(
            {"oscillator": In(1), "rx": In(1, init=1), "tx": Out(1, init=1)}
            | {name: Out(1) for name in board.driven_high}
            | {name: In(1) for name in board.pulled_up}
        )

    def _multiply_clock(self, m: Module, clock: Signal) -> Signal:
        locked = Signal()
        ratio = Fraction(self._clock_mhz, self._board.oscillator_mhz)
        divider = _VCO_MHZ // self._clock_mhz
        m.submodules.pll = Instance(
            "EHXPLLL",
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            p_CLKI_DIV=ratio.denominator,
            p_CLKFB_DIV=ratio.numerator,
            p_CLKOP_DIV=divider,
            p_CLKOP_CPHASE=divider - 1,
            p_CLKOP_ENABLE="ENABLED",
            p_FEEDBK_PATH="CLKOP",
            i_CLKI=self.oscillator,
            i_CLKFB=clock,
            i_RST=0,
            i_STDBY=0,
            o_CLKOP=clock,
            o_LOCK=locked,
        )
        return locked

    def elaborate(self, platform: object) -> Module:
        """Make the clock and the power-on reset, and join the bridge to the pins."""
        m = Module()
        m.domains.sync = sync = ClockDomain()
        steady = Const(1)
        if self._clock_mhz == self._board.oscillator_mhz:
            m.d.comb += sync.clk.eq(self.oscillator)
        else:
            steady = self._multiply_clock(m, sync.clk)
        # An FPGA's registers start at zero. An iCE40's RAM needs some microseconds more.
        age = Signal(9, reset_less=True)
        m.d.sync += age.eq(age + (steady & ~age[-1]))
        m.d.comb += sync.rst.eq(~age[-1])
        m.submodules.bridge = self._bridge
        m.d.comb += [self._bridge.rx.eq(self.rx), self.tx.eq(self._bridge.tx)]
        m.d.comb += [getattr(self, name).eq(1) for name in self._board.driven_high]
        return m
