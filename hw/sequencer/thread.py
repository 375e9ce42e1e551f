"""The steps that programs and the items of their pipelined loops have in common."""

from abc import ABC, abstractmethod
from typing import Any

from amaranth import Const, Module, Value

from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.operands import as_flag
from spikewright.hw.sequencer.ram import Ram, Request
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.unit import Unit

_ONLY_LANE = Const(0)


class Thread(ABC):
    """A sequence of steps: a `Program`, or an `Item` of one of its loops.

    Each method adds the hardware of one step. Steps share a cycle until a `tick` parts them. In a
    cycle, a memory takes one access and a unit one start. A mistake raises `ValueError`.

    Attributes
    ----------
    m : Module
        The module that the hardware is added to.
    count : Count
        How often the present step runs, as a sum of the model's events.
    """

    m: Module
    count: Count

    @property
    @abstractmethod
    def valid(self) -> Value:
        """High in each cycle in which the present step runs."""

    @abstractmethod
    def tick(self, cycles: int = 1) -> None:
        """Run the steps that follow `cycles` cycles later, which may be zero."""

    @abstractmethod
    def _check_step(self) -> None:
        """Refuse a step that is written where this thread can have none."""

    @abstractmethod
    def _reserve(self, part: Ram | Unit) -> None:
        """Take `part` for this cycle, or refuse if another step has it."""

    def _use(self, part: Ram | Unit) -> None:
        self._check_step()
        self._reserve(part)
        message = f"'{part.name}' is used, but never connected. Call its connect()."
        Assertions.of(self.m).expect(lambda: part.connected, message)

    def set(self, *assignments: Any) -> None:
        """Load registers, as in `set(total.eq(0))`.

        They change at the next tick. Of two loads of one register in a cycle, the later wins.
        """
        self._check_step()
        with self.m.If(self.valid):
            self.m.d.sync += assignments

    def set_if(self, condition: Value, *assignments: Any) -> None:
        """Like `set`, but only if `condition` is not zero."""
        self._check_step()
        with self.m.If(self.valid & as_flag(condition)):
            self.m.d.sync += assignments

    def raise_wire(self, wire: Value) -> None:
        """Drive `wire` high in this cycle. It is low in any cycle in which no step raises it."""
        self._check_step()
        with self.m.If(self.valid):
            self.m.d.comb += wire.eq(1)

    def _access(self, ram: Ram, request: Request) -> None:
        self._use(ram)
        ram.add(request)

    def read(self, ram: Ram, address: Value, lane: Value | None = None) -> None:
        """Read one value, and take no time. After `ram.latency` ticks, `ram.value` holds it.

        `address` is that of the word, and `lane` the value's place in it. A memory with one value
        a word needs no `lane`.
        """
        count = self.count
        lane = _lane_in(ram, lane)
        self._access(ram, Request("read", self.valid, address, lane, words=count, values=count))

    def fetch(self, ram: Ram, address: Value, lane: Value | None = None) -> Any:
        """`read`, and tick `ram.latency` times. Returns `ram.value`."""
        self.read(ram, address, lane)
        self.tick(ram.latency)
        return ram.value

    def read_word(
        self, ram: Ram, address: Value, *, values: Count, part: Value | None = None
    ) -> None:
        """Read a whole word, and take no time. After a tick, `ram.word` holds it.

        `values` counts the values that are wanted from all the words that this step reads. With
        `part`, and a memory that was divided, `ram.part` then holds that part of the word.
        """
        request = Request("read", self.valid, address, words=self.count, values=values, part=part)
        self._access(ram, request)

    def write(self, ram: Ram, address: Value, value: Any, lane: Value | None = None) -> None:
        """Write one value, and take no time. A read in the next cycle finds it.

        `value` may be a dictionary of all its fields. `address` and `lane` are as in `read`.
        """
        packed = ram.pack(value)
        count = self.count
        lane = _lane_in(ram, lane)
        self._access(ram, Request("write", self.valid, address, lane, packed, None, count, count))

    def write_word(
        self, ram: Ram, address: Value, word: Value, mask: Value, *, values: Count
    ) -> None:
        """Write the lanes of `word` whose bits are set in `mask`, which is -1 for all of them.

        It takes no time. `values` counts the values that this step writes, over all its runs.
        """
        request = Request("write", self.valid, address, None, word, mask, self.count, values)
        self._access(ram, request)

    def start(self, unit: Unit, **fields: Any) -> None:
        """Give `unit` its operands by name, and take no time.

        After `unit.latency` ticks, `unit.output` holds the result.
        """
        self._use(unit)
        unit.request(self.valid, self.count, fields)

    def call(self, unit: Unit, **fields: Any) -> Any:
        """`start`, and tick `unit.latency` times. Returns `unit.output`."""
        self.start(unit, **fields)
        self.tick(unit.latency)
        return unit.output


def _lane_in(ram: Ram, lane: Value | None) -> Value:
    if lane is None and ram.lanes > 1:
        raise ValueError(f"A word of '{ram.name}' has {ram.lanes} values. Give the lane of one.")
    return _ONLY_LANE if lane is None else lane
