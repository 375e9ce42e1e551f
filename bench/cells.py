"""Cell counts and depths, beside the smallest open peer under the same Yosys script."""

from spikewright import load_design
from spikewright.energy.cells import count_cells, count_part
from spikewright.hw.hardware import Hardware
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape

NEAREST = "formats.rounding=nearest formats.weight=posit8e"
# Preset, block, overrides, and the peer with its quoted cell count.
ROWS = [
    ("positcl", "posit_decoder", NEAREST + "0", "a 256-entry table", 97),
    ("positcl", "posit_decoder", NEAREST + "1", "Flo-Posit", 130),
    ("positcl", "posit_decoder", NEAREST + "2", "Flo-Posit", 162),
    ("positcl", "posit_encoder", NEAREST + "0", "PDPU", 226),
    ("positcl", "posit_encoder", NEAREST + "1", "Flo-Posit", 156),
    ("positcl", "posit_encoder", NEAREST + "2", "Flo-Posit", 140),
    ("positcl", "lif", "", "Quantisenc, with multipliers", 3841),
    ("sa-snn", "top_k", "", "an insertion queue alone", 1525),
]

if __name__ == "__main__":
    for preset, block, overrides, peer, theirs in ROWS:
        design = load_design(preset, overrides.split())
        cells = count_part(Hardware(Network(design, Shape(784, 10))), block)
        print(
            f"{block:14} {design.formats.weight!s:9}{cells.total:5} cells, depth {cells.depth:3}"
            f"   {cells.total / theirs:.2f} of {peer} ({theirs})"
        )
    for keys in ("", "formats.weight=fixed5f3 hardware.lanes=1 hardware.top_k=search"):
        design = load_design("selective", [*keys.split(), "hardware.counter_bits=0"])
        hardware = Hardware(Network(design, Shape(784, 10)))
        stubs = hardware.memory_modules("core")
        logic = hardware.verilog("core", "core").replace(
            stubs, stubs.replace("\nmodule ", "\n(* blackbox *) module ")
        )
        total = count_cells(logic, "core").total
        print(f"core {keys}: {total} cells, {total / 6745:.1f} of tinyODIN, which cannot learn")
