"""The cocotb testbench. Inside the simulator, it replays `plan.json` and writes `verdict.json`.

It knows no block: the plan holds each port's words, and what the golden model makes of them.
"""

import json
import random
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

# Chances that the source idles and that a sink blocks, in each quarter of the run.
STALLS = ((0.0, 0.0), (0.4, 0.0), (0.0, 0.4), (0.4, 0.4))
QUIET_CYCLES = 200  # without any transfer, after which a block has hung
TRAILING_CYCLES = 8


class Mismatch(Exception):
    pass


class Bench:
    def __init__(self, dut: Any, plan: dict[str, Any]) -> None:
        self.dut = dut
        self.plan = plan
        self.cycle = self.comparisons = 0
        self.random = random.Random(plan["seed"])
        self.half_cycle = Timer(5, "ns")

    def port(self, name: str) -> Any:
        if not hasattr(self.dut, name):
            raise Mismatch(f"the module has no port {name}")
        return getattr(self.dut, name)

    def differ(self, signal: str, found: object, expected: object) -> Mismatch:
        return Mismatch(
            f"{signal} at cycle {self.cycle}: Verilog gives {found}, the model {expected}"
        )

    def flag(self, name: str, port: Any) -> bool:
        level = str(port.value)
        if level not in ("0", "1"):
            raise self.differ(name, level, "0 or 1")
        return level == "1"

    def compare(self, port: Any, fields: list[list[Any]], expected: int) -> None:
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

    async def start_from_garbage(self, sinks: list["Sink"]) -> None:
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
        payload, valid, ready = (self.port(f"i__{part}") for part in ("payload", "valid", "ready"))
        words = self.plan["inputs"]["i"]
        sent = 0
        offered = False
        quiet = 0
        started = self.cycle
        while True:
            idle, blocked = STALLS[min(sent * len(STALLS) // len(words), len(STALLS) - 1)]
            offered = offered or (sent < len(words) and self.random.random() >= idle)
            valid.value = int(offered)
            payload.value = words[sent] if offered else self.random.getrandbits(len(payload))
            accepting = [self.random.random() >= blocked for _ in sinks]
            for sink, accepts in zip(sinks, accepting, strict=True):
                sink.ready.value = int(accepts)
            await self.half_cycle
            moved = [sink.sample(accepts) for sink, accepts in zip(sinks, accepting, strict=True)]
            taken = self.flag("i__ready", ready) and offered
            if sent * len(STALLS) < len(words) and sent < self.plan["unbroken_inputs"]:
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

    def check_timing(self, sink: "Sink", taken: bool, elapsed: int) -> None:
        """While nothing stalls, one item enters each cycle, and leaves after the stated latency."""
        if not taken:
            raise self.differ("i__ready", 0, 1)
        if (elapsed >= self.plan["first_output_cycle"]) != (sink.received > 0):
            raise self.differ(f"{sink.name}__valid", int(sink.received > 0), int(not sink.received))


class Sink:
    def __init__(self, bench: Bench, name: str, output: dict[str, Any]) -> None:
        self.bench = bench
        self.name = name
        self.words = output["words"]
        self.fields = output["fields"]
        self.payload, self.valid, self.ready = (
            bench.port(f"{name}__{part}") for part in ("payload", "valid", "ready")
        )
        self.received = 0
        self.waiting = False

    @property
    def done(self) -> bool:
        return self.received == len(self.words)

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
        await (
            bench.check_streams() if "i" in bench.plan["inputs"] else bench.check_combinational()
        )
    except Mismatch as mismatch:
        failure = str(mismatch)
        await bench.half_cycle  # so that the waveform shows the last values
    verdict = {"comparisons": bench.comparisons, "cycles": bench.cycle + 1, "failure": failure}
    Path("verdict.json").write_text(json.dumps(verdict))
