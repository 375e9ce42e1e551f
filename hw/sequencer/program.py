"""A core's controller, written as a program: one pulse walks through its steps and loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from amaranth import Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import NEVER, Count, event
from spikewright.hw.sequencer.thread import Thread


@dataclass
class _Loop:
    starts: Value
    running: Value
    start: Value
    stop: Value
    step: Value
    spacing: int
    depth: int


@dataclass
class _Procedure:
    entry: Signal
    returns: Signal
    calls: list[Value] = field(default_factory=list)


@dataclass
class Branch:
    program: "Program"
    other: Value  # the pulse that is not in this arm
    other_count: Count

    def otherwise(self) -> None:
        """The steps from here on are the other arm."""
        self.other, self.program.pulse = self.program.pulse, self.other
        self.program.count = self.other_count


class Program(Thread):
    """Pipelined loops run one at a time, so they share one counter."""

    def __init__(self, m: Module, awake: Value, longest_loop: int) -> None:
        self.m = m
        self.pulse = Signal(name="begins")
        self.count = NEVER
        self.cycles = NEVER
        self.call_counts: dict[str, Count] = {}
        self._awake = awake
        self._section = "core"
        self._moves = Signal(name="program_moves")
        self._index = Signal(range(longest_loop + 1), name="loop_index", reset_less=True)
        self._issues, self._last, self._ends = (
            Signal(name=f"loop_{name}") for name in ("issues", "last", "ends")
        )
        self._loops: list[_Loop] = []
        self._procedures: dict[str, _Procedure] = {}

    @property
    def valid(self) -> Value:
        return self.pulse

    def register(self, name: str, shape: object = 1) -> Signal:
        """A register that the program loads before it reads it, so that it needs no reset."""
        return Signal(shape, name=name, reset_less=True)

    def _delay(self, pulse: Value, into: Signal | None = None) -> Signal:
        later = Signal(name=f"{self._section}_step") if into is None else into
        with self.m.If(self._moves):  # lets the clock stop while a loop runs or a sample arrives
            self.m.d.sync += later.eq(pulse)
        return later

    def tick(self, cycles: int = 1) -> None:
        for _ in range(cycles):
            self.pulse = self._delay(self.pulse)
        self.cycles += self.count * cycles

    def _hold_until(self, name: str, ends: Value) -> Signal:
        """The pulse rests in the register that is returned, and goes on when `ends`."""
        held = Signal(name=name)
        self._delay(self.pulse | (held & ~ends), held)
        self.pulse = named(self.m, f"{name}_ends", held & ends)
        return held

    def wait(self, name: str, condition: Value) -> Value:
        """Go on a cycle later, or once `condition` holds. Returns whether it is held up."""
        self.cycles += self.count
        return self._hold_until(name, condition) & ~condition

    @contextmanager
    def when(self, condition: Value, count: Count) -> Iterator[Branch]:
        total = self.count
        holds = named(self.m, f"{self._section}_if", Value.cast(condition).any())
        branch = Branch(self, self.pulse & ~holds, total - count)
        self.pulse = named(self.m, f"{self._section}_then", self.pulse & holds)
        self.count = count
        yield branch
        self.pulse = named(self.m, f"{self._section}_joined", self.pulse | branch.other)
        self.count = total

    @contextmanager
    def during(self, condition: Value, count: Count) -> Iterator[None]:
        """Repeat while `condition` holds. It is tested a cycle after the last `set`."""
        entry = self.pulse
        total = self.count
        head = Signal(name=f"{self._section}_head")
        self.pulse = named(self.m, f"{self._section}_body", head & condition)
        self.count = count
        yield
        self._delay(entry | self.pulse, head)
        self.pulse = named(self.m, f"{self._section}_after", head & ~condition)
        self.count = total
        self.cycles += total + count

    @contextmanager
    def repeat(self, name: str, times: Value | int, count: Count | None = None) -> Iterator[Signal]:
        """Yields the index. `count` is needed where `times` is not a constant."""
        index = self.register(name, Value.cast(times).shape())
        self.set(index.eq(0))
        with self.during(index != times, self.count * times if count is None else count):
            yield index
            self.set(index.eq(index + 1))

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
        """A pipelined loop. Its items have an `index` and a `last` flag.

        A loop that reads and writes one memory needs a `spacing` of 2 cycles.
        """
        starts = self.pulse
        count = self.count * stop if count is None else count
        running = self._hold_until(f"{name}_running", self._ends)
        item = Item(self.m, name, running & self._issues, running, spacing, count)
        item["index"] = self._index[: len(Value.cast(stop))]
        item["last"] = self._last
        yield item
        self._loops.append(_Loop(starts, running, start, stop, step, spacing, item.stage))
        self.cycles += self.count * (1 + item.stage) + count * spacing

    def run(self, body: Callable[[], None]) -> None:
        """Call steps that exist once, however many places call them. They start a cycle later."""
        name = body.__name__.strip("_")
        calls = f"calls of {name}"
        self.call_counts[calls] = self.call_counts.get(calls, NEVER) + self.count
        if name not in self._procedures:
            procedure = _Procedure(Signal(name=f"{name}_entry"), Signal(name=f"{name}_returns"))
            self._procedures[name] = procedure
            caller = (self.pulse, self.count, self._section)
            self.pulse = procedure.entry
            self.count = event(calls)
            self._section = name
            self.cycles += self.count
            body()
            self.m.d.comb += procedure.returns.eq(self.pulse)
            self.pulse, self.count, self._section = caller
        self._procedures[name].calls.append(self.pulse)
        self._hold_until(f"{self._section}_in_{name}", self._procedures[name].returns)

    def finish(self) -> None:
        """Build the loop counter and the procedures' entries, once every user is known."""
        m = self.m
        loops = self._loops
        index = self._index
        for procedure in self._procedures.values():
            self._delay(any_of(procedure.calls), procedure.entry)
        more = Signal(name="loop_more")
        resting = Signal(name="loop_resting")
        draining = Signal(range(max(loop.depth for loop in loops) + 2), name="loop_draining")
        start, stop, depth = (
            select([(loop.starts, getattr(loop, part)) for loop in loops], len(index))
            for part in ("start", "stop", "depth")
        )
        bound = self.register("loop_stop", len(index))
        step = 1
        for loop in loops:
            step = step if isinstance(loop.step, int) else Mux(loop.running, loop.step, step)
        following = named(m, "loop_following", index + step)
        m.d.comb += [
            self._issues.eq(more & ~resting),
            self._last.eq(following >= bound),
            self._ends.eq(~more & ~resting & (draining == 0)),
            self._moves.eq(self._ends & self._awake),
        ]
        spaced = any_of(loop.running for loop in loops if loop.spacing > 1)
        m.d.sync += resting.eq(self._issues & spaced)
        with m.If(any_of(loop.starts for loop in loops)):
            m.d.sync += [index.eq(start), bound.eq(stop), more.eq(start < stop), draining.eq(depth)]
        with m.Elif(self._issues):
            m.d.sync += [index.eq(following), more.eq(~self._last)]
        with m.Elif(~resting & draining.any()):
            m.d.sync += draining.eq(draining - 1)
