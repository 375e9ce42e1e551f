import re
import shutil
from pathlib import Path

import pytest

from spikewright import InputError
from spikewright.energy import technology
from spikewright.energy.liberty import files
from spikewright.energy.liberty.cells import StandardCell
from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.macros import read_macros
from spikewright.energy.liberty.syntax import parse
from spikewright.energy.sources import digest_prices, load_sources

TOY = Path(__file__).with_name("toy.lib")
TEXT = TOY.read_text()
HEADER = TEXT[: TEXT.index("cell (BUF)")]
RAM = HEADER + TEXT[TEXT.index("cell (RAM") :]


@pytest.mark.parametrize(
    ("name", "address_bits", "bits", "words"),
    [
        ("sky130_sram_1kbyte_1rw1r_32x256_8", 8, 32, 256),
        ("sky130_sram_1rw_32x200_8", 8, 32, 200),
        ("sky130_sram_1rw_28x64_28", 7, 29, 64),  # a spare row and column
        ("sram_32_200_sky130", 8, 32, 200),
        ("fakeram45_64x15", 6, 15, 64),
        ("fakeram45_48x48", 6, 48, 48),
        ("gf180mcu_fd_ip_sram__sram256x8m8wm1", 8, 8, 256),
        ("RM_IHPSG13_1P_16x8_c2", 4, 8, 16),
        ("sky130_16_ram", 8, 16, 256),
        ("ram_16_180nm", 8, 16, 256),
        ("ram_130_16", 8, 16, 256),
        ("ram_180x16", 8, 16, 180),
        ("ram130_w16_d200", 8, 16, 200),
    ],
)
def test_a_macros_depth_is_never_its_node_or_width(name, address_bits, bits, words):
    text = RAM.replace("RAM_384x32", name).replace(
        "address_width : 9; word_width : 32", f"address_width : {address_bits}; word_width : {bits}"
    )
    (macro,) = read_macros(Library(parse(text)))
    assert (macro.words, macro.bits) == (words, bits)


@pytest.mark.parametrize(
    ("pattern", "new", "figure"),
    [
        ("e9", "e18", "read energy"),
        (r'e(\d)"', r'e-\1"', "read energy"),
        ("power : 2;", "power : 2e9;", "leakage"),
        ("9000", "0.009", "area"),
    ],
)
def test_an_implausible_macro_is_named(pattern, new, figure):
    with pytest.raises(InputError, match=f"RAM_384x32 has an implausible {figure}"):
        read_macros(Library(parse(re.sub(pattern, new, RAM))))


def state(value, when="", supply="VDD"):
    condition = f'when : "{when}";' if when else ""
    return f"leakage_power () {{ value : {value}; {condition} related_pg_pin : {supply}; }}"


@pytest.mark.parametrize(
    ("body", "microwatts"),
    [
        ([state(1, "A"), state(3, "!A"), state(3)], 2),
        ([state(1, "A"), state(3, "!A"), "cell_leakage_power : 3;"], 2),
        ([state(8, "A&B"), state(4, "!A|!B")], 5),
        ([state(8, "A&B"), "cell_leakage_power : 4;"], 5),
        ([state(1, "A&!Y"), state(3, "!A&Y")], 2),
        ([state(1, "A"), state(3, "!A"), state(2, "A", "VSS"), state(5, supply="VDD2")], 7),
        ([state(3)], 3),
    ],
)
def test_leakage_is_the_mean_of_the_states(body, microwatts):
    pins = "pg_pin (VDD) { pg_type : primary_power; } pg_pin (VSS) { pg_type : primary_ground; }"
    library = Library(parse(f"{HEADER} cell (C) {{ {pins} {' '.join(body)} }} }}"))
    assert library.leakage_nw(library.cells["C"]) == pytest.approx(1000 * microwatts)


def figures(library, name):
    cell = StandardCell(library, library.cells[name])
    (output,) = cell.outputs
    slews = dict.fromkeys(cell.inputs, 0.15)
    return [
        cell.area_um2,
        cell.leakage_nw,
        *(rise for rise, _ in cell.capacitance.values()),
        *(cell.edge_pj(pin, slews, 0.017) for pin in cell.inputs | cell.outputs),
        *(table.at(0.15, 0.017) for arc in cell.arcs[output] for table in (arc.delay, arc.slew)),
    ]


@pytest.mark.parametrize("flops", ["a.lib", "z.lib"])
def test_a_split_library_equals_the_whole_in_either_files_units(split_toy, flops):
    (split_toy / "flops.lib").rename(split_toy / flops)
    shutil.copy(split_toy / "gates.lib", split_toy / "gates_copy.lib")
    pads = HEADER.replace("900", "3300") + "cell (PAD) { pad_cell : true; } }"
    (split_toy / "pads.lib").write_text(pads)
    sources = load_sources(str(split_toy))
    for name in ("BUF", "INV", "NAND", "FLOP"):
        whole = figures(Library(parse(TEXT)), name)
        assert figures(sources.logic.library, name) == pytest.approx(whole)
    assert sources.notes == (f"split is merged from {', '.join(sorted([flops, 'gates.lib']))}.",)
    assert len(sources.memory.macros) == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (TEXT.replace("0.04", "0.4"), "a.lib and b.lib both define the cell BUF"),
        (TEXT.replace("cell (", "cell (X").replace(": 900", ": 800"), "at 0.9 V and at 0.8 V"),
        (TEXT.replace("cell (", "cell (X"), "two whole libraries"),
        (RAM, "both define the macro RAM_384x32"),
    ],
    ids=["cells", "voltages", "libraries", "macros"],
)
def test_corners_are_not_merged(tmp_path, other, message):
    (tmp_path / "a.lib").write_text(TEXT)
    (tmp_path / "b.lib").write_text(other)
    with pytest.raises(InputError, match=message):
        load_sources(str(tmp_path))


def test_one_part_of_a_split_library_asks_for_the_rest(split_toy):
    with pytest.raises(InputError, match=r"gates.lib has no flip-flops.*folder"):
        load_sources(str(split_toy / "gates.lib"))


def test_the_digest_follows_contents_alone(split_toy, tmp_path, monkeypatch):
    first = load_sources(str(split_toy)).digest
    monkeypatch.delattr(files, "parse")
    moved = split_toy.rename(tmp_path / "moved")
    (moved / "flops.lib").rename(moved / "z.lib")
    assert digest_prices(str(moved), "") == first
    assert digest_prices(str(moved), "cacti-45nm") != first
    (moved / "z.lib").write_text(TEXT)
    assert digest_prices(str(moved), "") != first


def test_the_digest_covers_the_files_that_are_not_named(split_toy, tmp_path, monkeypatch):
    names = ["cacti-45nm", str(split_toy / "flops.lib")]  # the second takes cacti-65nm's memories
    before = [digest_prices(name, "") for name in names]
    assert before == [load_sources(name).digest for name in names]
    changed = tmp_path / "changed.toml"
    changed.write_text(technology.SHIPPED["ihp-130nm"].read_text() + "# changed\n")
    monkeypatch.setitem(technology.SHIPPED, "ihp-130nm", changed)
    assert not set(before) & {digest_prices(name, "") for name in names}
