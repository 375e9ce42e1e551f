"""The pins of a family of SRAM macros, as a process file names them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from spikewright.model.design.settings import Settings
from spikewright.model.errors import InputError

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Control = Annotated[str, Field(pattern=r"^!?[A-Za-z_][A-Za-z0-9_]*$")]
Tied = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(\[(address|data|mask)\])?$")]


class MacroPins(Settings):
    """A one-port macro that acts on the rising edge, and holds its output until the next read.

    A `!` before a control pin's name marks it as active low.

    Attributes:
        clock, address, data, output: Its clock, and its buses.
        write: Makes an access a write.
        read: Makes it a read. Without this pin, any access that is no write reads.
        enable: Allows an access. Without this pin, `read` and `write` alone start one.
        mask: The bus that chooses the bits to write, if it has one.
        high, low: Pins that are tied off. `NAME[data]` is a bus as wide as `data`.
    """

    clock: Name
    address: Name
    data: Name
    output: Name
    write: Control
    read: Control | None = None
    enable: Control | None = None
    mask: Control | None = None
    high: list[Tied] = Field(default_factory=list)
    low: list[Tied] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_can_rest(self) -> Self:
        if not (self.read or self.enable):
            raise InputError("a macro needs a pin that lets it rest. Name `read` or `enable`.")
        return self

    def ties(self) -> list[tuple[str, str, int]]:
        """Each tied pin's name, the bus that it is as wide as or else '', and its level."""
        tied = [(pin, 1) for pin in self.high] + [(pin, 0) for pin in self.low]
        return [(pin.partition("[")[0], pin.partition("[")[2][:-1], level) for pin, level in tied]
