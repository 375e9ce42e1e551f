"""Every supported format's Verilog, on every input, under a plain Verilog sweep."""

import subprocess

import numpy as np
import pytest
from amaranth import Cat, Module
from amaranth.lib import wiring

from spikewright.hw.blocks.fixed_codec import FixedDecoder, FixedEncoder
from spikewright.hw.blocks.posit_decoder import PositDecoder
from spikewright.hw.blocks.posit_encoder import PositEncoder
from spikewright.hw.export.verilog import to_verilog
from spikewright.model.blocks.codec import DITHER_MASK, build_codec, encode
from spikewright.model.design.keys import Formats
from spikewright.model.numeric.formats import Posit

POSITS = [f"posit{bits}e{es}" for bits in range(4, 17) for es in range(4)]
OTHERS = [
    (weight, compute)
    for weight in (
        "posit4e0",
        "posit5e3",
        "posit8e1",
        "posit12e0",
        "posit11e2",
        "fixed2f1",
        "fixed8f5",
        "fixed12f11",
    )
    for compute in ("fixed8f0", "fixed8f7", "fixed9f4", "fixed13f2")
] + [("posit8e2", "fixed17f16"), ("fixed16f12", "fixed16f12"), ("fixed4f0", "fixed16f15")]


class Sweep(wiring.Component):
    """The decoder and both encoders on one input, with the random bits above it."""

    def __init__(self, formats):
        self.formats = {"weight": formats.weight, "compute": formats.compute}
        super().__init__({"i": wiring.In(32), "o": wiring.Out(60)})

    def elaborate(self, platform):
        m = Module()
        posit = isinstance(self.formats["weight"], Posit)
        m.submodules.decoder = decoder = (PositDecoder if posit else FixedDecoder)(**self.formats)
        encoders = [
            (PositEncoder if posit else FixedEncoder)(**self.formats, stochastic=s)
            for s in (False, True)
        ]
        m.submodules += encoders
        m.d.comb += [
            decoder.operands(decoder)["value"].eq(self.i),
            encoders[1].random.eq(self.i[20:]),
        ]
        m.d.comb += [encoder.fixed.eq(self.i) for encoder in encoders]
        m.d.comb += self.o.eq(
            Cat(decoder.fixed, *(encoder.result(encoder) for encoder in encoders))
        )
        return m


@pytest.mark.parametrize(
    ("weight", "compute"), [(posit, "fixed16f12") for posit in POSITS] + OTHERS
)
def test_the_codec_is_exact(weight, compute, tmp_path):
    formats = Formats(weight=weight, compute=compute)
    stochastic = build_codec(formats)
    nearest = build_codec(formats.model_copy(update={"rounding": "nearest"}))
    stored = formats.weight.bits
    wide = formats.compute.bits
    counter = np.arange(1 << max(stored, wide))
    values = counter % (1 << wide)
    # On one side or the other of where the random bits tip the result.
    random = (
        ~stochastic.fine_codes[values] + np.random.default_rng(0).integers(2, size=len(values))
    ) & DITHER_MASK
    np.savetxt(tmp_path / "in.hex", counter | random << 20, "%x")
    (tmp_path / "top.v").write_text(
        to_verilog(Sweep(formats), "sweep")
        + f"""module top; reg [31:0] words [0:{len(counter) - 1}];
        reg [31:0] i; wire [59:0] o; integer n;
        sweep dut(.i(i), .o(o));
        initial begin $readmemh("in.hex", words);
          for (n = 0; n < {len(counter)}; n = n + 1) begin i = words[n]; #1 $display("%0d", o); end
        end endmodule"""
    )
    subprocess.run(["iverilog", "-g2005", "top.v"], cwd=tmp_path, check=True)
    words = np.array(
        subprocess.check_output(["vvp", "-n", "a.out"], cwd=tmp_path).split(), np.int64
    )
    for offset, width, expected in (
        (0, wide, nearest.values[counter % (1 << stored)]),
        (wide, stored, encode(values, nearest, 0)),
        (wide + stored, stored, encode(values, stochastic, random)),
    ):
        np.testing.assert_array_equal((words >> offset) % (1 << width), expected % (1 << width))
