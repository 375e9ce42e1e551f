"""Spike traces, and the trace top-K unit with the variable threshold."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import exceeds, leaked, named
from spikewright.model.blocks.top_k import RisingThreshold, Trace


def _step_trace(m: Module, trace: Trace, level: Value, spike: Value) -> Value:
    bits = len(level)
    exact = named(m, "exact", (level - leaked(level, trace.leak))[:bits] + Mux(spike, trace.one, 0))
    return named(m, "stepped", exact[:bits] | exact[bits].replicate(bits))


class TraceUnit(Block):
    """One step of one trace."""

    def __init__(self, *, trace: Trace) -> None:
        self.trace = trace
        bits = trace.high.bit_length()
        super().__init__({"trace": bits, "spike": 1}, {"trace": bits})

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return {"trace": _step_trace(m, self.trace, item.trace, item.spike)}


class NeuronUpkeep(TraceUnit):
    """Steps a neuron's trace, and raises its threshold if its previous spike was accepted."""

    def __init__(self, *, trace: Trace, threshold: RisingThreshold) -> None:
        self.trace = trace
        self.threshold = threshold
        state = {"trace": trace.high.bit_length(), "fine_threshold": threshold.stop.bit_length()}
        inputs = {**state, "spike": 1, "accepted": 1}
        Block.__init__(self, inputs, {**state, "threshold": trace.high.bit_length() - 1})

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        rule = self.threshold
        raised = named(m, "raised", item.fine_threshold + Mux(item.accepted, rule.slope, 0))
        fine = named(m, "fine", Mux(raised >= rule.stop, rule.stop, raised))
        threshold = {"fine_threshold": fine, "threshold": fine[rule.fine_bits :]}
        return super().compute(m, item) | threshold


class Score(Block):
    """A register for scores that come ready made."""

    def __init__(self, *, bits: int) -> None:
        super().__init__({"trace": bits}, {"trace": bits})

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return {"trace": item.trace}


class TopK(wiring.Component):
    """One pass over `size` neurons in index order, at one neuron a cycle.

    Each neuron's new state leaves on `o`, `latency` cycles after the old enters on `i`. After the
    last, the indices of the `k` highest new traces leave on `winners`, lowest trace first, and
    meanwhile `o` waits. Of two equal traces, the lower index ranks higher. With `with_traces`,
    each winner also carries its trace.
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
        super().__init__(
            {
                "i": In(stream.Signature(self.upkeep.i.payload.shape())),
                "o": Out(stream.Signature(self.upkeep.o.payload.shape())),
                "winners": Out(stream.Signature(winner)),
            }
        )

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
