"""The inverse length of a sample's levels, or of a neuron's weights."""

from amaranth import Mux, Value

from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.stages.rule import RuleHardware


class Lengths:
    """Sums squares, `slots` values a cycle, and takes the inverse root of their total.

    Attributes:
        inverse: The `mantissa` and `exponent` that `measure` last found.
    """

    def __init__(self, stage: RuleHardware, slots: int) -> None:
        self._p = stage.program
        self._zero_bits = stage.model.constants.zero_bits
        self._sums = [stage.parts.unit("square_sum") for _ in range(slots)]
        self._root = stage.parts.unit("inverse_root")
        self._total = self._sums[0].output.total
        if slots > 1:
            self._total = self._p.register("squares", len(self._total))
        self.inverse = self._root.output

    def add(self, item: Item, values: list[Value]) -> None:
        """Add an item's values. Those of the loop's last item complete the sums."""
        for unit, value in zip(self._sums, values, strict=True):
            item.start(unit, weight=value, last=item["last"])
        item.tick(self._sums[0].latency)

    def add_weights(self, item: Item, weights: list[Value]) -> None:
        """`add` weights in the compute format, without the low bits that are always zero."""
        self.add(item, [weight[self._zero_bits :] for weight in weights])

    def measure(self) -> None:
        """Find `inverse` from the completed sums."""
        if len(self._sums) > 1:
            self._p.set(self._total.eq(sum(unit.output.total for unit in self._sums)))
            self._p.tick()
        self._p.call(self._root, squares=self._total)

    @property
    def weight_exponent(self) -> Value:
        """That of weights, with the bits that `add_weights` left out."""
        return self.inverse.exponent + Mux(self._total.any(), self._zero_bits, 0)
