# amaranth: UnusedElaboratable=no
"""The pipeline stage that most blocks are built on."""

from types import SimpleNamespace
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data

from spikewright.hw.blocks.stream_block import StreamBlock
from spikewright.model.errors import InputError


class Block(StreamBlock):
    """A pipelined function from stream `i` to stream `o`, at one item a cycle.

    `inputs` and `outputs` give the shape of each field. State belongs to a neuron or synapse and
    lives in memory, so it enters and leaves as fields. A subclass defines `compute` and `model`:

        class Halver(Block):
            def __init__(self):
                super().__init__({"level": 8}, {"half": 7})

            def compute(self, m, item):
                return {"half": item.level >> 1}

            def model(self, level):
                return {"half": level // 2}

    `latency` is 1, for the output register, plus the number of times that `compute` calls `cut`.
    `StreamBlock` has the methods with which a block adds corner cases to its test.
    """

    latency = 1
    _MustUse__silence = True  # many are made only to be asked for their ports or their model

    def __init__(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        super().__init__(data.StructLayout(inputs), o=data.StructLayout(outputs))

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        """Add logic to `m`, and return each output field's value for the input `item`."""
        raise NotImplementedError

    def cut(self, m: Module, **values: Value) -> SimpleNamespace:
        """The values a cycle later. `compute` cuts a long path `latency` − 1 times."""
        self._cuts += 1
        held = {
            name: Signal(value.shape(), name=f"{name}_{self._cuts}", reset_less=True)
            for name, value in values.items()
        }
        valid = Signal(name=f"valid_{self._cuts}")
        with m.If(self.i.ready):
            m.d.sync += valid.eq(self.valid)
        with m.If(self.i.ready & self.valid):
            m.d.sync += [held[name].eq(value) for name, value in values.items()]
        self.valid: Value = valid
        return SimpleNamespace(**held)

    def _check_pipeline(self, fields: dict[str, Value]) -> None:
        name = type(self).__name__
        if self.latency != self._cuts + 1:
            raise InputError(
                f"{name}.latency is {self.latency}, but it has {self._cuts} cuts in compute() and "
                f"one output register. Set latency = {self._cuts + 1}."
            )
        outputs = self.o.payload.shape().members
        if set(fields) != set(outputs):
            raise InputError(
                f"{name}.compute returned the fields {sorted(fields)}. It must return the output "
                f"fields: {', '.join(outputs)}."
            )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self.valid = self.i.valid
        self._cuts = 0  # where `compute` has got to
        self.yields: Value = 1  # whether the item there gives an output
        result = Signal(self.o.payload.shape(), reset_less=True)
        fields = self.compute(m, self.i.payload)
        self._check_pipeline(fields)
        m.d.comb += [self.i.ready.eq(self.o.ready | ~self.o.valid), self.o.payload.eq(result)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.valid & self.yields)
        with m.If(self.i.ready & self.valid):
            m.d.sync += [result[name].eq(value) for name, value in fields.items()]
        return m
