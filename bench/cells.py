"""Cell counts and depths, beside the smallest open peer under the same Yosys script."""

from spikewright import load_design
from spikewright.energy.cells import count_cells, count_part
from spikewright.hw.hardware import Hardware
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape

NEAREST = "formats.rounding=nearest formats.weight=posit8e"
SMALLEST = ["front_end.kind=none", "hardware.lanes=1", "hardware.layout=by-input"]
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
    hardware = Hardware(Network(load_design("small", SMALLEST), Shape(784, 10)))
    stubs = hardware.memory_modules("core")
    logic = hardware.verilog("core", "core").replace(
        stubs, stubs.replace("\nmodule ", "\n(* blackbox *) module ")
    )
    total = count_cells(logic, "core").total
    print(f"The smallest core: {total} cells, {total / 6745:.2f} of tinyODIN, which cannot learn")
