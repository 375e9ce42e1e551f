"""The lanes: each decodes a weight and adds it to its neuron's sum, in every cycle."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import divide, named, times
from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.operands import check_constant, constant_of, range_of
from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import NEVER, Count
from spikewright.model.stages.activity import bits_for


def locate(m: Module, neuron: Value, lanes: int) -> tuple[Value, Value]:
    """The word of a row that holds `neuron`, at `lanes` values a word, and its lane there."""
    word = named(m, "word_of_neuron", divide(neuron, lanes))
    return word, (neuron - times(word, lanes))[: bits_for(lanes - 1)]


class Lanes:
    """Sums of weights times input levels, for one word of neurons at a time.

    A memory of weights has a row for each input and a column for each neuron. Inside `each_word`,
    `sum_rows` adds up some rows at one a cycle, and `drain` then visits each neuron's total. Call
    `finish` after the last use, and before the parts are connected.

    Parameters
    ----------
    program : Program
        The program that the steps are added to.
    parts : Parts
        Gives each lane a decoder and an adder. There are as many lanes as the widest of its
        memories has values in a word.
    kind : str
        The adder's block, which is a `WeightedSum`.
    decoder : str
        The decoder's block.
    memories : list of Ram, optional
        Those that the lanes read, if not just any of the parts'.

    Attributes
    ----------
    enabled : Signal
        A bit for each lane. One that is not enabled loads no register, so none of its logic
        switches, and its total is stale.
    total_bits : int
        The width of a lane's total, with its sign.
    word, base : Signal
        The present word's place in a row, and its address in row 0.
    first, width : Value
        Its first neuron, and its number of neurons.
    """

    def __init__(
        self,
        program: Program,
        parts: Parts,
        kind: str,
        decoder: str = "decoder",
        memories: list[Ram] | None = None,
    ) -> None:
        self.program = program
        rams = memories or list(parts.rams.values())
        size = max(ram.lanes for ram in rams)
        register = program.register
        self._decoders = [parts.unit(decoder) for _ in range(size)]
        self._sums = [parts.unit(kind) for _ in range(size)]
        inputs = self._sums[0].inputs
        self._dropped = self._sums[0].block.dropped_bits
        self.total_bits = len(self._sums[0].output.total)
        self.enabled = register("lanes_enabled", size)
        self._empty = register("lanes_empty")
        # The present word of a row: its address in row 0, its first neuron, and its neurons.
        self.base = register("word_base", range(max(ram.depth for ram in rams) + 1))
        self._first = register("word_first", range(max(ram.memory.columns for ram in rams) + size))
        self.width = register("word_width", range(size + 1))
        self.word = register("word_index", range(max(r.depth // r.memory.rows for r in rams) + 1))
        self.first = self.neuron_at(Const(0, size.bit_length()))
        self._codes = [
            register(f"lane_{n}_code", len(self._decoders[0].inputs["value"])) for n in range(size)
        ]
        self._weights = [
            register(f"lane_{n}_weight", inputs["weight"].shape()) for n in range(size)
        ]
        self._level = register("lanes_level", len(inputs.get("level", Signal())))
        self._last = register("lanes_last")
        self._decodes = Signal(name="lanes_decode")
        self._adds = Signal(name="lanes_add")
        self._decoded = NEVER
        self._added = NEVER
        self._open_ram: Ram | None = None  # that of the `each_word` that is being written
        self._finished = False
        message = "The lanes lack their call of finish()."
        Assertions.of(program.m).expect(lambda: self._finished, message)

    def _check_fits(self, ram: Ram) -> None:
        if self._finished:
            raise ValueError("The lanes are used after their finish(). Call it last.")
        needs = (
            (ram.lanes, len(self.enabled) + 1),
            (ram.depth - 1, 1 << len(self.base)),
            (ram.depth // ram.memory.rows, 1 << len(self.word)),
            (ram.memory.columns - 1, 1 << len(self._first)),
        )
        if any(needed >= limit for needed, limit in needs):
            raise ValueError(f"'{ram.name}' is too large for the lanes. Create it before them.")

    @contextmanager
    def each_word(self, ram: Ram) -> Iterator[None]:
        """Repeat the steps inside for each word across a row of `ram`, with its neurons enabled.

        It has the timing of `Program.during`.
        """
        self._check_fits(ram)
        if self._open_ram:
            raise ValueError("One each_word is inside another, but the lanes hold one word.")
        p = self.program
        size = ram.lanes
        columns = ram.memory.columns
        words = ram.depth // ram.memory.rows

        def open_word(is_last: Value) -> list[Any]:
            tail = columns - (words - 1) * size
            mask = Mux(is_last, (1 << tail) - 1, (1 << size) - 1)
            return [self.width.eq(Mux(is_last, tail, size)), self.enabled.eq(mask)]

        p.set(self.base.eq(0), self._first.eq(0), self.word.eq(0), *open_word(words == 1))
        with p.during(self.word != words, p.count * words):
            self._open_ram = ram
            yield
            self._open_ram = None
            p.set(self.base.eq(self.base + ram.memory.rows), self._first.eq(self._first + size))
            p.set(self.word.eq(self.word + 1), *open_word(self.word == words - 2))

    @contextmanager
    def sum_rows(self, ram: Ram, stop: Value, rows: Count) -> Iterator[Item]:
        """`sum_words` with `stop` items, where `rows` counts the rows that are read whole."""
        words = rows * (ram.depth // ram.memory.rows)
        values = rows * ram.memory.columns
        with self.sum_words(ram, stop, words, values) as item:
            yield item

    @contextmanager
    def sum_words(
        self, ram: Ram, stop: Value, words: Count, values: Count, **loop: Any
    ) -> Iterator[Item]:
        """A loop whose body gives each item a `row` and a `level`. The lanes add up those rows.

        The `level` multiplies the row, and is 1 unless the body sets it. Where items have a
        `negative` flag, the memory is in the compute format, and is not decoded. The sum adds four
        ticks to the body, or three with that flag.

        `stop` and `loop` go to `Program.each`. `words` counts the items, and `values` the weights
        of `ram` that they add.
        """
        self._check_fits(ram)
        self.program.set(self._empty.eq(1))
        with self.program.each(f"sum_{ram.name}", stop, words, **loop) as item:
            item["level"] = 1
            yield item
            self._check_terms(ram, item)
            item["address"] = (self.base + item["row"])[: len(self.base)]
            item.tick()
            item.read_word(ram, item["address"], values=values)
            item.tick()
            if item.has("negative"):
                rows = [Mux(item["negative"], -value, value) for value in ram.word]
                self._load(item.valid, self._weights, rows)
            else:
                self._load(item.valid, self._codes, list(ram.word))
                item.tick()
                item.raise_wire(self._decodes)
                self._decoded += values
            item.set(self._level.eq(item["level"]), self._last.eq(item["last"]), self._empty.eq(0))
            item.tick()
            item.raise_wire(self._adds)
            self._added += values

    def _check_terms(self, ram: Ram, item: Item) -> None:
        if not item.has("row"):
            raise ValueError(f"The sum over '{ram.name}' must give each item a 'row'.")
        check_constant(f"A row of '{ram.name}'", item["row"], range(ram.memory.rows))
        level = item["level"]
        check_constant("A level", level, range_of(self._level.shape()))
        if "level" not in self._sums[0].inputs and constant_of(level) != 1:
            raise ValueError(f"'{self._sums[0].kind}' only adds weights, so it takes no 'level'.")

    def _load(self, valid: Value, registers: list[Signal], values: list[Value]) -> None:
        m = self.program.m
        for enabled, register, value in zip(self.enabled, registers, values, strict=False):
            with m.If(valid & enabled):
                m.d.sync += register.eq(value)

    def neuron_at(self, lane: Value) -> Value:
        """The neuron in `lane` of the present word."""
        size = len(self._sums)
        if size & (size - 1):
            return (self._first + lane)[: len(self._first)]
        return Cat(lane[: size.bit_length() - 1], self.word)[: len(self._first)]

    @contextmanager
    def drain(self, name: str, count: Count, spacing: int = 1) -> Iterator[Item]:
        """A loop over the word's lanes, whose items have a `lane`, a `neuron` and its `total`.

        The item that it yields has taken one tick. After a sum of no rows, each total is zero. The
        parameters are those of `Program.each`.
        """
        with self.program.each(name, self.width, count, spacing=spacing) as item:
            item["lane"] = item["index"][: bits_for(len(self._sums) - 1)]
            item["neuron"] = lambda: self.neuron_at(item["lane"])
            item.tick()
            total = Array(unit.output.total for unit in self._sums)[item["lane"]]
            item["total"] = named(self.program.m, f"{name}_total", Mux(self._empty, 0, total))
            yield item

    def widen(self, total: Value) -> Value:
        """A lane's `total` in the compute format, with the low zeros that the adders leave out."""
        return total.shift_left(self._dropped)

    def finish(self) -> None:
        """Start the decoders and adders for every sum that the program has. Call it once."""
        if self._finished:
            raise ValueError("The lanes' finish() is called twice.")
        self._finished = True
        self._load(
            self._decodes, self._weights, [unit.output[self._dropped :] for unit in self._decoders]
        )
        for n, enabled in enumerate(self.enabled):
            # The counts are of all lanes together, so the first lane carries them.
            decoded = NEVER if n else self._decoded
            added = NEVER if n else self._added
            self._decoders[n].request(self._decodes & enabled, decoded, {"value": self._codes[n]})
            fields = {"weight": self._weights[n], "level": self._level, "last": self._last}
            self._sums[n].request(self._adds & enabled, added, fields)
