"""The body of a pipelined loop, written as the steps that one item takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.operands import as_flag, check_at_least, check_unconditional
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.reservations import Arms, Reservation
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.sequencer.unit import Unit


class _Pulse:
    """A valid bit, with a register for each later stage that asks for it."""

    def __init__(self, m: Module, name: str, valid: Value, stage: int, running: Value) -> None:
        self.m = m
        self.name = name
        self.running = running
        self.stages = {stage: named(m, f"{name}_valid_{stage}", valid)}

    def at(self, stage: int) -> Value:
        for before in range(max(self.stages), stage):
            check_unconditional(self.m, f"The `valid` of loop '{self.name}'")
            later = Signal(name=f"{self.name}_valid_{before + 1}")
            with self.m.If(self.running):  # lets the clock stop while the loop is idle
                self.m.d.sync += later.eq(self.stages[before])
            self.stages[before + 1] = later
        return self.stages[stage]


@dataclass
class _Field:
    value: Any
    stage: int  # the last in which `value` is still this item's
    pulse: _Pulse  # of the items that have it
    arms: Arms


class Item(Thread):
    """One pass through the body of a pipelined loop. `Program.each` makes it.

    Items overlap, so a signal such as `ram.value` soon belongs to the next one. A field keeps a
    value with its item: `item["x"] = value` sets it, and `item["x"]` reads it at that tick or any
    later one, through a register for each `spacing` ticks between. A function in place of a value
    is called at each read, where that is cheaper than carrying its result.

    Every item has the fields `index`, and `last`, which is high for the loop's last item.

    Attributes
    ----------
    name : str
        The loop's name, which starts the names of its signals.
    spacing : int
        The cycles from one item to the next. Steps whose distance is a multiple of it run in the
        same cycle, for different items, and so cannot share a memory or a unit.
    stage : int
        The ticks so far.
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
        self._fields: dict[str, _Field] = {}
        self._arms: Arms = ()
        self._reserved: list[Reservation] = []
        self._closed = False

    @property
    def valid(self) -> Value:
        """High in each cycle in which an item is at the present step."""
        self._check_open()
        return self._pulse.at(self.stage)

    def close(self) -> None:
        """Refuse any further step or field. `Program.each` calls it where the body ends."""
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(
                f"The item of loop '{self.name}' is used after the loop. Keep what is needed in "
                "a register."
            )

    def _check_step(self) -> None:
        self._check_open()
        check_unconditional(self.m, f"A step of loop '{self.name}'")

    def tick(self, cycles: int = 1) -> None:
        """Run the steps that follow `cycles` cycles later, which may be zero."""
        self._check_step()
        check_at_least("The cycles of a tick", cycles, 0)
        self.stage += cycles

    def has(self, name: str) -> bool:
        """Whether the field `name` has been set."""
        return name in self._fields

    def __setitem__(self, name: str, value: Any) -> None:
        self._check_step()
        self._fields[name] = _Field(value, self.stage, self._pulse, self._arms)

    def __getitem__(self, name: str) -> Any:
        self._check_open()
        what = f"The field '{name}' of loop '{self.name}'"
        if name not in self._fields:
            raise ValueError(f"{what} is read before it is set.")
        field = self._fields[name]
        if field.arms != self._arms[: len(field.arms)]:
            raise ValueError(
                f"{what} is read outside the `when` that set it, where only some items have it. "
                "Set it after the `when`, with a Mux."
            )
        if callable(field.value):
            return field.value()
        while field.stage < self.stage and not isinstance(field.value, int):
            check_unconditional(self.m, what)
            value = field.value
            shape = (value if isinstance(value, data.View) else Value.cast(value)).shape()
            held = Signal(shape, name=f"{self.name}_{name}_{field.stage + 1}", reset_less=True)
            with self.m.If(field.pulse.at(field.stage)):
                self.m.d.sync += held.eq(value)
            field.value = held
            field.stage += self.spacing
        return field.value

    @contextmanager
    def when(self, condition: Value, count: Count) -> Iterator[None]:
        """Only the items for which `condition` is not zero take the steps inside.

        All items wait for the ticks inside, so they stay in order. `count` says how many items
        take the steps. A field that is set inside can be read only inside.
        """
        self._check_step()
        outer = self._pulse
        total = self.count
        chosen = self.valid & as_flag(condition)
        self._pulse = _Pulse(self.m, self.name, chosen, self.stage, outer.running)
        self._arms += (object(),)
        self.count = count
        yield
        self._pulse = outer
        self._arms = self._arms[:-1]
        self.count = total

    def _reserved_at(self, stage: int) -> list[Reservation]:
        return [each for each in self._reserved if (each.stage - stage) % self.spacing == 0]

    def _reserve(self, part: Ram | Unit) -> None:
        for each in self._reserved_at(self.stage):
            if each.clashes(part, self._arms):
                raise ValueError(
                    f"Loop '{self.name}' uses '{part.name}' twice in one cycle: after "
                    f"{each.stage} and {self.stage} ticks, with a spacing of {self.spacing}. "
                    "Give each use a cycle of the spacing, and call wait_for before the second."
                )
        self._reserved.append(Reservation(part, self._arms, self.stage))

    def wait_for(self, part: Ram | Unit) -> None:
        """Tick until no earlier step of any item uses the memory or unit `part`, if one does now.

        That takes fewer than `spacing` ticks. The wait is fixed when the loop is built.
        """
        for cycles in range(self.spacing):
            if all(each.part is not part for each in self._reserved_at(self.stage + cycles)):
                self.tick(cycles)
                return
        raise ValueError(
            f"Loop '{self.name}' already uses '{part.name}' in every cycle. Raise its spacing "
            f"to {self.spacing + 1}."
        )
