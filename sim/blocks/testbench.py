"""The cocotb testbench. Inside the simulator, it replays `plan.json` and writes `verdict.json`.

It knows no block: the plan holds each port's words, and what the golden model makes of them.
"""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import cocotb
from cocotb.triggers import Timer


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


class Mismatch(Exception):
    """The Verilog differs from the model, or breaks a handshake."""


class Bench:
    """Drives the module `dut` as `plan` says. Its checks raise `Mismatch`."""

    def __init__(self, dut: Any, plan: dict[str, Any]) -> None:
        self.dut = dut
        self.plan = plan
        self.cycle = 0
        self.comparisons = 0
        self.random = random.Random(plan["seed"])
        self.half_cycle = Timer(5, "ns")

    def port(self, name: str) -> Any:
        """The module's port of that name. It is a mismatch if there is none."""
        try:
            return self.dut[name]
        except KeyError:
            raise Mismatch(f"the module has no port {name}") from None

    def differ(self, signal: str, found: object, expected: object) -> Mismatch:
        """The mismatch to raise for a signal in this cycle."""
        return Mismatch(
            f"{signal} at cycle {self.cycle}: Verilog gives {found}, the model {expected}"
        )

    def flag(self, name: str, port: Any) -> bool:
        """The level of a one-bit port. It is a mismatch if that is unknown."""
        level = str(port.value)
        if level not in ("0", "1"):
            raise self.differ(name, level, "0 or 1")
        return level == "1"

    def compare(self, port: Any, fields: list[list[Any]], expected: int) -> None:
        """Check a port against the word `expected`, and name the first field that differs."""
        found = str(port.value)
        wanted = f"{expected:0{sum(field[2] for field in fields)}b}"
        if found == wanted:
            return
        if len(found) != len(wanted):
            raise Mismatch(f"{fields[0][0]} is in a port of {len(found)} bits, not {len(wanted)}")
        for name, offset, width, signed in fields:
            parts = [bits[::-1][offset : offset + width][::-1] for bits in (found, wanted)]
            if parts[0] != parts[1]:
                raise self.differ(name, *(_as_number(part, signed) for part in parts))

    async def check_combinational(self) -> None:
        inputs = [(self.port(name), words) for name, words in self.plan["inputs"].items()]
        ((name, output),) = self.plan["outputs"].items()
        port = self.port(name)
        for self.cycle, expected in enumerate(output["words"]):
            for handle, words in inputs:
                handle.value = words[self.cycle]
            await self.half_cycle
            try:
                self.compare(port, output["fields"], expected)
            except Mismatch as mismatch:
                given = [f"{n} = {w[self.cycle]:#x}" for n, w in self.plan["inputs"].items()]
                raise Mismatch(f"{mismatch} (for {', '.join(given)})") from None
            self.comparisons += 1

    async def tick(self) -> None:
        self.dut.clk.value = 1
        await self.half_cycle
        self.dut.clk.value = 0
        self.cycle += 1

    async def start_from_garbage(self, sinks: list[Sink]) -> None:
        """Look for X with all inputs at zero, fill the block with garbage, and reset it."""
        payload = self.port("i__payload")
        valid = self.port("i__valid")
        reset = self.port("rst")
        for port in (self.port("clk"), reset, payload, valid, *(sink.ready for sink in sinks)):
            port.value = 0
        await self.half_cycle
        for sink in sinks:
            self.flag(f"{sink.name}__valid", sink.valid)
        for remaining in reversed(range(6)):
            payload.value = self.random.getrandbits(len(payload))
            valid.value = 1
            for sink in sinks:
                sink.ready.value = int(remaining > 2)
            reset.value = int(remaining == 0)
            await self.half_cycle
            await self.tick()
        reset.value = 0

    async def check_streams(self) -> None:
        sinks = [Sink(self, name, output) for name, output in self.plan["outputs"].items()]
        await self.start_from_garbage(sinks)
        payload = self.port("i__payload")
        valid = self.port("i__valid")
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
            valid.value = int(offered)
            payload.value = words[sent] if offered else self.random.getrandbits(len(payload))
            accepting = [sink.will_accept(stalls) for sink in sinks]
            for sink, accepts in zip(sinks, accepting, strict=True):
                sink.ready.value = int(accepts)
            await self.half_cycle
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
            await self.tick()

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
        self.payload = bench.port(f"{name}__payload")
        self.valid = bench.port(f"{name}__valid")
        self.ready = bench.port(f"{name}__ready")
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
            self.bench.compare(self.payload, self.fields, self.words[self.received])
        self.waiting = valid and not accepts
        self.received += valid and accepts
        self.bench.comparisons += valid and accepts
        return valid and accepts


def _as_number(bits: str, signed: bool) -> object:
    if set(bits) - {"0", "1"}:
        return bits
    return int(bits, 2) - ((signed and bits[0] == "1") << len(bits))


@cocotb.test()
async def matches_golden_model(dut: Any) -> None:
    bench = Bench(dut, json.loads(Path("plan.json").read_text()))
    failure = None
    try:
        await (bench.check_streams() if bench.plan["timing"] else bench.check_combinational())
    except Mismatch as mismatch:
        failure = str(mismatch)
        await bench.half_cycle  # so that the waveform shows the last values
    verdict = {"comparisons": bench.comparisons, "cycles": bench.cycle + 1, "failure": failure}
    Path("verdict.json").write_text(json.dumps(verdict))
