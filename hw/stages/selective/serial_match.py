"""A neuron's distance by shifts and additions, for a core with one lane.

It gives what the block `match` gives. Such a core spends a cycle on each weight, so a hundred more
for each neuron matter less than that block's two multipliers and its shifter.
"""

from amaranth import Cat, Const, Mux, Value

from spikewright.hw.stages.selective.search import Search
from spikewright.model.numeric.unit_length import MANTISSA_BITS, ROOT_FRACTION


class SerialMatch:
    """One register, which first gathers each product and is then shifted down by the exponents.

    Attributes:
        factor: The program puts the dot product here, between `start` and `finish`.
    """

    def __init__(self, search: Search, total_bits: int) -> None:
        rule = search.learner.constants
        self._search = search
        self._p = search.p
        self._fraction = rule.fraction
        self._up = rule.zero_bits + rule.fraction - ROOT_FRACTION
        self.factor = search.p.register("match_factor", max(total_bits, MANTISSA_BITS))
        self._product = search.p.register("match_product", len(self.factor) + MANTISSA_BITS)

    def _multiply(self) -> None:
        """Replace the mantissa in the product's low bits by itself times `factor`."""
        product = self._product
        with self._p.each("multiply", MANTISSA_BITS) as item:
            high = product[MANTISSA_BITS:] + Mux(product[0], self.factor, 0)
            item.set(product.eq(Cat(product[1:MANTISSA_BITS], high)))
        self._p.tick()

    def start(self, neuron: Value) -> None:
        """Multiply the mantissas of the neuron and the pattern."""
        p = self._p
        rams = self._search.rams
        p.read(rams["exponents"], neuron)
        own = p.fetch(rams["mantissas"], neuron)
        p.set(self._product.eq(own), self.factor.eq(self._search.lengths.inverse.mantissa))
        self._multiply()
        p.set(self._product.eq(self._product[ROOT_FRACTION:][:MANTISSA_BITS]))

    def finish(self) -> Value:
        """Scale the dot product. Returns the distance, which holds until the next `start`."""
        p = self._p
        exponents = self._search.rams["exponents"].value, self._search.lengths.inverse.exponent
        self._multiply()
        below = p.register("match_low_bits", self._up) if self._up > 0 else Cat()
        p.set(below.eq(0))
        scaled = Cat(below, self._product)
        with p.each("scale", sum((1 << len(each)) - 1 for each in exponents)) as item:
            item.set_if(item["index"] < exponents[0] + exponents[1], scaled.eq(scaled[1:]))
        p.tick()
        one = 1 << self._fraction
        cosine = Cat(scaled[max(-self._up, 0) :], Const(0, self._fraction))
        distance = Mux(cosine[self._fraction :].any(), 0, one - cosine[: self._fraction])
        return distance[: self._fraction + 1]
