"""A Numba integer whose arithmetic stays in 32 bits.

Numba computes with every integer in 64 bits. AVX2 holds only four of those, and cannot multiply
them, shift their signs or take their minimum. An operation between an `INT32` and any other integer
gives an `INT32`, so a function written for single values compiles to eight at a time.
"""

# Numba's base classes and decorators have no types.
# mypy: disable-error-code="misc, untyped-decorator"

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model, type_callable

_WHOLE = (types.Integer, types.Boolean)


class _Int32(types.Type):
    """Not a Numba `Integer`, since Numba's own operators would then take it and widen it."""

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, _WHOLE) else None

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return self if isinstance(other, _WHOLE) else None


INT32 = _Int32("spikewright_int32")


@register_model(_Int32)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Int32) -> None:
        super().__init__(manager, kind, ir.IntType(32))


def _cast(context: Any, builder: Any, source: types.Type, target: types.Type, value: Any) -> Any:
    source, target = (types.int32 if kind == INT32 else kind for kind in (source, target))
    return context.cast(builder, value, source, target)


for _kind in (*_WHOLE, types.IntegerLiteral):
    lower_cast(_kind, _Int32)(_cast)
    lower_cast(_Int32, _kind)(_cast)


def _declare(function: Callable[..., Any], signature_of: Callable[..., Any]) -> None:
    """Give calls of `function` that have an `INT32` the signature `signature_of(*arguments)`."""

    class Template(AbstractTemplate):
        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            return signature_of(*arguments) if INT32 in arguments else None

    infer_global(function)(Template)


def _define(function: Callable[..., Any], result: types.Type, emit: Callable[..., Any]) -> None:
    """Compile `function` of two integers, of which one is an `INT32`, as `emit(builder, a, b)`."""
    _declare(function, lambda a, b: result(INT32, INT32))
    lower_builtin(function, _Int32, _Int32)(lambda _, builder, __, values: emit(builder, *values))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.icmp_signed(symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.icmp_signed(symbol, a, b), a, b)


_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "lshift": "shl", "rshift": "ashr"}
for _name, _instruction in (_ARITHMETIC | {"and_": "and_"}).items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name.rstrip('_')}")):
        _define(_function, INT32, getattr(ir.IRBuilder, _instruction))
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}
for _name, _symbol in _COMPARISONS.items():
    _define(getattr(operator, _name), types.boolean, _comparison(_symbol))
_define(min, INT32, _extreme("<"))
_define(max, INT32, _extreme(">"))
for _function, _emit in (
    (operator.neg, lambda builder, a: builder.neg(a)),
    (abs, lambda builder, a: _extreme(">")(builder, a, builder.neg(a))),
):
    _declare(_function, lambda a: INT32(INT32))
    lower_builtin(_function, _Int32)(lambda _, builder, __, a, emit=_emit: emit(builder, *a))
# An array's own code takes it from here. As an index, it must not be negative.
_declare(operator.getitem, lambda array, index: array.dtype(array, types.uint32))
_declare(operator.setitem, lambda array, index, value: types.none(array, index, array.dtype))


@intrinsic
def to_int32(typing: Any, value: types.Type) -> Any:
    """An integer that fits, as an `INT32`."""
    return INT32(INT32), lambda context, builder, signature, values: values[0]


def to_int64(value: Any) -> Any:
    """`np.int64(value)`, which also takes an `INT32`."""
    return np.int64(value)


@type_callable(to_int64)
def _type_to_int64(context: Any) -> Any:
    return lambda value: types.int64


@lower_builtin(to_int64, types.Any)
def _lower_to_int64(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _cast(context, builder, signature.args[0], types.int64, values[0])
