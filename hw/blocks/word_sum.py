"""The dot product of two vectors that arrive a word at a time."""

from collections.abc import Iterator

from amaranth import Cat, Const, Module, Value, unsigned
from amaranth.lib import data

from spikewright.hw.blocks.unit_length import RunningSum
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.stages.activity import bits_for


class WordSum(RunningSum):
    """The exact sum of weight * level, over the lanes of each word in a run of words.

    Parameters: a word has `lanes` weights of `weight_bits`, and as many levels of `level_bits`.
        Neither has a sign. A run has up to `words` words.
    Ports: `i` takes `weights` and `levels`, with lane 0 in the low bits, and `last`, which ends a
        run. `o` gives its `total`.
    Latency: from the last word, 2 cycles for up to 4 lanes, and else 1 + log2(lanes), rounded up.
    """

    def __init__(self, *, lanes: int, weight_bits: int, level_bits: int, words: int) -> None:
        self.weight_bits = weight_bits
        self._level_bits = level_bits
        self._lanes = lanes
        self._largest = ((1 << weight_bits) - 1) * ((1 << level_bits) - 1)
        self._rounds = max(((lanes - 1) // 2).bit_length(), 1)
        self.latency = 1 + self._rounds + (lanes > 4)
        inputs = {"weights": lanes * weight_bits, "levels": lanes * level_bits}
        super().__init__(inputs, unsigned(bits_for(self._largest * lanes * words)), words)

    def model(self, weights: int, levels: int, last: int = 1) -> Fields:
        def unpack(word: int, bits: int) -> list[int]:
            return [word >> lane * bits & (1 << bits) - 1 for lane in range(self._lanes)]

        pairs = zip(
            unpack(weights, self.weight_bits), unpack(levels, self._level_bits), strict=True
        )
        return {"total": sum(weight * level for weight, level in pairs)}

    def corner_items(self) -> Iterator[Fields]:
        """The largest total, and each lane alone."""
        full = {name: values[-1] for name, values in self.input_ranges().items()}
        for word in range(1, self.fan_in + 1):
            yield full | {"last": int(word == self.fan_in)}
        for lane in range(self._lanes):
            yield full | {"weights": (1 << self.weight_bits) - 1 << lane * self.weight_bits}

    def _pair(self, weights: Value, levels: Value, lane: int) -> Value:
        """The products of two lanes, added up. An FPGA does that in one multiplier.

        (a + b * 2**k) * (y + x * 2**k) has a * x + b * y in its middle k bits.
        """
        a, b = (weights[n * self.weight_bits :][: self.weight_bits] for n in (lane, lane + 1))
        x, y = (levels[n * self._level_bits :][: self._level_bits] for n in (lane, lane + 1))
        if not len(b):
            return a * x
        k = bits_for(2 * self._largest)
        return (Cat(a, Const(0, k - len(a)), b) * Cat(y, Const(0, k - len(y)), x))[k : 2 * k]

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        if self._lanes > 4:  # the multipliers of a wide word lie far from its memory
            item = self.cut(m, weights=item.weights, levels=item.levels, last=item.last)
        terms = [self._pair(item.weights, item.levels, n) for n in range(0, self._lanes, 2)]
        last = item.last
        for _ in range(self._rounds):
            held = vars(self.cut(m, last=last, **{f"term{n}": t for n, t in enumerate(terms)}))
            last, *terms = held.values()
            terms = [sum(terms[n + 1 : n + 2], terms[n]) for n in range(0, len(terms), 2)]
        return self.add(m, terms[0], last)
