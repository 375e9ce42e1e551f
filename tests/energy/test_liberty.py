import gzip
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from spikewright import InputError
from spikewright.cli import app
from spikewright.energy.clock_tree import root_pj
from spikewright.energy.gates import measure
from spikewright.energy.liberty import functions
from spikewright.energy.liberty.cells import StandardCell, find_clock_gate
from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.macros import read_macros
from spikewright.energy.liberty.syntax import parse
from spikewright.energy.sources import load_sources
from spikewright.energy.technology import LayoutPrices

TOY = Path(__file__).with_name("toy.lib")
TEXT = TOY.read_text()
SMALL = "network.hidden=7 hardware.lanes=2 hardware.counter_bits=0 formats.compute=fixed12f8"


def read_everything(text):
    library = Library(parse(text))
    cells = [
        StandardCell(library, group)
        for group in library.cells.values()
        if not group.first("memory")
    ]
    return (
        library,
        {cell.name: cell for cell in cells},
        read_macros(library),
        find_clock_gate(library),
    )


def test_units_and_tables_by_hand():
    library, cells, (macro,), gate = read_everything(TEXT)
    nand = cells["NAND"]
    assert (library.volts, nand.area_um2, gate) == (pytest.approx(0.9), 2, None)
    assert nand.leakage_nw == pytest.approx(30)  # the mean of 0.02 and 0.04 µW
    assert nand.capacitance["B"] == pytest.approx((0.002, 0.002))
    # The load comes first in this library's tables: 15 fF is half way, and 100 ps the first point.
    assert nand.arcs["Y"][0].delay.at(slew=0.1, load=0.015) == pytest.approx(0.25)
    assert nand.arcs["Y"][0].delay.at(slew=0.1, load=0.030, extrapolate=True) == pytest.approx(0.4)
    # Its energy is in fF × mV², and 2e6 of those are 2 fJ.
    assert nand.edge_pj("Y", {"A": 0.1}, 0.01) == pytest.approx(0.002)
    assert (macro.words, macro.bits, macro.read_pj, macro.write_pj) == (384, 32, 5, 7)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(";\n", "\n"),
        lambda text: re.sub(r"(\w) \(", r"\1(", text).replace(" : ", ":").replace("}", "};"),
        lambda text: re.sub(r": ([\w.]+);", r': "\1" ;', text),
        lambda text: text.replace(";", '; /* } ; " */ // {\n').replace('", "', '", \\ \n "'),
    ],
)
def test_another_spelling_reads_the_same(respell, tmp_path):
    (tmp_path / "Mine.LIB.gz").write_bytes(gzip.compress(respell(TEXT).encode()))
    assert load_sources(str(tmp_path / "Mine.LIB.gz")).logic.library.group == parse(TEXT)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("A B + C", lambda a, b, c: (a and b) or c),
        ("A | B & !C", lambda a, b, c: a or (b and not c)),
        ("A * B ^ C", lambda a, b, c: a and (b != c)),
        ("(A + B)' C", lambda a, b, c: not (a or b) and c),
        ("!A' + 0 + (1 B)(C)", lambda a, b, c: a or (b and c)),
    ],
)
def test_functions_follow_the_standards_precedence(expression, expected):
    table = functions.evaluate(expression, functions.columns(["A", "B", "C"]))
    assert [table >> row & 1 for row in range(8)] == [
        expected(row & 1, row >> 1 & 1, row >> 2) for row in range(8)
    ]


@pytest.mark.parametrize("expression", ["(A B)'", "A * B ^ C", "A A'", "1"])
def test_a_function_keeps_its_meaning_when_respelled(expression):
    plain = functions.as_sum_of_products(expression)
    tables = functions.columns(["A", "B", "C"])
    assert not set(plain) & set("'^* ")
    assert (functions.evaluate(plain, tables) ^ functions.evaluate(expression, tables)) & 255 == 0


def reads_or_refuses(read, *arguments):
    try:
        return read(*arguments) is not None
    except InputError:
        return False


@settings(max_examples=300)
@given(st.text("AB01!'&*|+^() x", max_size=30))
def test_any_function_is_read_or_refused(expression):
    if reads_or_refuses(functions.evaluate, expression, {"A": 10, "B": 12}):
        assert expression.count("(") == expression.count(")") and "x" not in expression


def test_a_damaged_library_is_read_or_refused():
    generator = random.Random(0)
    tokens = re.findall(r"[\w.]+|\s+|.", TEXT)
    odd = ["", "{", "}", '"', "(", ")", "/*", "\\", "nan", "-1", "0", "1e999", "cell", "\0", ";"]
    outcomes = []
    for _ in range(1500):
        damaged = list(tokens)
        for _ in range(generator.randint(1, 3)):
            damaged[generator.randrange(len(tokens))] = generator.choice(
                [*odd, generator.choice(tokens)]
            )
        text = "".join(damaged)[: generator.choice([None] * 9 + [generator.randrange(len(TEXT))])]
        outcomes.append(reads_or_refuses(read_everything, text))
    assert 100 < sum(outcomes) < 1400


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"area : 2;", "", "the area of NAND is missing"),
        (r"internal_power", "other", "NAND has no internal_power"),
        (r'leakage_power_unit : "1uW";', "", "leakage_power_unit is missing"),
        (r'"300, 350"', '"300"', "does not match its template"),
    ],
)
def test_an_unpriced_cell_is_an_error(old, new, message):
    with pytest.raises(InputError, match=message.replace("NAND", r"\w+")):
        read_everything(TEXT.replace(old, new))


def assert_checks_out(result):
    for found in result["check"]["phases"].values():
        assert found["logic_pj_estimated"] != found["logic_pj_gate_level"]  # other samples
        for kinds in (["logic"], ["logic", "clock"]):
            fast, gates = (
                sum(found[f"{k}_pj_{how}"] for k in kinds) for how in ("estimated", "gate_level")
            )
            assert fast == pytest.approx(gates, rel=0.1)
    assert result["area_um2"]["logic"] == pytest.approx(result["check"]["yosys_area_um2"], rel=1e-6)


@pytest.fixture(autouse=True)
def short_simulations(monkeypatch):
    monkeypatch.setattr(measure, "_CYCLES", 8000)


def test_a_core_on_a_library_that_has_three_gates(tiny_flow, tmp_path):
    flow = tiny_flow("selective", f"{SMALL} rule.kind=nearest-prototype")
    flow.train()
    arguments = ["energy", str(flow.folder.path), "--technology", str(TOY), "--check"]
    assert "at gate level" in CliRunner().invoke(app, arguments, catch_exceptions=False).output
    result = json.loads((tmp_path / "run/energy.json").read_text())
    assert_checks_out(result)
    # The gates of each block are told from those of the control.
    logic = [item for item in result["items"] if item["kind"] == "logic" and item["count"]]
    assert len(logic) > 10 and [item["name"] for item in logic if not item["pj_each"]] == []
    # With no clock gate, every flip-flop takes a pulse in every cycle: 1 fF at 0.9 V, and 2 × 3 fJ.
    cycles = sum(
        i["count"] for i in result["items"] if (i["name"], i["phase"]) == ("control clock", "train")
    )
    clock = sum(
        i["count"] * i["pj_each"]
        for i in result["items"]
        if (i["kind"], i["phase"]) == ("clock", "train") and i["name"] != "memories clock"
    )
    pulses = result["netlist"]["flip_flops"] * (0.00081 + 0.006)
    flip_flops = result["netlist"]["flip_flops"]
    layout = LayoutPrices(
        flip_flop_um2=9, flip_flop_nw=0, pulse_pj=pulses / flip_flops, wire_pj_per_mm=0.06885
    )
    tree_pj = root_pj(flip_flops, result["area_um2"]["logic"], layout)
    # A cycle passes between samples.
    assert clock / cycles == pytest.approx(pulses + tree_pj, rel=0.02)
    assert "Check on other samples" in flow.report().read_text()


def test_a_library_that_crashes_abc_is_named_with_the_likely_cause(tiny_flow, tmp_path):
    (tmp_path / "early.lib").write_text(TEXT.replace('"200, 250"', '"1, 250"'))
    with pytest.raises(InputError, match=r"early.lib: ABC crashed.*positive"):
        tiny_flow("selective", f"{SMALL} rule.kind=nearest-prototype").energy(
            tmp_path / "early.lib"
        )


def test_a_split_library_prices_a_core_at_a_clock_that_it_meets(tiny_flow, split_toy, tmp_path):
    flow = tiny_flow("selective", f"{SMALL} rule.kind=nearest-prototype energy.clock_mhz=5000")
    result = flow.energy(split_toy)
    assert 990 < result["clock_mhz"] * result["netlist"]["critical_path_ns"] <= 1000
    assert "cannot meet the design's clock of 5000 MHz" in result["warnings"][1]
    assert f"Latency at {result['clock_mhz']:g} MHz" in flow.report().read_text()
    assert str(tmp_path) not in (tmp_path / "run/energy.json").read_text()


@pytest.mark.parametrize(
    ("pattern", "new", "message"),
    [
        (r"area : \d(\.5)?;", "", "the area of BUF is missing"),
        (r"area : \d(\.5)?;", "area : 0;", "the area of BUF is not above 0"),
        (r"area : 1;", "dont_use : true;", "it has no inverter"),
        (r"area : 2;", "dont_use : true;", "it has no two-input AND"),
        (r'next_state : "D"', 'next_state : "0"', "Yosys could not map the core to it"),
    ],
)
def test_a_library_that_cannot_be_mapped_to_says_why(tiny_flow, tmp_path, pattern, new, message):
    (tmp_path / "mine.lib").write_text(re.sub(pattern, new, TEXT))
    flow = tiny_flow("selective", f"{SMALL} rule.kind=nearest-prototype")
    with pytest.raises(InputError, match=f"mine.lib: {message}") as caught:
        flow.energy(tmp_path / "mine.lib")
    assert "ERROR" not in str(caught.value)


def test_a_real_library_agrees_with_the_gates_and_with_opensta(tiny_flow, liberty):
    flow = tiny_flow("selective", f"{SMALL} network.top_k=2 hardware.lanes=3")
    result = flow.energy(liberty / "ihp-sg13g2", check=True)
    assert_checks_out(result)
    assert result["netlist"]["clock_gates"] > 30
    if not shutil.which("sta"):
        pytest.skip("needs OpenSTA for the rest")
    second = result["check"]["opensta"]
    assert result["leakage_nw"]["logic"] == pytest.approx(second["leakage_nw"], rel=0.02)
    assert result["netlist"]["critical_path_ns"] == pytest.approx(
        second["critical_path_ns"], rel=0.02
    )


def test_ihps_macros_are_the_shipped_ones(liberty):
    kit = liberty.parent / "pdk/ihp-sg13g2"
    found, shipped = (load_sources(name).memory.macros for name in (str(kit), "ihp-130nm"))
    assert len(shipped) == 18
    figures = [
        [[m.words, m.bits, m.read_pj, m.write_pj, m.leakage_nw, m.area_um2] for m in each]
        for each in (found, shipped)
    ]
    np.testing.assert_allclose(*figures, rtol=1e-4)
    assert (found[0].read_pj, found[0].write_pj) == (26.4863, 32.918)  # as the file has them
