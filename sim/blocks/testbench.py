"""The cocotb testbench. Inside the simulator, it replays `plans.json` and writes `verdicts.json`.

It knows no block: a plan holds each port's words, and what the golden model makes of them. Each
module's bench is a generator that yields to let half a cycle pass, so that all share one timer.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cocotb
from cocotb.handle import Immediate
from cocotb.triggers import ReadWrite, Timer


class Stalls(NamedTuple):
    """The chances in each cycle that the source idles, and that a sink blocks."""

    idle: float
    blocked: float
    waits_for_valid: bool = False  # a sink may wait for an offer, but a block not for its sink


NO_STALLS = Stalls(0.0, 0.0)  # in the first quarter of the run. Then these take turns:
STALLS = (
    Stalls(0.4, 0.0),
    Stalls(0.0, 0.4),
    Stalls(0.4, 0.4),
    Stalls(0.5, 0.0, waits_for_valid=True),
    Stalls(0.7, 0.7),  # leaves bubbles in a pipeline that is held
)
ITEMS_A_TURN = 32
QUIET_CYCLES = 200  # without any transfer, after which a block has hung
TRAILING_CYCLES = 8
_ENDED = object()


class Mismatch(Exception):
    """The Verilog differs from the model, or breaks a handshake."""


class Input:
    """An input port, which is written only when its value changes."""

    def __init__(self, port: Any) -> None:
        self.port = port
        self.width = len(port)
        self.value: int | None = None

    def drive(self, value: int) -> None:
        """Give the port this value now."""
        if value != self.value:
            self.value = value
            self.port.value = Immediate(value)


class Bench:
    """Drives the module `dut` as `plan` says. Its checks raise `Mismatch`."""

    def __init__(self, dut: Any, plan: dict[str, Any]) -> None:
        self.dut = dut
        self.plan = plan
        self.cycle = 0
        self.comparisons = 0
        self.random = random.Random(plan["seed"])
        self.failure: str | None = None

    def port(self, name: str) -> Any:
        """The module's port of that name. It is a mismatch if there is none."""
        try:
            return self.dut[name]
        except KeyError:
            raise Mismatch(f"the module has no port {name}") from None

    def run(self) -> Iterator[None]:
        """Go through the plan, as far as the first mismatch."""
        try:
            yield from self.check_streams() if self.plan["timing"] else self.check_combinational()
        except Mismatch as mismatch:
            self.failure = str(mismatch)
            yield  # so that the waveform shows the last values

    def differ(self, signal: str, found: object, expected: object) -> Mismatch:
        """The mismatch to raise for a signal in this cycle."""
        return Mismatch(
            f"{signal} at cycle {self.cycle}: Verilog gives {found}, the model {expected}"
        )

    def flag(self, name: str, port: Any) -> bool:
        """The level of a one-bit port. It is a mismatch if that is unknown."""
        level = str(port.get())
        if level not in ("0", "1"):
            raise self.differ(name, level, "0 or 1")
        return level == "1"

    def compare(self, port: Any, fields: list[list[Any]], width: int, expected: int) -> None:
        """Check a port against the word `expected`, and name the first field that differs."""
        found = str(port.get())
        wanted = f"{expected:0{width}b}"
        if found == wanted:
            return
        if len(found) != len(wanted):
            raise Mismatch(f"{fields[0][0]} is in a port of {len(found)} bits, not {len(wanted)}")
        for name, offset, size, signed in fields:
            parts = [bits[::-1][offset : offset + size][::-1] for bits in (found, wanted)]
            if parts[0] != parts[1]:
                raise self.differ(name, *(_as_number(part, signed) for part in parts))

    def check_combinational(self) -> Iterator[None]:
        """Give each set of inputs in turn, and compare the output."""
        inputs = [(Input(self.port(name)), words) for name, words in self.plan["inputs"].items()]
        ((name, output),) = self.plan["outputs"].items()
        port = self.port(name)
        width = _width_of(output["fields"])
        for self.cycle, expected in enumerate(output["words"]):
            for pin, words in inputs:
                pin.drive(words[self.cycle])
            yield
            try:
                self.compare(port, output["fields"], width, expected)
            except Mismatch as mismatch:
                given = [f"{n} = {w[self.cycle]:#x}" for n, w in self.plan["inputs"].items()]
                raise Mismatch(f"{mismatch} (for {', '.join(given)})") from None
            self.comparisons += 1

    def tick(self, clock: Input) -> Iterator[None]:
        """The half of a cycle in which the clock is high."""
        clock.drive(1)
        yield
        clock.drive(0)
        self.cycle += 1

    def start_from_garbage(
        self, clock: Input, payload: Input, valid: Input, sinks: list[Sink]
    ) -> Iterator[None]:
        """Look for X with all inputs at zero, fill the block with garbage, and reset it."""
        reset = Input(self.port("rst"))
        for pin in (clock, reset, payload, valid, *(sink.ready for sink in sinks)):
            pin.drive(0)
        yield
        for sink in sinks:
            self.flag(f"{sink.name}__valid", sink.valid)
        for remaining in reversed(range(6)):
            payload.drive(self.random.getrandbits(payload.width))
            valid.drive(1)
            for sink in sinks:
                sink.ready.drive(int(remaining > 2))
            reset.drive(int(remaining == 0))
            yield
            yield from self.tick(clock)
        reset.drive(0)

    def check_streams(self) -> Iterator[None]:
        """Send every item, with stalls at both ends, and compare all that comes out."""
        sinks = [Sink(self, name, output) for name, output in self.plan["outputs"].items()]
        payload = Input(self.port("i__payload"))
        valid = Input(self.port("i__valid"))
        clock = Input(self.port("clk"))
        yield from self.start_from_garbage(clock, payload, valid, sinks)
        ready = self.port("i__ready")
        words = self.plan["inputs"]["i"]
        sent = 0
        offered = False
        quiet = 0
        started = self.cycle
        while True:
            at_full_rate = 4 * sent < len(words)
            stalls = NO_STALLS if at_full_rate else STALLS[sent // ITEMS_A_TURN % len(STALLS)]
            offered = offered or (sent < len(words) and self.random.random() >= stalls.idle)
            valid.drive(int(offered))
            payload.drive(words[sent] if offered else self.random.getrandbits(payload.width))
            accepting = [sink.will_accept(stalls) for sink in sinks]
            for sink, accepts in zip(sinks, accepting, strict=True):
                sink.ready.drive(int(accepts))
            yield
            moved = [sink.sample(accepts) for sink, accepts in zip(sinks, accepting, strict=True)]
            taken = self.flag("i__ready", ready) and offered
            if at_full_rate and sent < self.plan["timing"]["unbroken_inputs"]:
                self.check_timing(sinks[0], taken, self.cycle - started)
            sent = sent + taken
            offered = offered and not taken
            quiet = 0 if taken or any(moved) else quiet + 1
            if quiet >= TRAILING_CYCLES and sent == len(words) and all(s.done for s in sinks):
                return
            if quiet > QUIET_CYCLES:
                waiting = next((f"{s.name}__valid" for s in sinks if not s.done), "i__ready")
                raise self.differ(f"(a hang) {waiting}", 0, 1)
            yield from self.tick(clock)

    def check_timing(self, sink: Sink, taken: bool, elapsed: int) -> None:
        """While nothing stalls, one item enters each cycle, and leaves after the stated latency."""
        if not taken:
            raise self.differ("i__ready", 0, 1)
        if (elapsed >= self.plan["timing"]["first_output_cycle"]) != (sink.received > 0):
            raise self.differ(f"{sink.name}__valid", int(sink.received > 0), int(not sink.received))


class Sink:
    """Takes the output stream `name`, and compares it with the words in `output`."""

    def __init__(self, bench: Bench, name: str, output: dict[str, Any]) -> None:
        self.bench = bench
        self.name = name
        self.words = output["words"]
        self.fields = output["fields"]
        self.width = _width_of(self.fields)
        self.payload = bench.port(f"{name}__payload")
        self.valid = bench.port(f"{name}__valid")
        self.ready = Input(bench.port(f"{name}__ready"))
        self.received = 0
        self.waiting = False

    @property
    def done(self) -> bool:
        """Whether every expected word has arrived."""
        return self.received == len(self.words)

    def will_accept(self, stalls: Stalls) -> bool:
        """Choose this cycle's `ready`."""
        if stalls.waits_for_valid and not self.waiting:
            return False
        return self.bench.random.random() >= stalls.blocked

    def sample(self, accepts: bool) -> bool:
        """Check this cycle's offer, and return whether it is taken."""
        valid = self.bench.flag(f"{self.name}__valid", self.valid)
        withdrawn = self.waiting and not valid
        extra = valid and self.done
        if withdrawn or extra:
            raise self.bench.differ(f"{self.name}__valid", int(valid), int(not valid))
        if valid:
            self.bench.compare(self.payload, self.fields, self.width, self.words[self.received])
        self.waiting = valid and not accepts
        self.received += valid and accepts
        self.bench.comparisons += valid and accepts
        return valid and accepts


def _width_of(fields: list[list[Any]]) -> int:
    return sum(field[2] for field in fields)


def _as_number(bits: str, signed: bool) -> object:
    if set(bits) - {"0", "1"}:
        return bits
    return int(bits, 2) - ((signed and bits[0] == "1") << len(bits))


@cocotb.test()
async def matches_golden_model(_: Any) -> None:
    plans = json.loads(Path("plans.json").read_text())
    benches = [Bench(cocotb.tops[top.casefold()], plan) for top, plan in plans.items()]
    running = [bench.run() for bench in benches]
    half_cycle = Timer(5, "ns")
    await ReadWrite()  # until the modules' processes have started, and see a change
    while running := [steps for steps in running if next(steps, _ENDED) is not _ENDED]:
        await half_cycle
    verdicts = [
        {"comparisons": bench.comparisons, "cycles": bench.cycle + 1, "failure": bench.failure}
        for bench in benches
    ]
    Path("verdicts.json").write_text(json.dumps(verdicts))
