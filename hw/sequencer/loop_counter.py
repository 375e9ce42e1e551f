"""The one counter that issues the items of all of a program's pipelined loops."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.operands import constant_of


@dataclass(frozen=True)
class Loop:
    """One pipelined loop, as the counter sees it. `Program.each` explains its bounds."""

    name: str
    starts: Value  # high in the cycle before the first item
    running: Value  # high from the first item until the program goes on
    index: Signal  # the counter drives it
    start: Value | int
    stop: Value | int
    step: Value | int
    spacing: int
    depth: int  # the ticks of its body


class LoopCounter:
    """A program's loops run one at a time, so they share this. It is as wide as they need.

    Attributes
    ----------
    loops : list of Loop
        Append every loop before `connect`.
    issues : Signal
        High in each cycle in which an item starts.
    last : Signal
        With `issues`, whether that item is the loop's last.
    idle : Signal
        High when no item is in flight or still to come.
    """

    def __init__(self) -> None:
        self.loops: list[Loop] = []
        self.issues = Signal(name="loop_issues")
        self.last = Signal(name="loop_last")
        self.idle = Signal(name="loop_idle")

    def connect(self, m: Module) -> None:
        """Build the counter in `m`. With no loop, it is always idle and has no cells."""
        loops = self.loops
        if not loops:
            m.d.comb += self.idle.eq(1)
            return
        width = max(len(Value.cast(bound)) for loop in loops for bound in (loop.start, loop.stop))
        index = Signal(width, name="loop_index", reset_less=True)
        bound = Signal(width, name="loop_stop", reset_less=True)
        more = Signal(name="loop_more")
        draining = Signal(range(max(loop.depth for loop in loops) + 2), name="loop_draining")
        start = select([(loop.starts, loop.start) for loop in loops], width)
        stop = select([(loop.starts, loop.stop) for loop in loops], width)
        depth = select([(loop.starts, loop.depth) for loop in loops], len(draining))
        step = 1
        for loop in loops:
            if constant_of(loop.step) != 1:
                step = Mux(loop.running, loop.step, step)
        # The sum keeps its carry, so an index that would overflow still ends the loop.
        following = named(m, "loop_following", index + step)
        resting = self._rest_between_items(m)
        m.d.comb += [
            self.issues.eq(more & ~resting),
            self.last.eq(following >= bound),
            self.idle.eq(~more & ~resting & (draining == 0)),
            *(loop.index.eq(index) for loop in loops),
        ]
        starts = named(m, "loop_starts", any_of(loop.starts for loop in loops))
        with m.If(starts):
            m.d.sync += [index.eq(start), bound.eq(stop), more.eq(start < stop), draining.eq(depth)]
        with m.Elif(self.issues):
            m.d.sync += [index.eq(following), more.eq(~self.last)]
        with m.Elif(~resting & draining.any()):
            m.d.sync += draining.eq(draining - 1)
        self._assert_invariants(Assertions.of(m), starts)

    def _rest_between_items(self, m: Module) -> Value:
        """High for `spacing` − 1 cycles after each item starts."""
        width = max(max(loop.spacing - 1 for loop in self.loops).bit_length(), 1)
        rest = Signal(width, name="loop_rest")
        gap = Cat(
            any_of(loop.running for loop in self.loops if (loop.spacing - 1) >> bit & 1)
            for bit in range(width)
        )
        m.d.sync += rest.eq(self.issues.replicate(width) & gap)
        if width > 1:  # one bit falls to zero by itself
            with m.If(rest.any()):
                m.d.sync += rest.eq(rest - 1)
        return rest.any()

    def _assert_invariants(self, assertions: Assertions, starts: Value) -> None:
        users = [~self.idle, *(loop.starts for loop in self.loops)]
        assertions.at_most_one(users, "two loops run at once", when=starts)
        for loop in self.loops:
            if constant_of(loop.step) is None:
                message = f"the step of loop '{loop.name}' is below 1"
                assertions.add(loop.step >= 1, message, when=loop.running & self.issues)
            if Value.cast(loop.start).shape().signed:
                message = f"the start of loop '{loop.name}' is below 0"
                assertions.add(loop.start >= 0, message, when=loop.starts)
