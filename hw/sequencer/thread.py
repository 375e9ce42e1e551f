"""What a pulse can do in the cycle that it stands for: the steps of programs and of pipelines."""

from abc import ABC, abstractmethod
from typing import Any

from amaranth import Const, Module, Value

from spikewright.hw.sequencer.ram import Ram, Request
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.unit import Unit

_ONLY_LANE = Const(0)


class Thread(ABC):
    """`valid` is high in each cycle that reaches this step, and `count` says how often that is."""

    m: Module
    count: Count

    @property
    @abstractmethod
    def valid(self) -> Value: ...

    @abstractmethod
    def tick(self, cycles: int = 1) -> None:
        """Go on that many cycles later."""

    def set(self, *assignments: Any) -> None:
        """Load registers. They change at the next tick."""
        with self.m.If(self.valid):
            self.m.d.sync += assignments

    def set_if(self, condition: Value, *assignments: Any) -> None:
        with self.m.If(self.valid & condition):
            self.m.d.sync += assignments

    def raise_wire(self, wire: Value) -> None:
        """Drive a wire high in this cycle."""
        with self.m.If(self.valid):
            self.m.d.comb += wire.eq(1)

    def _access(self, ram: Ram, request: Request) -> None:
        ram.requests.append(request)

    def read(self, ram: Ram, address: Value, lane: Value = _ONLY_LANE) -> None:
        """After `ram.latency` ticks, `ram.value` holds the value."""
        count = self.count
        self._access(ram, Request("read", self.valid, address, lane, words=count, values=count))

    def fetch(self, ram: Ram, address: Value, lane: Value = _ONLY_LANE) -> Any:
        self.read(ram, address, lane)
        self.tick(ram.latency)
        return ram.value

    def read_word(self, ram: Ram, address: Value, *, values: Count) -> None:
        """After a tick, `ram.word` holds the word. `values` counts the lanes that are wanted."""
        self._access(ram, Request("read", self.valid, address, words=self.count, values=values))

    def write(self, ram: Ram, address: Value, value: Any, lane: Value = _ONLY_LANE) -> None:
        packed = ram.pack(value)
        count = self.count
        self._access(ram, Request("write", self.valid, address, lane, packed, None, count, count))

    def write_word(
        self, ram: Ram, address: Value, word: Value, mask: Value, *, values: Count
    ) -> None:
        request = Request("write", self.valid, address, None, word, mask, self.count, values)
        self._access(ram, request)

    def start(self, unit: Unit, **fields: Any) -> None:
        unit.request(self.valid, self.count, fields)

    def call(self, unit: Unit, **fields: Any) -> Any:
        self.start(unit, **fields)
        self.tick(unit.latency)
        return unit.output
