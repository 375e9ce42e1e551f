"""A core behind a UART."""

from types import SimpleNamespace
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.shell import commands
from spikewright.hw.shell.core import ports_of
from spikewright.hw.shell.receive_buffer import ReceiveBuffer
from spikewright.hw.shell.uart import Uart


class Bridge(wiring.Component):
    """Turns the byte commands on a UART into accesses and packets for the core.

    Commands are carried out one at a time, and later ones wait in a buffer. A command that stops
    half way is dropped, and its packet is ended with a wrong length. While control.run is 0, a
    packet is discarded and answered with all ones.

    `core` names the core's Verilog module. `clock_hz` sets the length of a bit. `buffer_bytes` is
    a power of two, and an empty packet is answered with its complement. `input_bytes` is the
    width of the core's s_axis.
    """

    def __init__(
        self, *, core: str, clock_hz: float, buffer_bytes: int = 2048, input_bytes: int = 1
    ) -> None:
        self._input_bytes = input_bytes
        self._core = core
        self._clock_hz = clock_hz
        self._buffer_bytes = buffer_bytes
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def _add_core(self, m: Module) -> SimpleNamespace:
        ports = ports_of(self._input_bytes)
        pins = {name: Signal(port.shape, name=name) for name, port in ports.items()}
        wires = [
            ("i" if port.flow == In else "o", name, pins[name]) for name, port in ports.items()
        ]
        m.submodules.core = Instance(self._core, *wires, i_clk=ClockSignal(), i_rst=ResetSignal())
        return SimpleNamespace(**pins)

    def _send_bytes(self, m: Module, core: Any, byte: Value, offers: Value) -> Value:
        """Gather the bytes that are offered into the core's beats. Returns that one is taken."""
        if self._input_bytes == 1:
            m.d.comb += [core.s_axis_tdata.eq(byte), core.s_axis_tvalid.eq(offers)]
            return core.s_axis_tready
        earlier = Signal(8 * (self._input_bytes - 1), reset_less=True)
        held = Signal(self._input_bytes - 1)  # a bit for each byte of `earlier`
        ends_beat = held[-1] | core.s_axis_tlast
        is_taken = ~ends_beat | core.s_axis_tready
        lanes = (Mux(bit, earlier.word_select(n, 8), byte) for n, bit in enumerate(held))
        m.d.comb += [core.s_axis_tdata.eq(Cat(*lanes, byte)), core.s_axis_tkeep.eq(Cat(1, held))]
        m.d.comb += core.s_axis_tvalid.eq(offers & ends_beat)
        with m.If(offers & is_taken):
            m.d.sync += [earlier.eq(core.s_axis_tdata), held.eq(Mux(ends_beat, 0, Cat(1, held)))]
        return is_taken

    def elaborate(self, platform: object) -> Module:
        m = Module()
        uart = Uart(divisor=round(self._clock_hz / commands.BAUD))
        buffer = ReceiveBuffer(depth=self._buffer_bytes)
        m.submodules.uart = uart
        m.submodules.buffer = buffer
        wiring.connect(m, uart.received, buffer.i)
        core = self._add_core(m)
        byte = buffer.o.payload
        arrives = buffer.o.valid

        is_sample = Signal(reset_less=True)
        is_write = Signal(reset_less=True)
        index = Signal(8, reset_less=True)
        count = Signal(8 * commands.COUNT_BYTES, reset_less=True)  # words or bytes still to come
        word = Signal(32, reset_less=True)  # shifts bytes in from the host, and out to it
        place = Signal(2, reset_less=True)  # bytes of the word so far
        failed = Signal(reset_less=True)
        accepted = Signal(reset_less=True)  # the core was running when the packet began
        cut_off = Signal(reset_less=True)  # the host fell silent within a packet
        silence_bits = int(self._clock_hz * commands.SILENCE_SECONDS).bit_length()
        silence = Signal(silence_bits)  # cycles spent waiting for a byte
        silent = silence[-1]
        address = Cat(Const(0, 2), index)
        m.d.comb += [
            uart.rx.eq(self.rx),
            self.tx.eq(uart.tx),
            uart.sent.payload.eq(word),
            core.s_axil_awaddr.eq(address),
            core.s_axil_araddr.eq(address),
            core.s_axil_wdata.eq(word),
            core.s_axil_wstrb.eq(-1),
            core.s_axil_bready.eq(1),
            core.s_axil_rready.eq(1),
            # A packet that was cut off ends at any length but the one that was announced.
            core.s_axis_tlast.eq((count == 1) ^ cut_off),
            core.m_axis_tready.eq(1),
        ]
        m.d.sync += silence.eq(0)
        offers = Signal()
        # The byte comes from a register, since the RAM's output comes late.
        is_taken = self._send_bytes(m, core, word[-8:], offers)

        # Adding all ones subtracts 1. With one signal as both that addend and the choice between
        # counting and loading, each bit fits one LUT of an iCE40, where it would take two.
        changes_count = Signal()
        counts_down = Signal(init=1)
        with m.If(changes_count):
            less_one = count + counts_down.replicate(len(count))
            m.d.sync += count.eq(Mux(counts_down, less_one, word[len(index) :]))

        # One multiplexer for all sources of the word is smaller than an assignment in each state.
        shifts = Signal()
        takes_answer = Signal()
        refuses = Signal()
        is_empty = Signal()
        with m.If(shifts | takes_answer | refuses):
            with m.If(refuses):
                m.d.sync += word.eq(Mux(is_empty, ~self._buffer_bytes, -1))
            with m.Else():
                answer = Mux(is_sample, core.m_axis_tdata, core.s_axil_rdata)
                m.d.sync += word.eq(Mux(shifts, Cat(word[8:], byte), answer))

        def listen() -> None:
            m.d.comb += buffer.o.ready.eq(1)
            with m.If(~arrives):
                m.d.sync += silence.eq(silence + 1)

        def shift_word() -> None:
            m.d.comb += shifts.eq(1)
            m.d.sync += place.eq(place + 1)

        def collect_word(then: str) -> None:
            listen()
            with m.If(arrives):
                shift_word()
                with m.If(place.all()):
                    m.next = then
            with m.Elif(silent):
                m.next = "letter"

        with m.FSM():
            with m.State("letter"):
                m.d.comb += buffer.o.ready.eq(1)
                m.d.sync += [
                    is_sample.eq(byte == commands.SAMPLE),
                    is_write.eq(byte == commands.WRITE),
                    place.eq(0),
                    failed.eq(0),
                ]
                with m.If(arrives & byte.matches(commands.WRITE, commands.READ, commands.SAMPLE)):
                    m.next = "header"
            with m.State("header"):
                collect_word("start")
            with m.State("start"):
                m.d.comb += changes_count.eq(1)
                m.d.comb += counts_down.eq(0)
                m.d.sync += index.eq(word)
                m.d.sync += accepted.eq(core.s_axis_tready)
                m.next = "next"
            with m.State("next"):
                with m.If(is_sample & (count == 0)):
                    m.d.comb += refuses.eq(1)
                    m.d.comb += is_empty.eq(1)
                    m.next = "reply"
                with m.Elif(is_sample):
                    m.next = "packet"
                with m.Elif(count == 0):
                    m.next = "status"
                with m.Else():
                    m.d.comb += changes_count.eq(1)
                    with m.If(is_write):
                        m.next = "data"
                    with m.Else():
                        m.next = "read"
            with m.State("data"):
                collect_word("write")
            with m.State("write"):
                m.d.comb += core.s_axil_awvalid.eq(~core.s_axil_bvalid)
                m.d.comb += core.s_axil_wvalid.eq(~core.s_axil_bvalid)
                with m.If(core.s_axil_bvalid):
                    m.d.sync += failed.eq(failed | core.s_axil_bresp.any())
                    m.next = "next"
            with m.State("read"):
                m.d.comb += core.s_axil_arvalid.eq(1)
                with m.If(core.s_axil_arready):
                    m.next = "fetch"
            with m.State("fetch"):
                m.d.comb += takes_answer.eq(1)
                with m.If(core.s_axil_rvalid):
                    m.d.sync += failed.eq(failed | core.s_axil_rresp.any())
                    m.next = "reply"
            with m.State("packet"):
                listen()
                m.d.comb += shifts.eq(1)
                m.d.sync += cut_off.eq(~arrives)
                with m.If(arrives | silent):
                    m.next = "beat"
            with m.State("beat"):
                m.d.comb += offers.eq(accepted)
                with m.If(is_taken | ~accepted):  # a front end pauses between rows
                    m.d.comb += changes_count.eq(1)
                    with m.If(core.s_axis_tlast):
                        m.next = "result"
                    with m.Elif(~cut_off):
                        m.next = "packet"
            with m.State("result"):
                m.d.comb += refuses.eq(~accepted)
                m.d.comb += takes_answer.eq(1)
                with m.If(core.m_axis_tvalid | ~accepted):
                    m.next = "reply"
            with m.State("reply"):
                m.d.comb += uart.sent.valid.eq(1)
                with m.If(uart.sent.ready):
                    shift_word()
                    with m.If(place.all() & is_sample):
                        m.next = "letter"
                    with m.Elif(place.all()):
                        m.next = "next"
            with m.State("status"):
                m.d.comb += uart.sent.valid.eq(1)
                m.d.comb += uart.sent.payload.eq(failed)
                with m.If(uart.sent.ready):
                    m.next = "letter"
        return m
