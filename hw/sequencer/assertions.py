# amaranth: UnusedElaboratable=no
"""The checks that a simulation makes in every cycle, and those made when a module elaborates."""

from collections.abc import Callable, Iterable

from amaranth import Cat, Elaboratable, Module, Mux, ResetSignal, Value
from amaranth.hdl import Assert

from spikewright.hw.export.verilog import ASSERTIONS, VerilogPlatform


class Assertions(Elaboratable):
    """The invariants of one module. Get them with `Assertions.of(m)`.

    They are a submodule that has no outputs, so the export can leave them out, or hide them from
    synthesis, without touching the logic that they watch.
    """

    def __init__(self) -> None:
        self._invariants: list[tuple[Value, Value, str]] = []
        self._expected: list[tuple[Callable[[], bool], str]] = []

    @classmethod
    def of(cls, m: Module) -> Assertions:
        """The assertions of `m`, which the first call adds to it."""
        if not hasattr(m.submodules, ASSERTIONS):
            m.submodules[ASSERTIONS] = cls()
        assertions: Assertions = m.submodules[ASSERTIONS]
        return assertions

    def add(self, holds: Value, message: str, *, when: Value | int = 1) -> None:
        """Stop a simulation with `message` if `holds` is low in a cycle in which `when` is high.

        Nothing is checked during reset.
        """
        self._invariants.append((when, holds, message))

    def at_most_one(self, flags: Iterable[Value], message: str, *, when: Value | int = 1) -> None:
        """Like `add`, for a cycle in which several of the one-bit `flags` are high."""
        bits = Cat(flags)
        if len(bits) > 1:
            bits = Mux(when, bits, 0)  # so that Verilator gathers them only in those cycles
            self.add((bits & (bits - 1)[: len(bits)]) == 0, message)

    def expect(self, is_done: Callable[[], bool], message: str) -> None:
        """Raise `ValueError(message)` if `is_done()` is still false when the module elaborates."""
        self._expected.append((is_done, message))

    def elaborate(self, platform: object) -> Module:
        """The `Assert` statements, or an empty module for an export that wants none."""
        for is_done, message in self._expected:
            if not is_done():
                raise ValueError(message)
        m = Module()
        if isinstance(platform, VerilogPlatform) and not platform.assertions:
            return m
        for when, holds, message in self._invariants:
            with m.If(when & ~ResetSignal()):
                m.d.sync += Assert(holds, message)
        return m
