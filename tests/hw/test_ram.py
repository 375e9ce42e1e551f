# amaranth: UnusedElaboratable=no
"""Memories, and the lists and the lanes that are built on them."""

from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Const, Signal, signed
from amaranth.lib import data

from spikewright.hw.blocks.fixed_codec import FixedDecoder
from spikewright.hw.blocks.unit_length import WeightedSum
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.model.numeric.formats import Fixed

FIELDS = data.StructLayout({"row": 5, "sign": signed(3)})


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (5, 1), (2, 3), (2, 4)])
def test_a_value_is_read_back_after_the_latency(bench, rows, columns):
    p = bench.program
    ram = bench.ram(rows, columns, signed=True)
    places = [(word, lane) for word in range(ram.depth) for lane in range(ram.lanes)]
    for number, (word, lane) in enumerate(places):
        p.write(ram, word, number - 3, lane)
        p.tick()
    seen = [bench.watch(p, p.fetch(ram, word, lane)) for word, lane in places]
    assert bench.run() == len(places) * (2 if columns == 1 else 3)
    assert [value for ((_, value),) in seen] == list(range(-3, len(places) - 3))


def test_a_mask_keeps_the_other_lanes_and_a_word_stays_until_the_next_access(bench):
    p = bench.program
    ram = bench.ram(2, 3)
    p.write_word(ram, 1, 0x030201, -1, values=SAMPLES * 3)
    p.tick()
    p.write_word(ram, 1, 0x0C0B0A, 0b101, values=SAMPLES * 2)
    p.tick()
    p.read_word(ram, 1, values=SAMPLES * 3)
    p.tick()
    first = bench.watch(p, ram.word)
    p.tick(3)
    later = bench.watch(p, ram.word)
    bench.run()
    assert first + later == [(3, 0x0C020A), (6, 0x0C020A)]


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        (1, (8, 0), "An address of 'store_ram' must be from 0 to 7, not 8"),
        (1, (Const(-1), 0), "An address of 'store_ram' must be from 0 to 7, not -1"),
        (1, (0, 256), "A value of 'store_ram' must be from 0 to 255, not 256"),
        (1, (0, -1), "A value of 'store_ram' must be from 0 to 255, not -1"),
        (3, (0, 0, 3), "A lane of 'store_ram' must be from 0 to 2, not 3"),
        (3, (0, 0), "A word of 'store_ram' has 3 values. Give the lane of one"),
    ],
)
def test_a_bad_write_is_refused(bench, columns, arguments, message):
    with pytest.raises(ValueError, match=message):
        bench.program.write(bench.ram(8, columns), *arguments)


@pytest.mark.parametrize(
    ("word", "mask", "message"),
    [(1 << 24, 1, "A word of 'store_ram' must be"), (0, 8, "A mask of 'store_ram' must be")],
)
def test_a_word_or_a_mask_that_is_too_wide_is_refused(bench, word, mask, message):
    with pytest.raises(ValueError, match=message):
        bench.program.write_word(bench.ram(8, 3), 0, word, mask, values=SAMPLES)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"row": 1}, r"has the fields \['row', 'sign'\], not \['row'\]"),
        ({"row": 1, "sign": 0, "more": 0}, r"not \['row', 'sign', 'more'\]"),
        ({"row": 1, "sign": 4}, "The field 'sign' of 'store_ram' must be from -4 to 3, not 4"),
    ],
)
def test_wrong_fields_are_refused(bench, value, message):
    with pytest.raises(ValueError, match=message):
        bench.program.write(bench.ram(layout=FIELDS), 0, value)


def test_a_layout_of_another_width_is_refused(bench):
    with pytest.raises(ValueError, match="'store_ram' has 8 bits, but its layout has 9"):
        bench.ram(layout=data.StructLayout({"row": 9}))


def test_a_request_from_outside_a_program_is_checked_too(bench):
    bench.ram().requests.append(Request("read", Signal(), 8, 0))
    with pytest.raises(ValueError, match="An address of 'store_ram' must be from 0 to 7, not 8"):
        bench.build()


def test_a_list_gives_back_what_was_appended(bench):
    p = bench.program

    def scratch(name, length, fields):
        return bench.ram(length, name=name, layout=data.StructLayout(fields))

    owner = SimpleNamespace(program=p, parts=SimpleNamespace(scratch=scratch))
    odd = RowList(owner, "odd", 3, 32, sign=signed(3))
    odd.clear()
    with p.each("fill", 6) as item, item.when(item["index"][0], SAMPLES * 3):
        odd.append(item, row=item["index"], sign=2 - item["index"])
    with odd.each("visit", SAMPLES * 3) as item:
        seen = bench.watch(item, item["row"], item["sign"])
    bench.run()
    assert [entry for _, *entry in seen] == [[1, 1], [3, -1], [5, -3]]


def lanes_on(bench, level_bits=4):
    def unit(kind):
        if kind == "decoder":
            return bench.add_unit(FixedDecoder(weight=Fixed(8, 0), compute=Fixed(10, 0)))
        return bench.add_unit(WeightedSum(value_bits=10, level_bits=level_bits, fan_in=4))

    return Lanes(bench.program, SimpleNamespace(rams=bench.rams, unit=unit), "weighted_sum")


@pytest.mark.parametrize(("columns", "rows"), [(1, 4), (2, 1), (3, 0), (7, 3)])
def test_the_lanes_multiply_a_vector_and_a_matrix(bench, columns, rows):
    p = bench.program
    weights = np.random.default_rng(0).integers(-128, 128, (4, columns))
    ram = bench.ram(4, columns, signed=True)
    for (row, column), weight in np.ndenumerate(weights):
        word, lane = divmod(column, ram.lanes)
        p.write(ram, 4 * word + row, int(weight), lane)
        p.tick()
    lanes = lanes_on(bench)
    with lanes.each_word(ram):
        with lanes.sum_rows(ram, rows, SAMPLES * rows) as item:
            item["row"] = item["index"]
            item["level"] = item["index"] + 2
        with lanes.drain("drain", SAMPLES * columns) as item:
            seen = bench.watch(item, item["neuron"], item["total"])
    lanes.finish()
    bench.run()
    totals = (np.arange(rows) + 2) @ weights[:rows]
    assert [tuple(values) for _, *values in seen] == list(enumerate(totals))


@pytest.mark.parametrize(
    ("level_bits", "fields", "message"),
    [
        (4, {}, "The sum over 'store_ram' must give each item a 'row'"),
        (4, {"row": 4}, "A row of 'store_ram' must be from 0 to 3, not 4"),
        (4, {"row": 0, "level": 16}, "A level must be from 0 to 15, not 16"),
        (0, {"row": 0, "level": Signal(4)}, "only adds weights, so it takes no 'level'"),
    ],
)
def test_a_bad_sum_is_refused(bench, level_bits, fields, message):
    ram = bench.ram(4, 2)
    lanes = lanes_on(bench, level_bits)
    with pytest.raises(ValueError, match=message):
        with lanes.each_word(ram), lanes.sum_rows(ram, 1, SAMPLES) as item:
            for name, value in fields.items():
                item[name] = value


def test_lanes_that_are_never_finished_are_refused(bench):
    bench.ram(4, 2)
    lanes_on(bench)
    with pytest.raises(ValueError, match=r"The lanes lack their call of finish\(\)"):
        bench.run()


def test_misused_lanes_are_refused(bench):
    ram = bench.ram(4, 2)
    lanes = lanes_on(bench)
    with pytest.raises(ValueError, match="'late_ram' is too large for the lanes"):
        with lanes.each_word(bench.ram(4, 30, name="late")):
            pass
    with lanes.each_word(ram), pytest.raises(ValueError, match="One each_word is inside another"):
        with lanes.each_word(ram):
            pass
    lanes.finish()
    with pytest.raises(ValueError, match="called twice"):
        lanes.finish()
    with pytest.raises(ValueError, match="used after their finish"), lanes.each_word(ram):
        pass
