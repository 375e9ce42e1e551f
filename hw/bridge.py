"""A core behind a UART."""

from types import SimpleNamespace

from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.core import commands
from spikewright.hw.core.core import PORTS
from spikewright.hw.uart import Uart


class Bridge(wiring.Component):
    """Turns the byte commands on a UART into accesses and packets for the core.

    A command that stops half way is dropped, and its packet is ended with a wrong length. While
    control.run is 0, a packet is discarded and answered with all ones.
    """

    def __init__(self, *, core: str, clock_hz: float) -> None:
        self._core, self._clock_hz = core, clock_hz
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def _add_core(self, m: Module) -> SimpleNamespace:
        pins = {name: Signal(port.shape, name=name) for name, port in PORTS.items()}
        wires = [
            ("i" if port.flow == In else "o", name, pins[name]) for name, port in PORTS.items()
        ]
        m.submodules.core = Instance(self._core, *wires, i_clk=ClockSignal(), i_rst=ResetSignal())
        return SimpleNamespace(**pins)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.uart = uart = Uart(divisor=round(self._clock_hz / commands.BAUD))
        core, byte, arrives = self._add_core(m), uart.received.payload, uart.received.valid
        letter, index, word = Signal(8), Signal(8), Signal(32)
        count, place = Signal(8 * commands.COUNT_BYTES), Signal(2)  # bytes of a word so far
        failed, accepted, ending = Signal(), Signal(), Signal()
        silence = Signal(int(self._clock_hz * commands.SILENCE_SECONDS).bit_length())
        silent, address = silence[-1], Cat(Const(0, 2), index)
        m.d.comb += [uart.rx.eq(self.rx), self.tx.eq(uart.tx), uart.sent.payload.eq(word)]
        m.d.comb += [core.s_axil_awaddr.eq(address), core.s_axil_araddr.eq(address)]
        m.d.comb += [core.s_axil_wdata.eq(word), core.s_axil_wstrb.eq(-1)]
        m.d.comb += [core.s_axis_tdata.eq(byte), core.s_axis_tlast.eq(count == 1)]
        m.d.comb += [core.s_axil_bready.eq(1), core.s_axil_rready.eq(1), core.m_axis_tready.eq(1)]
        m.d.sync += silence.eq(0)

        def listen() -> None:
            with m.If(~arrives):
                m.d.sync += silence.eq(silence + 1)

        def collect_word(then: str) -> None:
            listen()
            with m.If(arrives):
                m.d.sync += [word.eq(Cat(word[8:], byte)), place.eq(place + 1)]
                with m.If(place.all()):
                    m.next = then
            with m.Elif(silent):
                m.next = "letter"

        with m.FSM():
            with m.State("letter"):
                m.d.sync += [letter.eq(byte), place.eq(0), failed.eq(0), ending.eq(0)]
                with m.If(arrives & byte.matches(commands.WRITE, commands.READ, commands.SAMPLE)):
                    m.next = "header"
            with m.State("header"):
                collect_word("start")
            with m.State("start"):
                m.d.sync += [Cat(index, count).eq(word), accepted.eq(core.s_axis_tready)]
                m.next = "next"
            with m.State("next"):
                with m.If(letter == commands.SAMPLE):
                    m.next = "packet"
                with m.Elif(count == 0):
                    m.d.sync += [word.eq(failed), place.eq(-1), ending.eq(1)]
                    m.next = "reply"
                with m.Else():
                    m.d.sync += count.eq(count - 1)
                    with m.If(letter == commands.WRITE):
                        m.next = "data"
                    with m.Else():
                        m.next = "read"
            with m.State("data"):
                collect_word("write")
            with m.State("write"):
                m.d.comb += [core.s_axil_awvalid.eq(~core.s_axil_bvalid)]
                m.d.comb += [core.s_axil_wvalid.eq(~core.s_axil_bvalid)]
                with m.If(core.s_axil_bvalid):
                    m.d.sync += failed.eq(failed | core.s_axil_bresp.any())
                    m.next = "next"
            with m.State("read"):
                m.d.comb += core.s_axil_arvalid.eq(1)
                with m.If(core.s_axil_arready):
                    m.next = "fetch"
            with m.State("fetch"):
                with m.If(core.s_axil_rvalid):
                    m.d.sync += [word.eq(core.s_axil_rdata)]
                    m.d.sync += failed.eq(failed | core.s_axil_rresp.any())
                    m.next = "reply"
            with m.State("packet"):
                listen()
                with m.If(count == 0):
                    m.d.sync += [word.eq(-1), ending.eq(1)]
                    m.next = "reply"
                with m.Elif(arrives | ending):
                    m.d.comb += core.s_axis_tvalid.eq(accepted)
                    m.d.sync += count.eq(count - 1)
                    with m.If(accepted & core.s_axis_tlast):
                        m.next = "result"
                with m.Elif(silent):
                    m.d.sync += [count.eq(Mux(count == 1, 2, 1)), ending.eq(1)]
            with m.State("result"):
                with m.If(core.m_axis_tvalid):
                    m.d.sync += [word.eq(core.m_axis_tdata), ending.eq(1)]
                    m.next = "reply"
            with m.State("reply"):
                m.d.comb += uart.sent.valid.eq(1)
                with m.If(uart.sent.ready):
                    m.d.sync += [word.eq(Cat(word[8:], byte)), place.eq(place + 1)]
                    with m.If(place.all() & ending):
                        m.next = "letter"
                    with m.Elif(place.all()):
                        m.next = "next"
        return m
