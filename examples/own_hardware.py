"""Our posit codec and top-K queue inside your own Amaranth design."""

from pathlib import Path

import numpy as np
from amaranth import Module, Mux
from amaranth.back import verilog
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from spikewright.hw import Fixed, Posit, PositDecoder, PositEncoder, Score, TopK

WEIGHT = Posit(8, 1)
COMPUTE = Fixed(16, 12)
SIZE = 16
K = 3


class Strongest(wiring.Component):
    """Takes 16 posits. Gives each one's magnitude, and then the places of the three largest."""

    posits: In(stream.Signature(8))
    magnitudes: Out(stream.Signature(8))
    places: Out(stream.Signature(data.StructLayout({"index": 4, "last": 1})))

    def elaborate(self, platform):
        m = Module()
        m.submodules.decoder = decoder = PositDecoder(weight=WEIGHT, compute=COMPUTE)
        m.submodules.encoder = encoder = PositEncoder(
            weight=WEIGHT, compute=COMPUTE, stochastic=False
        )
        m.submodules.top_k = top_k = TopK(upkeep=Score(bits=16), size=SIZE, k=K)
        m.d.comb += [
            decoder.posit.eq(self.posits.payload),
            top_k.i.payload.trace.eq(Mux(decoder.fixed < 0, -decoder.fixed, decoder.fixed)),
            top_k.i.valid.eq(self.posits.valid),
            self.posits.ready.eq(top_k.i.ready),
            encoder.fixed.eq(top_k.o.payload.trace),
            self.magnitudes.payload.eq(encoder.posit),
            self.magnitudes.valid.eq(top_k.o.valid),
            top_k.o.ready.eq(self.magnitudes.ready),
        ]
        wiring.connect(m, top_k.winners, wiring.flipped(self.places))
        return m


codes = WEIGHT.encode(np.random.default_rng(0).normal(size=SIZE))
design = Strongest()
found = []


async def bench(context):
    context.set(design.magnitudes.ready, 1)
    context.set(design.posits.valid, 1)
    for code in codes:
        context.set(design.posits.payload, int(code))
        await context.tick().until(design.posits.ready)
    context.set(design.posits.valid, 0)
    context.set(design.places.ready, 1)
    for _ in range(K):
        (place,) = await context.tick().sample(design.places.payload).until(design.places.valid)
        found.insert(0, place.index)


simulator = Simulator(design)
simulator.add_clock(1e-8)
simulator.add_testbench(bench)
simulator.run()
print("hardware:", *found)
print("NumPy:", *np.argsort(-np.abs(WEIGHT.decode(codes)), kind="stable")[:K])
Path("strongest.v").write_text(verilog.convert(Strongest(), name="strongest"))
