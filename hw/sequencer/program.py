"""A stage's controller, written as a program: one pulse walks through its steps and loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl._ast import Statement

from spikewright.hw.blocks.logic import any_of, named
from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.loop_counter import Loop, LoopCounter
from spikewright.hw.sequencer.operands import (
    as_flag,
    check_at_least,
    check_unconditional,
    constant_of,
    loop_bound,
)
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.reservations import Arms, Reservation
from spikewright.hw.sequencer.schedule import NEVER, Count, event
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.sequencer.unit import Unit


@dataclass
class _Procedure:
    body: Callable[[], None]
    entry: Signal
    returns: Signal
    calls: list[Value] = field(default_factory=list)
    # What it uses in the cycle in which it returns. None while it is being built.
    last_reserved: list[Reservation] | None = None


@dataclass
class _Path:
    """Where the pulse is on one way through a `when`."""

    pulse: Value
    count: Count
    reserved: list[Reservation]


@dataclass(frozen=True)
class Branch:
    """What `Program.when` yields. The steps after `otherwise()` run if its condition is zero."""

    otherwise: Callable[[], None]


class Program(Thread):
    """A controller, written as steps in the order in which they run.

    One pulse walks through a flip-flop for each tick, and a step runs when the pulse reaches it.
    Drive `pulse` and set `count` before the first step, and call `finish` after the last.

    Parameters
    ----------
    m : Module
        The module that the hardware is added to.
    awake : Value
        Must be high from the cycle in which the pulse enters until it has left, except while the
        pulse rests in a `wait` or a loop. While it is low, the controller's clock can stop.

    Attributes
    ----------
    pulse : Value
        The pulse at the present step. At first it is the program's input: raise it for one cycle
        to start a run, once the run before has left its last step.
    count : Count
        How often the present step runs. At first, how often the program does.
    cycles : Count
        The cycles from the first step to the present one, over all runs. A `wait` counts as one.
    call_counts : dict of str to Count
        What each event `calls of <procedure>` in those counts stands for.
    """

    def __init__(self, m: Module, awake: Value) -> None:
        self.m = m
        self.pulse: Value = Signal(name="begins")
        self.count = NEVER
        self.cycles = NEVER
        self.call_counts: dict[str, Count] = {}
        self._begins = self.pulse
        self._awake = as_flag(awake)
        self._section = "core"
        self._moves = Signal(name="program_moves")
        self._counter = LoopCounter()
        self._procedures: dict[str, _Procedure] = {}
        self._places: list[tuple[Signal, Value]] = []  # the pulse's registers, and their inputs
        self._arms: Arms = ()
        self._reserved: list[Reservation] = []  # of the present cycle
        self._open_loop: str | None = None
        self._finished = False
        Assertions.of(m).expect(lambda: self._finished, "A program lacks its call of finish().")

    @property
    def valid(self) -> Value:
        """High in each cycle in which the present step runs."""
        return self.pulse

    def register(self, name: str, shape: object = 1) -> Signal:
        """A register of `shape` with no reset, so the program must load it before it reads it."""
        return Signal(shape, name=name, reset_less=True)

    def _check_step(self) -> None:
        if self._finished:
            raise ValueError("The program has a step after finish(). Call finish() last.")
        if self._open_loop is not None:
            raise ValueError(
                f"The body of loop '{self._open_loop}' has a step or a loop of the program. Use "
                "the item's steps there, or make the outer loop a `repeat`."
            )
        check_unconditional(self.m, "A step of a program")

    def _is_reserved(self, part: object) -> bool:
        return any(each.clashes(part, self._arms) for each in self._reserved)

    def _reserve(self, part: Ram | Unit) -> None:
        if self._is_reserved(part):
            raise ValueError(
                f"The program uses '{part.name}' twice in one cycle. Put a tick between the two."
            )
        self._reserved.append(Reservation(part, self._arms))

    def _note_loads(self, assignments: tuple[Any, ...]) -> None:
        for assignment in Statement.cast(assignments):
            self._reserved += [Reservation(each, self._arms) for each in assignment._lhs_signals()]

    def set(self, *assignments: Any) -> None:
        """Load registers, as `Thread.set` does. A loop that they bound must wait for a tick."""
        super().set(*assignments)
        self._note_loads(assignments)

    def set_if(self, condition: Value, *assignments: Any) -> None:
        """Like `set`, but only if `condition` is not zero."""
        super().set_if(condition, *assignments)
        self._note_loads(assignments)

    def _delay(self, pulse: Value, later: Signal, *, is_place: bool = True) -> None:
        with self.m.If(self._moves):  # lets the clock stop while a loop runs or a sample arrives
            self.m.d.sync += later.eq(pulse)
        if is_place:
            self._places.append((later, pulse))
        self._reserved = []

    def tick(self, cycles: int = 1) -> None:
        """Run the steps that follow `cycles` cycles later. Each cycle costs a flip-flop."""
        self._check_step()
        check_at_least("The cycles of a tick", cycles, 0)
        for _ in range(cycles):
            later = Signal(name=f"{self._section}_step")
            self._delay(self.pulse, later)
            self.pulse = later
        self.cycles += self.count * cycles

    def _hold_until(self, name: str, ends: Value, *, is_place: bool = True) -> Signal:
        """The pulse rests in the register that is returned, and goes on when `ends`."""
        held = Signal(name=name)
        self._delay(self.pulse | (held & ~ends), held, is_place=is_place)
        self.pulse = named(self.m, f"{name}_ends", held & ends)
        return held

    def wait(self, name: str, condition: Value) -> Value:
        """Go on in the first later cycle in which `condition` is not zero.

        `name` is that of the register in which the pulse rests. Returns a flag that is high in
        each cycle after the first that this costs, which `cycles` does not count.
        """
        self._check_step()
        holds = as_flag(condition)
        self.cycles += self.count
        return self._hold_until(name, holds) & ~holds

    @contextmanager
    def when(self, condition: Value, count: Count) -> Iterator[Branch]:
        """Run the steps inside only if `condition` is not zero, which is so `count` times.

        The choice takes no cycle, and ticks that are skipped take none. Yields a `Branch`, whose
        `otherwise()` starts the steps for the other case.
        """
        self._check_step()
        total = self.count
        outer = self._arms
        before = list(self._reserved)
        holds = named(self.m, f"{self._section}_if", as_flag(condition))
        other = _Path(self.pulse & ~holds, total - count, list(before))
        self.pulse = named(self.m, f"{self._section}_then", self.pulse & holds)
        self.count = count
        first_arm = (*outer, object())
        self._arms = first_arm

        def otherwise() -> None:
            nonlocal other
            self._check_step()
            if self._arms != first_arm:
                raise ValueError("Call otherwise() once, directly inside its own `when`.")
            taken = _Path(self.pulse, self.count, self._reserved)
            self.pulse = other.pulse
            self.count = other.count
            self._reserved = other.reserved
            self._arms = (*outer, object())
            other = taken

        yield Branch(otherwise)
        self.pulse = named(self.m, f"{self._section}_joined", self.pulse | other.pulse)
        self.count = total
        self._arms = outer
        # A step before the `when` is sure to share this cycle only if neither arm has a tick.
        self._reserved = [
            each
            for each in dict.fromkeys(self._reserved + other.reserved)
            if each not in before or (each in self._reserved and each in other.reserved)
        ]

    @contextmanager
    def during(self, condition: Value, count: Count) -> Iterator[None]:
        """Repeat the steps inside while `condition` is not zero, which is `count` times in all.

        Each test comes a cycle after the step before it, so it sees that step's `set`. The first
        step inside, or the first after the loop, runs in the cycle of the test.
        """
        self._check_step()
        entry = self.pulse
        total = self.count
        outer = self._arms
        holds = as_flag(condition)
        head = Signal(name=f"{self._section}_head")
        self.pulse = named(self.m, f"{self._section}_body", head & holds)
        self.count = count
        self._arms = (*outer, object())
        self._reserved = []
        yield
        self._delay(entry | self.pulse, head)
        self.pulse = named(self.m, f"{self._section}_after", head & ~holds)
        self.count = total
        self._arms = outer
        self.cycles += total + count

    @contextmanager
    def repeat(self, name: str, times: Value | int, count: Count | None = None) -> Iterator[Signal]:
        """Run the steps inside `times` times, one pass after another, with the timing of `during`.

        Yields the index, a register called `name` that counts from zero. Where `times` is a
        signal, it must hold still meanwhile, and `count` gives the passes in all.
        """
        times = loop_bound(times)
        if count is None:
            count = self._count_passes(name, 0, times, 1)
        index = self.register(name, Value.cast(times).shape())
        self.set(index.eq(0))
        with self.during(index != times, count):
            yield index
            self.set(index.eq(index + 1))

    def _count_passes(self, name: str, *bounds: Value | int) -> Count:
        numbers = [number for number in map(constant_of, bounds) if number is not None]
        if len(numbers) < len(bounds):
            raise ValueError(f"The length of loop '{name}' depends on a signal. Give its `count`.")
        return self.count * len(range(*numbers))

    def _check_bounds(self, name: str, *bounds: Value | int) -> None:
        for bound in bounds:
            for signal in Value.cast(bound)._rhs_signals():
                if self._is_reserved(signal):
                    raise ValueError(
                        f"Loop '{name}' starts in the cycle that sets its bound '{signal.name}', "
                        "and would get the old value. Put a tick before the loop."
                    )

    @contextmanager
    def each(
        self,
        name: str,
        stop: Value | int,
        count: Count | None = None,
        *,
        start: Value | int = 0,
        step: Value | int = 1,
        spacing: int = 1,
    ) -> Iterator[Item]:
        """A pipelined loop, with an item for each index in `range(start, stop, step)`.

        Yields the `Item`, whose steps are the body. The first item starts in the next cycle. With
        n items and a body of d ticks, the program goes on after 1 + n × `spacing` + d cycles.

        Parameters
        ----------
        name : str
            Starts the names of the loop's signals.
        stop, start : Value or int
            Read once, in the present cycle. `start` is not negative.
        count : Count
            The items in all. It is needed only if `start`, `stop` or `step` is a signal.
        step : Value or int
            At least 1. A signal is read as each item starts, and gives the distance to the next.
        spacing : int
            The cycles from one item to the next: at least as many as the times that an item uses
            any one memory or unit.
        """
        self._check_step()
        if not isinstance(spacing, int):
            raise ValueError(f"The spacing of loop '{name}' must be an int, not {spacing!r}.")
        check_at_least(f"The spacing of loop '{name}'", spacing, 1)
        check_at_least(f"The start of loop '{name}'", start, 0)
        check_at_least(f"The step of loop '{name}'", step, 1)
        self._check_bounds(name, start, stop)
        stop = loop_bound(stop)
        if count is None:
            count = self._count_passes(name, start, stop, step)
        counter = self._counter
        starts = self.pulse
        running = self._hold_until(f"{name}_running", counter.idle)
        index = Signal(len(Value.cast(stop)), name=f"{name}_index")
        item = Item(self.m, name, running & counter.issues, running, spacing, count)
        item["index"] = index
        item["last"] = counter.last
        self._open_loop = name
        yield item
        self._open_loop = None
        item.close()
        loop = Loop(name, starts, running, index, start, stop, step, spacing, item.stage)
        counter.loops.append(loop)
        self.cycles += self.count * (1 + item.stage) + count * spacing

    def run(self, body: Callable[[], None]) -> None:
        """Call a procedure: steps that are built once, however many places call them.

        `body` is a function or method that adds the steps, and its name is the procedure's. They
        start a cycle later, and the caller goes on in the cycle of the last.
        """
        self._check_step()
        name = body.__name__.strip("_")
        procedure = self._procedures.get(name) or self._build_procedure(name, body)
        if procedure.body != body:
            raise ValueError(f"Two procedures are named '{name}'. Rename one of the functions.")
        if procedure.last_reserved is None:
            raise ValueError(f"The procedure '{name}' calls itself. Use `during` or `repeat`.")
        calls = _calls_of(name)
        self.call_counts[calls] = self.call_counts.get(calls, NEVER) + self.count
        procedure.calls.append(self.pulse)
        # This register only remembers the caller, while the pulse is in the procedure.
        self._hold_until(f"{self._section}_in_{name}", procedure.returns, is_place=False)
        self._reserved = [
            Reservation(each.part, self._arms + each.arms) for each in procedure.last_reserved
        ]

    def _build_procedure(self, name: str, body: Callable[[], None]) -> _Procedure:
        procedure = _Procedure(body, Signal(name=f"{name}_entry"), Signal(name=f"{name}_returns"))
        self._procedures[name] = procedure
        caller = _Path(self.pulse, self.count, self._reserved)
        section = self._section
        arms = self._arms
        self.pulse = procedure.entry
        self.count = event(_calls_of(name))
        self._reserved = []
        self._section = name
        self._arms = ()
        self.cycles += self.count
        body()
        self.m.d.comb += procedure.returns.eq(self.pulse)
        procedure.last_reserved = self._reserved
        self.pulse = caller.pulse
        self.count = caller.count
        self._reserved = caller.reserved
        self._section = section
        self._arms = arms
        return procedure

    def finish(self) -> None:
        """End the program: build the loop counter and the procedures' entries. Call it once."""
        self._check_step()
        if self._arms or any(each.last_reserved is None for each in self._procedures.values()):
            raise ValueError("finish() is inside a branch, a loop or a procedure. Call it last.")
        self._finished = True
        for procedure in self._procedures.values():
            self._delay(any_of(procedure.calls), procedure.entry)
        self._counter.connect(self.m)
        self.m.d.comb += self._moves.eq(self._counter.idle & self._awake)

        assertions = Assertions.of(self.m)
        places = Cat(place for place, _ in self._places)
        following = Cat(pulse for _, pulse in self._places)
        changes = self._moves | self._begins
        assertions.at_most_one([self._begins, places], "the program has two pulses", when=changes)
        message = "the program must move, but is not awake"
        assertions.add(following == places, message, when=~self._awake)


def _calls_of(procedure: str) -> str:
    return f"calls of {procedure}"
