"""Spike traces, and the trace top-K unit with the variable threshold."""

import itertools
from collections.abc import Iterator

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from spikewright.hw.blocks.base import Assertion
from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import exceeds, leaked, named
from spikewright.hw.blocks.properties import keeps_the_best
from spikewright.hw.blocks.stream_block import StreamBlock
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.blocks.top_k import (
    RisingThreshold,
    Trace,
    current_threshold,
    raise_threshold,
    select_top_k,
    step_trace,
)

# Entries after the second are alike, and the solver's time grows steeply with them.
_PROVED_ENTRIES = 4


def _step_trace(m: Module, trace: Trace, level: Value, spike: Value) -> Value:
    bits = len(level)
    exact = named(m, "exact", (level - leaked(level, trace.leak))[:bits] + Mux(spike, trace.one, 0))
    return named(m, "stepped", exact[:bits] | exact[bits].replicate(bits))


class TraceUnit(Block):
    """One time step of a spike trace: it leaks, gains 1 for a spike, and saturates.

    Parameters: `trace` has the leak and the range.
    Ports: `i` takes `trace` and `spike`. `o` gives the new `trace`.
    Latency: 1 cycle.
    """

    def __init__(self, *, trace: Trace) -> None:
        self.trace = trace
        bits = trace.high.bit_length()
        super().__init__({"trace": bits, "spike": 1}, {"trace": bits})

    def model(self, trace: int, spike: int) -> Fields:
        return {"trace": step_trace(self.trace, trace, spike)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return {"trace": _step_trace(m, self.trace, item.trace, item.spike)}


class NeuronUpkeep(Block):
    """Steps a neuron's trace, and raises its threshold if its previous spike was accepted.

    Parameters: `trace` has the leak and the range. `threshold` has the rise and its limit.
    Ports: `i` takes `trace`, `fine_threshold`, `spike` and `accepted`. `o` gives the new `trace`
        and `fine_threshold`, and `threshold`, which is that less its extra fraction bits.
    Latency: 1 cycle.
    """

    def __init__(self, *, trace: Trace, threshold: RisingThreshold) -> None:
        self.trace = trace
        self.threshold = threshold
        state = {"trace": trace.high.bit_length(), "fine_threshold": threshold.stop.bit_length()}
        inputs = {**state, "spike": 1, "accepted": 1}
        super().__init__(inputs, {**state, "threshold": trace.high.bit_length() - 1})

    def model(self, trace: int, fine_threshold: int, spike: int, accepted: int) -> Fields:
        fine = raise_threshold(self.threshold, fine_threshold, accepted)
        return {
            "trace": step_trace(self.trace, trace, spike),
            "fine_threshold": fine,
            "threshold": current_threshold(self.threshold, fine),
        }

    def boundaries(self) -> list[int]:
        rule = self.threshold
        return [rule.start, rule.stop, rule.stop - rule.slope]

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        rule = self.threshold
        raised = named(m, "raised", item.fine_threshold + Mux(item.accepted, rule.slope, 0))
        fine = named(m, "fine", Mux(raised >= rule.stop, rule.stop, raised))
        threshold = {"fine_threshold": fine, "threshold": fine[rule.fine_bits :]}
        return {"trace": _step_trace(m, self.trace, item.trace, item.spike), **threshold}


class Score(Block):
    """A register for scores that come ready made, to be the `upkeep` of a `TopK`.

    Parameters: `bits` is the width of a score, which is unsigned.
    Ports: `i` takes the score as `trace`, and `o` gives it unchanged.
    Latency: 1 cycle.
    """

    def __init__(self, *, bits: int) -> None:
        super().__init__({"trace": bits}, {"trace": bits})

    def model(self, trace: int) -> Fields:
        return {"trace": trace}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return {"trace": item.trace}


class TopK(StreamBlock):
    """Finds the `k` highest traces in a pass over `size` neurons, at one neuron a cycle.

    Of two equal traces, the lower index ranks higher.

    Parameters: `upkeep` is the block that gives each neuron's new trace: a `Score` or a
        `NeuronUpkeep`. With `with_traces`, each winner also carries its `trace`.
    Ports: `i` and `o` are those of `upkeep`, and take the neurons in index order. After the last,
        `winners` gives each winner's `index`, lowest trace first and with `last` on the highest.
        Meanwhile `o` waits.
    Latency: that of `upkeep`, from `i` to `o`.
    """

    def __init__(
        self, *, upkeep: NeuronUpkeep | Score, size: int, k: int, with_traces: bool = False
    ) -> None:
        if not 1 <= k <= size:
            raise ValueError(f"k must be from 1 to size ({size}), not {k}")
        self.upkeep = upkeep
        self.size = size
        self.k = k
        self.latency = upkeep.latency
        index_bits = max((size - 1).bit_length(), 1)
        score_bits = len(upkeep.o.payload.trace)
        trace = {"trace": score_bits} if with_traces else {}
        winner = data.StructLayout({"index": index_bits, "last": 1} | trace)
        # A sorted queue, best first. Inserting and draining both move entries toward its end.
        self.index = Signal(index_bits, name="index")
        self.filled = Signal(k, name="filled")
        self.scores = [Signal(score_bits, name=f"score_{n}", reset_less=True) for n in range(k)]
        self.indices = [Signal(index_bits, name=f"index_{n}", reset_less=True) for n in range(k)]
        super().__init__(upkeep.i.payload.shape(), o=upkeep.o.payload.shape(), winners=winner)

    def model(self, **fields: int) -> Fields:
        """One neuron's item on `o`. `expected` adds the winners of each pass."""
        return self.upkeep.model(**fields)

    def expected(self, items: list[Fields]) -> dict[str, list[Fields]]:
        updated = super().expected(items)["o"]
        best = np.zeros(self.k, np.int64)
        winners = []
        for traces in np.reshape([item["trace"] for item in updated], (-1, self.size)):
            select_top_k(traces, best)
            for index in best[::-1]:
                winners.append({"index": index, "last": index == best[0], "trace": traces[index]})
        return {"o": updated, "winners": winners}

    def boundaries(self) -> list[int]:
        return self.upkeep.boundaries()

    def corner_items(self) -> Iterator[Fields]:
        """Passes with all traces zero, equal, saturated, rising, falling, and tied in pairs."""
        ranges = self.input_ranges()
        size = self.size
        high = ranges["trace"][-1]
        rising = [high * n // size for n in range(size)]
        flat = [[level] * size for level in (0, min(5, high), high)]
        for traces in (*flat, rising, rising[::-1], [high // 2, 0] * size):
            for trace in traces[:size]:
                # A saturated neuron's other inputs are 1, so that it spikes and stays there.
                yield dict.fromkeys(ranges, int(trace == high)) | {"trace": trace}

    def framed(self, items: list[Fields]) -> list[Fields]:
        """The first items come again, to fill the last pass."""
        return [*items, *itertools.islice(itertools.cycle(items), -len(items) % self.size)]

    def longest_burst(self) -> int:
        return self.size

    def invariants(self) -> dict[str, Assertion]:
        """That the queue keeps the best, shown on a copy of this block with a short queue."""
        entries = min(self.k, _PROVED_ENTRIES)

        def build(m: Module) -> tuple[Value, list[Value]]:
            m.submodules.dut = short = TopK(upkeep=self.upkeep, size=self.size, k=entries)
            watch = Signal()
            inputs = [short.i.payload.as_value(), short.i.valid, short.o.ready, short.winners.ready]
            return keeps_the_best(m, short, watch), [*inputs, watch]

        return {f"invariant, with {entries} entries": build}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.upkeep = upkeep = self.upkeep
        wiring.connect(m, wiring.flipped(self.i), upkeep.i)
        draining = self.winners.valid
        k = self.k
        m.d.comb += [
            self.o.payload.eq(upkeep.o.payload),
            self.o.valid.eq(upkeep.o.valid & ~draining),
            upkeep.o.ready.eq(self.o.ready & ~draining),
        ]
        inserts = named(m, "inserts", self.o.valid & self.o.ready)
        drains = named(m, "drains", draining & self.winners.ready)

        index = self.index
        filled = self.filled
        scores = self.scores
        indices = self.indices
        score = upkeep.o.payload.trace
        outranks = [
            named(m, f"outranks_{n}", ~filled[n] | exceeds(score, scores[n])) for n in range(k)
        ]
        for n in range(k):
            entry = Cat(score, index)
            if n:
                entry = Mux(draining | outranks[n - 1], Cat(scores[n - 1], indices[n - 1]), entry)
            with m.If(drains | (inserts & outranks[n])):
                m.d.sync += Cat(scores[n], indices[n]).eq(entry)
        with m.If(inserts | drains):
            m.d.sync += filled.eq(Cat(~draining, filled))

        last_winner = ~filled[-2] if k > 1 else 1
        # Where winners carry no trace, the assignment drops it.
        m.d.comb += self.winners.payload.eq(Cat(indices[-1], last_winner, scores[-1]))
        with m.If(inserts):
            last_neuron = index == self.size - 1
            m.d.sync += [index.eq(Mux(last_neuron, 0, index + 1)), draining.eq(last_neuron)]
        with m.If(drains & last_winner):
            m.d.sync += draining.eq(0)
        return m
