"""Liberty's Boolean expressions, as truth tables.

A truth table is an integer whose bit r is the value in row r. With the pins A and B, A's own table
is 0b1010, B's is 0b1100, and that of `A & B` is 0b1000.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache

from spikewright.model.errors import InputError

_TOKEN = re.compile(r"[\w.\[\]]+|\S")
_LENGTH_LIMIT = 400  # tokens, which also bounds the recursion
_NESTING_LIMIT = 50
_PINS_LIMIT = 14  # of a condition, whose truth table doubles with each


def variables(expression: str) -> list[str]:
    """The names of the pins in an expression, in order of first appearance."""
    names = (token for token in _TOKEN.findall(expression) if re.match(r"[^\W\d]", token))
    return list(dict.fromkeys(names))


def columns(names: list[str]) -> dict[str, int]:
    """Each name's own truth table: bit r is its value in row r, with the first name lowest."""
    rows = range(1 << len(names))
    return {name: sum((row >> n & 1) << row for row in rows) for n, name in enumerate(names)}


@cache
def share_true(condition: str) -> float:
    """How often a condition holds, if each of its pins is high half of the time."""
    names = variables(condition)
    if len(names) > _PINS_LIMIT:
        raise InputError(
            f'the condition "{condition[:60]}" has over {_PINS_LIMIT} pins. Simplify it.'
        )
    rows = 1 << len(names)
    return (evaluate(condition, columns(names)) % (1 << rows)).bit_count() / rows


def as_sum_of_products(expression: str) -> str:
    """The same function with no postfix, implied or XOR operator, which some tools misread."""
    if not (names := variables(expression)):
        return expression
    table = evaluate(expression, columns(names))
    products = [
        "&".join("!" * (~row >> n & 1) + name for n, name in enumerate(names))
        for row in range(1 << len(names))
        if table >> row & 1
    ]
    return "|".join(f"({product})" for product in products) or "0"


def evaluate(expression: str, tables: Mapping[str, int]) -> int:
    """The truth table of an expression, given each pin's own in `tables`, from `columns`.

    Inversion binds tightest, and then XOR, AND and OR. Bits above the last row are arbitrary.
    """
    tokens = _TOKEN.findall(expression)[::-1]
    known = {"0": 0, "1": -1, **tables}
    invalid = InputError(f'the function "{expression[:60]}" cannot be read. Correct it.')
    if len(tokens) > _LENGTH_LIMIT or expression.count("(") > _NESTING_LIMIT:
        raise invalid

    def take(*choices: str) -> bool:
        return bool(tokens and tokens[-1] in choices and tokens.pop())

    def term() -> int:
        if take("!"):
            return ~term()
        if take("("):
            value = disjunction()
            if not take(")"):
                raise invalid
        elif tokens and tokens[-1] in known:
            value = known[tokens.pop()]
        else:
            raise invalid
        while take("'"):
            value = ~value
        return value

    def chain(
        part: Callable[[], int], goes_on: Callable[[], bool], join: Callable[[int, int], int]
    ) -> int:
        value = part()
        while goes_on():
            value = join(value, part())
        return value

    def exclusive_or() -> int:
        return chain(term, lambda: take("^"), int.__xor__)

    def conjunction() -> int:  # a space is an AND too
        return chain(
            exclusive_or,
            lambda: take("&", "*") or bool(tokens and tokens[-1] not in "|+)"),
            int.__and__,
        )

    def disjunction() -> int:
        return chain(conjunction, lambda: take("|", "+"), int.__or__)

    result = disjunction()
    if tokens:
        raise invalid
    return result
