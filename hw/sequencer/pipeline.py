"""The body of a pipelined loop, written as the steps that one item takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.ram import Ram, Request
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.thread import Thread


class _Pulse:
    """A valid bit, with a register for each later stage that asks for it."""

    def __init__(self, m: Module, name: str, valid: Value, stage: int, running: Value) -> None:
        self.m = m
        self.name = name
        self.running = running
        self.stages = {stage: named(m, f"{name}_valid_{stage}", valid)}

    def at(self, stage: int) -> Value:
        if stage not in self.stages:
            before = self.at(stage - 1)
            later = Signal(name=f"{self.name}_valid_{stage}")
            with self.m.If(self.running):  # lets the clock stop while the loop is idle
                self.m.d.sync += later.eq(before)
            self.stages[stage] = later
        return self.stages[stage]


class Item(Thread):
    """`item[name]` is a value of this item, carried to whichever later stage reads it.

    A new item starts every `spacing` cycles, so a register holds its value for that many stages. A
    function in place of a value is called at each use, where that is cheaper than carrying it.
    """

    def __init__(
        self, m: Module, name: str, valid: Value, running: Value, spacing: int, count: Count
    ) -> None:
        self.m = m
        self.name = name
        self.spacing = spacing
        self.count = count
        self.stage = 0
        self._pulse = _Pulse(m, name, valid, 0, running)
        self._fields: dict[str, tuple[Any, int, _Pulse]] = {}  # value, its last stage, its pulse
        self._slots: set[tuple[str, int]] = set()

    @property
    def valid(self) -> Value:
        return self._pulse.at(self.stage)

    def tick(self, cycles: int = 1) -> None:
        self.stage += cycles

    def has(self, name: str) -> bool:
        return name in self._fields

    def __setitem__(self, name: str, value: Any) -> None:
        self._fields[name] = (value, self.stage, self._pulse)

    def __getitem__(self, name: str) -> Any:
        value, stage, pulse = self._fields[name]
        if isinstance(value, FunctionType):
            return value()
        while stage < self.stage and not isinstance(value, int):
            shape = (value if isinstance(value, data.View) else Value.cast(value)).shape()
            held = Signal(shape, name=f"{self.name}_{name}_{stage + 1}", reset_less=True)
            enable = pulse.at(stage)
            with self.m.If(enable):
                self.m.d.sync += held.eq(value)
            value = held
            stage = stage + self.spacing
        self._fields[name] = (value, stage, pulse)
        return value

    @contextmanager
    def when(self, condition: Value, count: Count) -> Iterator[None]:
        """Only some items take these steps, but all wait for them.

        A value that is set here is meaningless for the other items.
        """
        outer = self._pulse
        total = self.count
        self._pulse = _Pulse(self.m, self.name, self.valid & condition, self.stage, outer.running)
        self.count = count
        yield
        self._pulse = outer
        self.count = total

    def _access(self, ram: Ram, request: Request) -> None:
        self._slots.add((ram.name, self.stage % self.spacing))
        super()._access(ram, request)

    def wait_for(self, ram: Ram) -> None:
        """Go on in a cycle in which no other item has the memory's port."""
        assert self.spacing > 1
        self.tick((ram.name, self.stage % self.spacing) in self._slots)
