"""The hash that all random bits come from."""

from amaranth import Cat, Module, Value
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import named
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.numeric.random_source import ROUND_CONSTANTS, scramble


class RandomSource(Block):
    """Hashes two 32-bit words into random bits, by rounds of add, rotate and XOR.

    Three calls make a time step's key, and one more makes the bits for a position in that step.

    Ports: `i` takes `key` and `word`. `o` gives `bits`.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self) -> None:
        super().__init__({"key": 32, "word": 32}, {"bits": 32})

    def model(self, key: int, word: int) -> Fields:
        return {"bits": scramble(key, word)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        mixed = item.key ^ item.word
        low = mixed[:16]
        high = mixed[16:]
        for number, constant in enumerate(ROUND_CONSTANTS):
            if number == len(ROUND_CONSTANTS) // 2:
                held = self.cut(m, early_high=high, early_low=low)
                high = held.early_high
                low = held.early_low
            high = named(m, f"high_{number}", (high.rotate_left(9) + low)[:16] ^ constant)
            low = named(m, f"low_{number}", low.rotate_left(2) ^ high)
        return {"bits": Cat(low, high)}
