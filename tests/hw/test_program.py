# amaranth: UnusedElaboratable=no
"""Programs and their items. `bench.run` also checks the schedule's cycles and counts."""

import pytest
from amaranth import Const, Fragment, Signal, signed

from spikewright.hw.sequencer.schedule import NEVER, SAMPLES, event


@pytest.mark.parametrize("as_signals", [False, True])
@pytest.mark.parametrize(
    ("start", "stop", "step", "spacing"),
    [
        (0, 0, 1, 1),
        (0, 1, 1, 2),
        (0, 8, 2, 1),
        (1, 7, 2, 3),
        (2, 15, 7, 4),  # the next index would overflow four bits
        (0, 3, 100, 5),
        (9, 3, 1, 1),
        (290, 300, 3, 9),
    ],
)
def test_each_visits_a_range_at_its_spacing(bench, start, stop, step, spacing, as_signals):
    indices = range(start, stop, step)
    count = None
    if as_signals:
        start = Signal(range(start + 2), init=start)
        stop = Signal(range(stop + 1), init=stop)
        step = Signal(range(step + 1), init=step)
        count = SAMPLES * len(indices)
    with bench.program.each("loop", stop, count, start=start, step=step, spacing=spacing) as item:
        item.tick(7)
        seen = bench.watch(item, item["index"], item["last"])
    assert bench.run() == 1 + len(indices) * spacing + 7
    assert seen == [(8 + n * spacing, i, i == indices[-1]) for n, i in enumerate(indices)]


def test_loops_that_share_the_counter_keep_their_own_step_and_spacing(bench):
    logs = []
    for step, spacing in ((3, 3), (1, 1), (Const(2), 2), (4, 6)):
        with bench.program.each("loop", 6, step=step, spacing=spacing) as item:
            logs.append(bench.watch(item, item["index"]))
    bench.run(entries=(0, 50))
    assert [[index for _, index in log] for log in logs] == [
        2 * list(range(0, 6, step)) for step in (3, 1, 2, 4)
    ]
    assert [log[1][0] - log[0][0] for log in logs] == [3, 1, 2, 6]


def test_a_negative_bound_gives_an_empty_loop(bench):
    p = bench.program
    logs = []
    for bound, count in ((-2, None), (Signal(signed(4), init=-2), NEVER)):
        with p.each("items", bound, count) as item:
            logs.append(bench.watch(item))
        with p.repeat("passes", bound, count):
            logs.append(bench.watch(p))
    bench.run()
    assert logs == [[]] * 4


@pytest.mark.parametrize("choice", [0, 1, 2])
def test_a_program_with_no_loop_takes_any_nonzero_condition_as_true(bench, choice):
    p = bench.program
    condition = Signal(2, init=choice)
    flag = Signal()
    p.set_if(condition, flag.eq(1))
    with p.when(condition, event("taken")) as branch:
        p.tick(3)
        branch.otherwise()
        p.tick()
    seen = bench.watch(p, flag)
    bench.run(taken=bool(choice))
    assert seen == [(3, 1) if choice else (1, 0)]


def test_during_wait_and_an_items_when_take_wide_conditions(bench):
    p = bench.program
    clock = Signal(8)
    bench.m.d.sync += clock.eq(clock + 1)
    blocked = p.wait("waiting", clock & 4)
    stalls = Signal(8)
    bench.m.d.sync += stalls.eq(stalls + blocked)
    left = p.register("left", 3)
    p.set(left.eq(4))
    with p.during(left, SAMPLES * 4):
        passes = bench.watch(p, left, stalls)
        p.set(left.eq(left - 1))
    with p.each("loop", 4) as item:
        with item.when(item["index"], SAMPLES * 3):
            item.write(bench.ram(), item["index"], 0)
    bench.run(held_up=3)
    assert passes == [(5 + n, 4 - n, 3) for n in range(4)]


def test_a_procedure_is_built_once_and_returns_to_each_caller(bench):
    p = bench.program
    total = Signal(8)
    built = []

    def add_indices():
        built.append(True)
        with p.each("add", 4) as item:
            item.set(total.eq(total + item["index"]))

    p.run(add_indices)
    with p.repeat("again", 2) as index:
        p.run(add_indices)
        seen = bench.watch(p, index, total)
    bench.run()
    assert [values for _, *values in seen] == [[0, 12], [1, 18]]
    assert len(built) == 1


@pytest.mark.parametrize("ticks", range(4))
def test_wait_for_finds_a_free_cycle_at_any_spacing(bench, ticks):
    p = bench.program
    ram = bench.ram()
    with p.each("fill", 8) as item:
        item.write(ram, item["index"], item["index"])
    with p.each("swap", 4, spacing=3) as item:
        item["low"] = item.fetch(ram, item["index"])
        item["high"] = item.fetch(ram, item["index"] + 4)
        item.tick(ticks)
        item.wait_for(ram)
        assert item.stage == (5 if ticks else 2)
        item.write(ram, item["index"], item["low"] + item["high"])
    with p.each("show", 4) as item:
        seen = bench.watch(item, item.fetch(ram, item["index"]))
    bench.run()
    assert [value for _, value in seen] == [4, 6, 8, 10]


def test_a_unit_gives_its_result_after_its_latency(bench):
    unit = bench.squarer()
    with bench.program.each("square", 4) as item:
        result = item.call(unit, weight=item["index"], last=1, unused=0)
        seen = bench.watch(item, result.total)
    bench.run()
    assert seen == [(3 + n, n * n) for n in range(4)]


def test_uses_that_cannot_share_a_cycle_are_accepted(bench):
    p = bench.program
    ram = bench.ram()
    with p.when(Signal(), NEVER) as branch:
        p.read(ram, 0)
        branch.otherwise()
        p.write(ram, 0, 1)
    with p.when(Signal(init=1), SAMPLES):
        p.tick()
        p.read(ram, 1)
        p.tick()
    p.read(ram, 2)
    with p.each("loop", 4) as item:
        for parity in (0, 1):
            with item.when(item["index"][0] == parity, SAMPLES * 2):
                item.write(ram, parity, 0)
    assert bench.run() == 7


REFUSALS = {}


def refused(message):
    def register(mistake):
        REFUSALS[mistake.__name__] = (mistake, message)

    return register


@refused("The program uses 'store_ram' twice in one cycle")
def read_and_write(p, ram, unit):
    p.read(ram, 0)
    p.tick(0)
    p.write(ram, 1, 0)


@refused("The program uses 'store_ram' twice in one cycle")
def access_before_a_branch(p, ram, unit):
    p.read(ram, 0)
    with p.when(Signal(), NEVER) as branch:
        p.tick()
        branch.otherwise()
        p.write(ram, 1, 0)


@refused("The program uses 'store_ram' twice in one cycle")
def access_after_a_branch(p, ram, unit):
    with p.when(Signal(), NEVER):
        p.write(ram, 1, 0)
    p.read(ram, 0)


@refused("The program uses 'store_ram' twice in one cycle")
def access_as_a_procedure_returns(p, ram, unit):
    p.run(lambda: p.write(ram, 1, 0))
    p.read(ram, 0)


@refused("The program uses 'block_0' twice in one cycle")
def two_starts(p, ram, unit):
    for weight in (1, 2):
        p.start(unit, weight=weight, last=1)


@refused("Loop 'loop' uses 'store_ram' twice in one cycle: after 0 and 1 ticks")
def read_and_write_at_full_rate(p, ram, unit):
    with p.each("loop", 4) as item:
        value = item.fetch(ram, item["index"])
        with item.when(value, NEVER):
            item.write(ram, item["index"], 0)


@refused("Loop 'loop' uses 'block_0' twice .* after 0 and 6 ticks, with a spacing of 3")
def starts_two_spacings_apart(p, ram, unit):
    with p.each("loop", 4, spacing=3) as item:
        for _ in range(2):
            item.start(unit, weight=1, last=1)
            item.tick(6)


@refused("already uses 'store_ram' in every cycle. Raise its spacing to 2")
def no_free_cycle(p, ram, unit):
    with p.each("loop", 4) as item:
        item.fetch(ram, 0)
        item.wait_for(ram)


@refused("The operand 'last' of 'block_0' is missing. It takes weight, last")
def missing_operand(p, ram, unit):
    p.start(unit, weight=1, lats=1)


@refused("The operand 'weight' of 'block_0' must be from 0 to 255, not 256")
def operand_out_of_range(p, ram, unit):
    p.start(unit, weight=256, last=1)


@refused("The body of loop 'outer' has a step or a loop of the program")
def nested_loop(p, ram, unit):
    with p.each("outer", 2), p.each("inner", 2):
        pass


@refused("The body of loop 'loop' has a step or a loop of the program")
def program_step_in_a_body(p, ram, unit):
    with p.each("loop", 2):
        p.read(ram, 0)


@refused("The item of loop 'loop' is used after the loop")
def item_after_its_loop(p, ram, unit):
    with p.each("loop", 2) as item:
        pass
    p.read(ram, item["index"])


@refused("The field 'row' of loop 'loop' is read before it is set")
def unset_field(p, ram, unit):
    with p.each("loop", 2) as item:
        item.read(ram, item["row"])


@refused("The field 'row' of loop 'loop' is read outside the `when` that set it")
def field_of_only_some_items(p, ram, unit):
    with p.each("loop", 2) as item:
        with item.when(item["last"], SAMPLES):
            item["row"] = item["index"]
        item.read(ram, item["row"])


@refused("Two procedures are named '<lambda>'")
def two_procedures_of_one_name(p, ram, unit):
    p.run(lambda: p.tick())
    p.run(lambda: p.tick(2))


@refused("The procedure 'ping' calls itself")
def recursion(p, ram, unit):
    def ping():
        p.run(pong)

    def pong():
        p.run(ping)

    p.run(ping)


@refused("Loop 'loop' starts in the cycle that sets its bound 'size'")
def stale_bound(p, ram, unit):
    size = p.register("size", 4)
    p.set(size.eq(3))
    with p.each("loop", size + 1, SAMPLES * 4):
        pass


@refused("A step of a program cannot be inside m.If")
def program_step_in_an_if(p, ram, unit):
    with p.m.If(Signal()):
        p.write(ram, 0, 0)


@refused("A step of loop 'loop' cannot be inside m.If")
def item_step_in_an_if(p, ram, unit):
    with p.each("loop", 2) as item, p.m.If(Signal()):
        item.write(ram, 0, 0)


@refused("The field 'index' of loop 'loop' cannot be inside m.If")
def field_carried_in_an_if(p, ram, unit):
    with p.each("loop", 2) as item:
        item.tick()
        with p.m.If(Signal()):
            p.m.d.sync += Signal().eq(item["index"])


@refused(r"Call otherwise\(\) once")
def third_arm(p, ram, unit):
    with p.when(Signal(), NEVER) as branch:
        branch.otherwise()
        branch.otherwise()


@refused("The cycles of a tick must be at least 0, not -1")
def tick_backwards(p, ram, unit):
    with p.each("loop", 2) as item:
        item.tick(-1)


@refused(r"The program has a step after finish\(\)")
def step_after_the_end(p, ram, unit):
    p.finish()
    p.tick()


@refused(r"finish\(\) is inside a branch")
def end_in_a_branch(p, ram, unit):
    with p.when(Signal(), NEVER):
        p.finish()


@refused(r"A program lacks its call of finish\(\)")
def no_end(p, ram, unit):
    Fragment.get(p.m, None)


@refused("'store_ram' is used, but never connected")
def memory_left_out(p, ram, unit):
    p.read(ram, 0)
    p.finish()
    Fragment.get(p.m, None)


@refused(r"'store_ram' is used after its connect\(\)")
def memory_connected_early(p, ram, unit):
    ram.connect(p.m, "bench")
    p.read(ram, 0)
    p.finish()
    Fragment.get(p.m, None)


@refused(r"'block_0' is used after its connect\(\)")
def unit_connected_early(p, ram, unit):
    unit.connect(p.m, "bench")
    p.start(unit, weight=0, last=0)


@pytest.mark.parametrize("name", REFUSALS)
def test_a_mistake_is_refused(bench, name):
    mistake, message = REFUSALS[name]
    with pytest.raises(ValueError, match=message):
        mistake(bench.program, bench.ram(), bench.squarer())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 0}, "The step of loop 'loop' must be at least 1, not 0"),
        ({"start": -1}, "The start of loop 'loop' must be at least 0, not -1"),
        ({"spacing": 0}, "The spacing of loop 'loop' must be at least 1, not 0"),
        ({"spacing": Signal(2)}, "The spacing of loop 'loop' must be an int"),
        ({"start": Signal(2)}, "depends on a signal. Give its `count`"),
        ({"step": Signal(2)}, "depends on a signal. Give its `count`"),
    ],
)
def test_a_loop_with_bad_bounds_is_refused(bench, options, message):
    with pytest.raises(ValueError, match=message), bench.program.each("loop", 4, **options):
        pass
