import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikewright.model.blocks.neurons import Neuron, step_neuron, synaptic_drive
from spikewright.model.blocks.top_k import (
    RisingThreshold,
    Trace,
    current_threshold,
    raise_threshold,
    select_top_k,
    step_trace,
)
from spikewright.model.design.file import load_design
from spikewright.model.design.keys import Formats, NeuronSettings
from spikewright.model.numeric.arithmetic import Leak, leaked
from spikewright.model.numeric.random_source import random_bits, stream_key
from spikewright.model.numeric.unit_length import ROOT_FRACTION, inverse_root

ONE = 4096


def neuron_of(**keys):
    return Neuron.build(NeuronSettings(**keys), Formats())


def run(neuron, inputs):
    """The voltage and spike after each step."""
    current = voltage = hold = 0
    steps = []
    for value in inputs:
        drive, _ = synaptic_drive(neuron, round(value * ONE))
        current, voltage, hold, spike, _ = step_neuron(
            neuron, drive, current, voltage, hold, neuron.threshold
        )
        steps.append((voltage / ONE, bool(spike)))
    return steps


@pytest.mark.parametrize(
    ("reset", "timing", "second"),
    [
        ("subtract", "immediate", 0.25),
        ("subtract", "delayed", -0.25),
        ("zero", "immediate", 0),
        ("zero", "delayed", 0),
        ("none", "immediate", 0.75),
    ],
)
def test_reset_kind_and_timing(reset, timing, second):
    neuron = neuron_of(kind="lif", tau_membrane=2, reset=reset, reset_timing=timing)
    first, then = run(neuron, [1.5, 0])
    assert first[1] and then == (second, False)


@pytest.mark.parametrize(("voltage", "fires"), [(99, False), (100, True), (101, True), (256, True)])
def test_fires_at_or_above_the_threshold(voltage, fires):
    assert step_neuron(neuron_of(), voltage, 0, 0, 0, 100)[3] == fires


def test_no_leak_total_leak_and_the_last_bit():
    assert run(neuron_of(kind="if"), [0.5, 0, 0])[-1][0] == 0.5
    assert run(neuron_of(kind="lif", tau_membrane=1), [0.5, 0.25])[-1][0] == 0.25
    shift = neuron_of(kind="lif", tau_membrane=8)
    assert [step_neuron(shift, 0, 0, voltage, 0, ONE)[1] for voltage in (1, -1)] == [1, 0]


def test_current_based_neuron_by_hand():
    neuron = neuron_of(
        kind="cuba", tau_synapse=2, tau_membrane=2, resistance=2, reset="zero", refractory=1
    )
    # I is 0.5, 0.75, 0.875 and 0.9375, and V moves half of its way to 2I.
    assert run(neuron, [1] * 4) == [(0.5, False), (0, True), (0, False), (0.9375, False)]


def test_bias_floor_and_saturation():
    assert [spike for _, spike in run(neuron_of(bias=0.5), [0] * 4)] == [False, True] * 2
    assert run(neuron_of(floor=-0.25), [-3])[0][0] == -0.25
    assert synaptic_drive(neuron_of(), 784 * 32767) == (32767, True)
    assert synaptic_drive(neuron_of(), 784 * -32768) == (-32768, True)
    assert step_neuron(neuron_of(reset="none"), 32767, 0, 32767, 0, ONE)[1::3] == (32767, True)


@given(st.floats(1, 4096))
def test_a_multiplier_leak_is_within_half_a_percent(tau):
    assert leaked(1 << 40, Leak.from_time_constant(tau)) * tau == pytest.approx(1 << 40, rel=0.004)


def winners_of(scores, k):
    winners = np.zeros(k, np.int64)
    select_top_k(np.array(scores), winners)
    return winners.tolist()


def test_top_k_ties_go_to_the_lower_index():
    assert winners_of([5, 5, 5, 5], 2) == [0, 1]
    assert winners_of([0, 0, 0], 1) == [0]
    assert winners_of([1, 3, 2], 3) == [1, 2, 0]


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30), st.data())
def test_top_k_is_a_stable_sort(scores, data):
    k = data.draw(st.integers(1, len(scores)))
    assert winners_of(scores, k) == np.argsort(-np.array(scores), kind="stable")[:k].tolist()


def test_trace_and_threshold_follow_the_papers_equations():
    design = load_design("sa-snn", ["network.threshold_spikes=3000", "neuron.threshold=0.5"])
    trace = Trace.build(design)
    rule = RisingThreshold.build(design)
    level = 0
    exact = 0
    fine = rule.start
    for count in range(1, 4000):
        spike = count % 3 == 0
        level = step_trace(trace, level, spike)
        exact = exact - exact / 10 + spike
        fine = raise_threshold(rule, fine, 1)
        assert level / ONE == pytest.approx(exact, abs=0.02)
        assert current_threshold(rule, fine) / ONE == pytest.approx(
            min(0.5 + count / 2000, 2), abs=0.006
        )


@given(st.integers(1, 2**40))
def test_inverse_root(squares):
    mantissa, exponent = inverse_root(squares)
    assert mantissa / 2 ** (ROOT_FRACTION + exponent) == pytest.approx(squares**-0.5, rel=0.0005)


def test_random_bits_are_uniform_and_unrelated_between_neighbours():
    keys = np.array(
        [[stream_key(0, sample, step, 0) for step in range(50)] for sample in range(20)]
    )
    bits = random_bits(keys[..., None], np.arange(784)) / 65536
    counts = np.histogram(bits, 256, (0, 1))[0]
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 350  # chi-squared, 255 degrees
    for axis in range(3):
        for lag in (1, 2, 8):
            assert abs(np.corrcoef(bits.ravel(), np.roll(bits, lag, axis).ravel())[0, 1]) < 0.005
