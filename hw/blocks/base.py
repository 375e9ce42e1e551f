"""What a core, a testbench and a prover may ask of any block."""

from collections.abc import Callable
from typing import Any, ClassVar

from amaranth import Module, Value
from amaranth.lib import wiring

from spikewright.hw.blocks.vectors import Vectors
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

# Adds logic to a module. Returns what must always hold, and the signals that may take any value.
type Assertion = Callable[[Module], tuple[Value, list[Value]]]


class BaseBlock(wiring.Component):
    """A component that carries its own model, test vectors and specification.

    To write one, subclass `Block`. A block with no `model` raises `InputError` when it is made.

    Several methods take `ports`: the block itself, or any other object with its signature, such
    as the wires to an instance of its Verilog.
    """

    clocked: ClassVar[bool]  # whether its Verilog has `clk` and `rst`
    claim: ClassVar[str]  # the name under which `formal` reports its `specification`
    latency: int  # cycles from the operands to the result

    def __init__(self, members: dict[str, wiring.Member]) -> None:
        if type(self).model is BaseBlock.model:
            raise InputError(
                f"The block {type(self).__name__} has no model to check it against. Give it a "
                "method model(self, **fields) that returns a dict of its output fields."
            )
        super().__init__(members)

    def model(self, *args: Any, **fields: Any) -> dict[str, Any]:
        """The golden model's outputs for one item, by name. It takes the inputs by name."""
        raise NotImplementedError

    def operands(self, ports: Any) -> dict[str, Value]:
        """The signals of `ports` that a user of the block drives, by name."""
        raise NotImplementedError

    def result(self, ports: Any) -> Any:
        """The signal or view of `ports` that has the result, `latency` cycles after a start."""
        raise NotImplementedError

    def start(self, ports: Any, strobe: Value) -> list[Any]:
        """Assignments to `ports` that start an operation at each `strobe`, and never stall it."""
        raise NotImplementedError

    def vectors(self, recorded: Array | None, seed: int) -> Vectors:
        """The words for a testbench to put on each port, and those to expect.

        `recorded` has a row for each item that the golden model met on real data, if there are
        any. `seed` chooses the random items.
        """
        raise NotImplementedError

    def specification(self, m: Module, ports: Any) -> Value:
        """Add logic to `m` that watches `ports`, and return what must hold in every cycle."""
        raise NotImplementedError

    def invariants(self) -> dict[str, Assertion]:
        """Further claims for `formal`, about the block's inner state, by title."""
        return {}
