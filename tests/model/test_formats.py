from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sgposit import coder

from spikewright.model.blocks.codec import build_codec, decode, encode
from spikewright.model.design.keys import Formats
from spikewright.model.errors import InputError
from spikewright.model.numeric.formats import DITHER_BITS, Fixed, Posit, parse_format

POSITS = [Posit(bits, es) for bits in range(4, 17) for es in range(4)]


def oracle_value(pattern, posit):
    from sgposit.pcposit import PCPosit

    fields = coder.decode_posit_binary(pattern, nbits=posit.bits, es=posit.es)
    if fields["t"] != "n":
        return 0.0 if fields["t"] == "z" else np.nan
    whole, power = PCPosit(pattern, mode="bits", nbits=posit.bits, es=posit.es)._fixedpoint()
    return float(whole * Fraction(2) ** power)


def oracle_pattern(value, posit):
    from sgposit.pcposit import PCPosit

    whole, divisor = value.as_integer_ratio()
    rounded = PCPosit._fixedpoint_to_posit(whole, 1 - divisor.bit_length(), posit.bits, posit.es)
    return coder.encode_posit_binary(rounded.rep)


def patterns_to_check(posit):
    """Every pattern up to 12 bits; above, both ends of the range and a seeded draw."""
    patterns = np.arange(1 << posit.bits)
    if posit.bits <= 12:
        return patterns
    ends = np.abs(np.abs(posit.all_codes()) - posit.max_code / 2) > posit.max_code / 2 - 64
    return np.union1d(patterns[ends], np.random.default_rng(0).choice(patterns, 1000))


@pytest.mark.parametrize("posit", POSITS, ids=str)
def test_posits_agree_with_sgposit(posit):
    patterns = patterns_to_check(posit)
    np.testing.assert_array_equal(
        posit.decode(patterns), [oracle_value(int(p), posit) for p in patterns]
    )

    # Each posit, the tie above it (the posit with one more bit set), and both sides of that tie.
    real = patterns[(patterns != 0) & (patterns != posit.max_code + 1)]
    longer = type("Longer", (), {"bits": posit.bits + 1, "es": posit.es})
    ties = np.array([oracle_value(2 * int(p) + 1, longer) for p in patterns])
    values = np.concatenate([posit.decode(real), ties, ties * (1 + 2**-50), ties * (1 - 2**-50)])
    encoded = posit.encode(values) & ((1 << posit.bits) - 1)
    assert encoded.tolist() == [oracle_pattern(value, posit) for value in values.tolist()]


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        *[(huge, 0x7F) for huge in (1e8, 1e9, 1e10, 1e300)],
        (1e-300, 0x01),
        (-1e-300, 0xFF),
        (2**22, 0x7E),
        (2**22 + 1, 0x7F),
        (1.0625, 0x40),
        (1.1875, 0x42),
        (0.0, 0x00),
        (np.nan, 0x80),
        (np.inf, 0x80),
    ],
)
def test_posit8e2_rounds_as_the_standard_says(value, pattern):
    assert Posit(8, 2).encode(value) & 0xFF == pattern


def test_a_pattern_means_nothing_without_its_format():
    assert [Posit(8, es).decode(0x50) for es in range(3)] == [1.5, 2, 4]


@given(st.floats(-1e6, 1e6), st.integers(2, 20), st.data())
def test_fixed_point_rounds_half_to_even_and_saturates(value, bits, data):
    fixed = Fixed(bits, data.draw(st.integers(0, bits - 1)))
    exact = round(Fraction(value) * 2**fixed.fraction)
    assert fixed.encode(value) == min(max(exact, -(2 ** (bits - 1))), 2 ** (bits - 1) - 1)


@pytest.mark.parametrize(("es", "survivors"), [(0, 241), (1, 209), (2, 161)])
def test_not_every_code_survives_a_round_trip(es, survivors):
    codec = build_codec(Formats(weight=f"posit8e{es}", rounding="nearest"))
    codes = np.arange(-127, 128)
    assert (encode(decode(codes, codec), codec, 0) == codes).sum() == survivors


def test_nar_adds_nothing_to_a_neuron():
    assert decode(-128, build_codec(Formats())) == 0


@pytest.mark.parametrize("weight", ["posit8e0", "posit8e1", "posit6e2", "fixed8f5", "fixed4f2"])
@pytest.mark.parametrize("value", [-5000, -1234, 777, 4097, 6001])
def test_stochastic_rounding_is_unbiased(weight, value):
    codec = build_codec(Formats(weight=weight))
    rounded = decode(encode(value, codec, np.arange(1 << DITHER_BITS)), codec)
    assert len(set(rounded)) == 2
    assert rounded.mean() == pytest.approx(value, abs=0.5)


def test_a_decaying_weight_reaches_zero_stochastically_but_not_by_nearest_rounding():
    dithers = np.arange(1 << DITHER_BITS)
    stochastic, nearest = (
        Formats(weight="posit8e0", rounding=r) for r in ("stochastic", "nearest")
    )
    assert (encode(16, build_codec(stochastic), dithers) == 0).mean() == 0.75
    assert (encode(16, build_codec(nearest), dithers) == 1).all()


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("posit3e1", "posit4e1"),
        ("posit32e2", "posit16e2"),
        ("posit8e4", "posit8e3"),
        ("fixed8f8", "fixed8f7"),
        ("float16", "float32"),
        ("posit8", "posit8e1"),
    ],
)
def test_other_formats_are_refused_with_the_nearest(name, nearest):
    with pytest.raises(InputError, match=nearest):
        parse_format(name)
