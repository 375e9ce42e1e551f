"""What the sequencer makes of the conditions, bounds and constants that its steps are given."""

from typing import Any

from amaranth import Const, Module, Mux, Shape, Value


def as_flag(condition: Value | int) -> Value:
    """One bit that is high if `condition` is not zero, which is how `m.If` reads a condition."""
    value = Value.cast(condition)
    return value if value.shape() == Shape(1) else value.any()


def constant_of(operand: Any) -> int | None:
    """The number that an `int` or a `Const` stands for, or None for any other operand."""
    if isinstance(operand, Const):
        return int(operand.value)
    return operand if isinstance(operand, int) else None


def range_of(shape: Any) -> range:
    """The numbers that a signal of `shape` can hold."""
    shape = Shape.cast(shape)
    lowest = -(1 << (shape.width - 1)) if shape.signed else 0
    return range(lowest, lowest + (1 << shape.width))


def check_constant(what: str, operand: Any, allowed: range) -> None:
    """Raise `ValueError` if `operand` is a constant outside `allowed`. `what` names it."""
    number = constant_of(operand)
    if number is not None and number not in allowed:
        raise ValueError(
            f"{what} must be from {allowed.start} to {allowed.stop - 1}, not {number}."
        )


def check_at_least(what: str, operand: Any, least: int) -> None:
    """Raise `ValueError` if `operand` is a constant below `least`. `what` names it."""
    number = constant_of(operand)
    if number is not None and number < least:
        raise ValueError(f"{what} must be at least {least}, not {number}.")


def loop_bound(bound: Value | int) -> Value | int:
    """`bound` with no sign. A negative one becomes zero, so that its loop is empty."""
    number = constant_of(bound)
    if number is not None:
        return max(number, 0)
    value = Value.cast(bound)
    return Mux(value[-1], 0, value[:-1]) if value.shape().signed else value


def check_unconditional(m: Module, what: str) -> None:
    """Raise `ValueError` inside `m.If` or `m.Switch`, whose condition a step would not obey."""
    if m.domain._depth:  # Amaranth has no public way to ask
        raise ValueError(
            f"{what} cannot be inside m.If or m.Switch. Use `when` or `set_if`, or move it out."
        )
