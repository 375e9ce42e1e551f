"""Number formats. A code is a format's bit pattern, read as a two's complement integer."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spikewright.model.errors import InputError, suggest

type Codes = NDArray[np.int64]

POSIT_BITS = range(4, 17)
POSIT_ES = range(4)
FIXED_BITS = range(2, 21)
WEIGHT_BITS_LIMIT = 16
COMPUTE_BITS = range(8, 21)
DITHER_BITS = 12  # random bits that one stochastic rounding takes
_TAIL_BITS = 40  # bits kept below a code's last; the lowest is set if any further bit was


def _round_tail(extended: Codes) -> Codes:
    """Round to the nearest code, and a tie to the even one."""
    odd = (extended >> _TAIL_BITS) & 1
    return (extended + (1 << (_TAIL_BITS - 1)) - 1 + odd) >> _TAIL_BITS


@dataclass(frozen=True)
class _Coded:
    bits: int

    @property
    def max_code(self) -> int:
        """The code of the largest value."""
        return (1 << (self.bits - 1)) - 1

    def all_codes(self) -> Codes:
        """Every code, ordered by bit pattern, so that a table of them can be indexed by code."""
        return np.roll(np.arange(-self.max_code - 1, self.max_code + 1), self.max_code + 1)

    def _extend(self, values: ArrayLike) -> Codes:
        """Each value's code, continued for `_TAIL_BITS` more bits and held within the range."""
        raise NotImplementedError

    def encode(self, values: ArrayLike) -> Codes:
        """The nearest code of each value. Values beyond the range saturate."""
        return _round_tail(self._extend(values))

    def encode_finely(self, values: ArrayLike) -> Codes:
        """Codes with `DITHER_BITS` more bits: add random bits and shift to round stochastically."""
        return self._extend(values) >> (_TAIL_BITS - DITHER_BITS)


@dataclass(frozen=True)
class Fixed(_Coded):
    """Two's complement with `bits` bits, of which `fraction` are below the point."""

    fraction: int

    def __post_init__(self) -> None:
        bits = min(max(self.bits, FIXED_BITS[0]), FIXED_BITS[-1])
        fraction = min(max(self.fraction, 0), bits - 1)
        if (bits, fraction) != (self.bits, self.fraction):
            raise InputError(
                f"fixed point has {FIXED_BITS[0]} to {FIXED_BITS[-1]} bits, and fewer fraction "
                f"bits than bits. The nearest is 'fixed{bits}f{fraction}'."
            )

    def __str__(self) -> str:
        return f"fixed{self.bits}f{self.fraction}"

    def decode(self, codes: ArrayLike) -> NDArray[np.float64]:
        """The exact value of each signed code."""
        return np.asarray(codes, dtype=np.float64) / (1 << self.fraction)

    def _extend(self, values: ArrayLike) -> Codes:
        scaled = np.asarray(values, dtype=np.float64) * (1 << self.fraction)
        fine = np.nan_to_num(scaled).clip(-self.max_code - 1, self.max_code) * 2.0**_TAIL_BITS
        whole = np.floor(fine)
        return np.asarray(whole.astype(np.int64) | (fine != whole))


@dataclass(frozen=True)
class Posit(_Coded):
    """A posit of `bits` bits, of which up to `es` are exponent bits.

    After the sign comes the *regime*, a run of equal bits whose length gives a coarse scale. The
    exponent and the fraction share the bits that are left, so precision is highest near 1. The
    lowest code is NaR (not a real), which decodes to NaN.
    """

    es: int

    def __post_init__(self) -> None:
        bits = min(max(self.bits, POSIT_BITS[0]), POSIT_BITS[-1])
        es = min(max(self.es, 0), POSIT_ES[-1])
        if (bits, es) != (self.bits, self.es):
            raise InputError(
                f"posits have {POSIT_BITS[0]} to {POSIT_BITS[-1]} bits and es 0 to "
                f"{POSIT_ES[-1]}. The nearest is 'posit{bits}e{es}'."
            )

    def __str__(self) -> str:
        return f"posit{self.bits}e{self.es}"

    @property
    def max_scale(self) -> int:
        """The largest posit is 2**max_scale, and the smallest positive one its inverse."""
        return (self.bits - 2) << self.es

    def decode(self, codes: ArrayLike) -> NDArray[np.float64]:
        """The exact value of each code. Unsigned bit patterns are accepted too."""
        patterns = np.asarray(codes, dtype=np.int64) & ((1 << self.bits) - 1)
        negative = patterns > self.max_code
        body = np.where(negative, -patterns, patterns) & self.max_code
        upward = body > self.max_code >> 1
        after_run = np.frexp(np.where(upward, body ^ self.max_code, body))[1].astype(np.int64)
        run = self.bits - 1 - after_run
        tail_bits = np.maximum(after_run - 1, 0)
        tail = (body & ((1 << tail_bits) - 1)) / (1 << tail_bits)
        fraction, exponent = np.modf(tail * (1 << self.es))
        scale = (np.where(upward, run - 1, -run) << self.es) + exponent.astype(np.int64)
        size = np.ldexp(1 + fraction, scale)
        return np.where(body == 0, np.where(negative, np.nan, 0.0), np.where(negative, -size, size))

    def encode(self, values: ArrayLike) -> Codes:
        """Round as the standard does: on the bit string, and never a real to zero or NaR."""
        reals = np.asarray(values, dtype=np.float64)
        codes = super().encode(reals)
        codes = np.where(codes == 0, (reals > 0).astype(np.int64) - (reals < 0), codes)
        return np.where(np.isfinite(reals), codes, -self.max_code - 1)

    def _extend(self, values: ArrayLike) -> Codes:
        reals = np.nan_to_num(np.asarray(values, dtype=np.float64))
        half_significand, power = np.frexp(np.minimum(np.abs(reals), 2.0**self.max_scale))
        scale = power.astype(np.int64) - 1
        regime = scale >> self.es
        room = self.bits - 1 + _TAIL_BITS - np.where(regime >= 0, regime + 2, 1 - regime)
        ones = (4 << np.maximum(regime, 0)) - 2
        head = np.where(regime >= 0, ones, room >= 0) << np.maximum(room, 0)
        fraction, whole = np.modf(np.ldexp(2 * half_significand - 1, room - self.es))
        exponent = np.ldexp((scale & ((1 << self.es) - 1)).astype(np.float64), room - self.es)
        size = (head + exponent.astype(np.int64) + whole.astype(np.int64)) | (fraction != 0)
        return np.asarray(np.sign(reals).astype(np.int64) * size)


@dataclass(frozen=True)
class Float32:
    """IEEE single precision: the reference that has no hardware."""

    bits: int = 32

    def __str__(self) -> str:
        return "float32"


type Format = Posit | Fixed | Float32


def parse_format(name: Any) -> Format:
    """The format with a name such as `posit8e1`, `fixed16f12` or `float32`."""
    text = str(name).strip().lower()
    if text == "float32":
        return Float32()
    if match := re.fullmatch(r"posit(\d{1,9})e(\d{1,9})", text):
        return Posit(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"fixed(\d{1,9})f(\d{1,9})", text):
        return Fixed(int(match[1]), int(match[2]))
    nearest = suggest(text, ["posit8e1", "posit16e1", "fixed8f6", "fixed16f12", "float32"])
    raise InputError(
        f"a format is positNeE, fixedNfF or float32. {nearest.partition('?')[0]}?",
    )
