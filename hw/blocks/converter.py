"""The bases of the four combinational blocks that convert between weights and compute values."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from amaranth import Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.base import BaseBlock
from spikewright.hw.blocks.properties import decodes_correctly, encodes_correctly
from spikewright.hw.blocks.vectors import Vectors
from spikewright.model.blocks.codec import DITHER_MASK, build_codec, decode, encode
from spikewright.model.design.keys import Formats
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import DITHER_BITS, Fixed, Posit


class Converter(BaseBlock):
    """A combinational conversion, whose test is exhaustive.

    `weight` and `compute` are the two formats, and `stochastic` is the rounding of weights.
    `members` has the ports: the value to convert, any other operands, and last the result.
    `model` takes and gives values by port, and works on arrays too.
    """

    clocked = False
    claim = "specification"
    latency = 0
    code_port: ClassVar[str]  # the port of the stored weight

    def __init__(
        self,
        members: dict[str, wiring.Member],
        weight: Posit | Fixed,
        compute: Fixed,
        stochastic: bool,
    ) -> None:
        self._weight: Any = weight
        self._compute = compute
        self._stochastic = stochastic
        self._value_port, *self._other_operands, self._result_port = members
        super().__init__(members)

    @cached_property
    def formats(self) -> Formats:
        """As a design has them. Made only for a check, since a design's widths have limits."""
        rounding = "stochastic" if self._stochastic else "nearest"
        return Formats(weight=self._weight, compute=self._compute, rounding=rounding)

    def operands(self, ports: Any) -> dict[str, Value]:
        """The value to convert is `value`, whatever its port is called."""
        others = {name: getattr(ports, name) for name in self._other_operands}
        return {"value": getattr(ports, self._value_port), **others}

    def result(self, ports: Any) -> Any:
        return getattr(ports, self._result_port)

    def start(self, ports: Any, strobe: Value) -> list[Any]:
        return []

    def every_input(self) -> dict[str, Array]:
        """The words of the exhaustive test, by port."""
        return {self._value_port: np.arange(1 << len(self.operands(self)["value"]))}

    def vectors(self, recorded: Array | None, seed: int) -> Vectors:
        inputs = self.every_input()
        port = self._result_port
        shape = self.result(self).shape()
        words = (self.model(**inputs)[port] & ((1 << shape.width) - 1)).tolist()
        return {
            "stimulus": {"exhaustive": len(words)},
            "inputs": {name: column.tolist() for name, column in inputs.items()},
            "outputs": {port: {"fields": [(port, 0, shape.width, shape.signed)], "words": words}},
            "timing": None,
        }


class Decoder(Converter):
    """From a code of the format `weight`, on `code_port`, to a `compute` value on `fixed`."""

    def __init__(self, *, weight: Posit | Fixed, compute: Fixed) -> None:
        members = {self.code_port: In(weight.bits), "fixed": Out(signed(compute.bits))}
        super().__init__(members, weight, compute, stochastic=False)

    def model(self, **ports: Any) -> dict[str, Any]:
        return {"fixed": decode(ports[self.code_port], build_codec(self.formats))}

    def specification(self, m: Module, ports: Any) -> Value:
        return decodes_correctly(m, self.formats, self.operands(ports)["value"], ports.fixed)


class Encoder(Converter):
    """From a `compute` value on `fixed` to a code of the format `weight`, on `code_port`.

    If `stochastic`, it also has the port `random`.
    """

    def __init__(self, *, weight: Posit | Fixed, compute: Fixed, stochastic: bool) -> None:
        random = {"random": In(DITHER_BITS)} if stochastic else {}
        members = {"fixed": In(signed(compute.bits)), **random, self.code_port: Out(weight.bits)}
        super().__init__(members, weight, compute, stochastic)

    def model(self, fixed: Any, random: Any = 0) -> dict[str, Any]:
        return {self.code_port: encode(fixed, build_codec(self.formats), random)}

    def every_input(self) -> dict[str, Array]:
        """If stochastic, each value comes twice: on both sides of where `random` tips it."""
        inputs = super().every_input()
        if not self._stochastic:
            return inputs
        last_down = ~build_codec(self.formats).fine_codes & DITHER_MASK
        random = np.column_stack([last_down, (last_down + 1) & DITHER_MASK]).ravel()
        return {"fixed": inputs["fixed"].repeat(2), "random": random}

    def specification(self, m: Module, ports: Any) -> Value:
        random = ports.random if self._stochastic else None
        return encodes_correctly(m, self.formats, ports.fixed, self.result(ports), random)
