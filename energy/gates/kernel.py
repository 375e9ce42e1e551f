"""A cycle-by-cycle simulation of gates with no delay, which counts every net's toggles."""

from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import inline, kernel

INPUTS = 6
# The columns of `Circuit.rams`. Pins are places in `ram_nets`, and contents in `ram_bits`.
ENABLE, WRITE, ADDRESS, MASK, WRITE_DATA, READ_DATA, CONTENTS, DEPTH, VALUE_BITS = range(9)
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_LOWEST_BIT = np.argsort([(int(_DE_BRUIJN) << n & (1 << 64) - 1) >> 58 for n in range(64)])


class Circuit(NamedTuple):
    """Gates are in topological order, so one pass over those marked stale settles all."""

    values: Array
    toggles: Array
    tables: Array  # each gate's truth table,
    rows: Array  # the row that its inputs now choose,
    outputs: Array
    stale: Array  # and a bit for whether that row changed
    first_sinks: Array  # each net's span of `sinks`
    sinks: Array  # gate × 8 + input
    enables: Array  # the net that lets each clock pulse
    first_states: Array  # each clock's span of `states`
    states: Array  # a flip-flop's net, and the net of its next state
    pulses: Array
    rams: Array
    ram_nets: Array
    ram_bits: Array
    flipping: Array  # scratch


@inline
def _flip(circuit: Circuit, net: int) -> None:
    circuit.values[net] ^= 1
    circuit.toggles[net] += 1
    for place in range(circuit.first_sinks[net], circuit.first_sinks[net + np.uint32(1)]):
        sink = circuit.sinks[np.uint32(place)]
        gate = np.uint32(sink >> 3)
        circuit.rows[gate] ^= 1 << (sink & 7)
        circuit.stale[np.uint32(gate >> 6)] |= np.uint64(1) << np.uint64(gate & 63)


@inline
def _settle(circuit: Circuit) -> None:
    stale = circuit.stale
    one = np.uint64(1)
    for word in range(len(stale)):
        while stale[word]:
            lowest = stale[word] & (~stale[word] + one)
            stale[word] ^= lowest
            gate = np.uint32(64 * word + _LOWEST_BIT[(lowest * _DE_BRUIJN) >> np.uint64(58)])
            net = circuit.outputs[gate]
            if (circuit.tables[gate] >> np.uint64(circuit.rows[gate])) & one != circuit.values[net]:
                _flip(circuit, net)


@inline
def _access(circuit: Circuit, ram: Array, count: int) -> int:
    values = circuit.values
    nets = circuit.ram_nets
    address = 0
    for bit in range(ram[MASK] - ram[ADDRESS]):
        address |= widen(values[nets[ram[ADDRESS] + bit]]) << bit
    width = ram[READ_DATA] - ram[WRITE_DATA]
    word = ram[CONTENTS] + address % ram[DEPTH] * width
    for bit in range(width):
        if not values[nets[ram[WRITE]]]:
            circuit.flipping[count] = net = nets[ram[READ_DATA] + bit]
            count += values[net] != circuit.ram_bits[word + bit]
        elif values[nets[ram[MASK] + bit // ram[VALUE_BITS]]]:
            circuit.ram_bits[word + bit] = values[nets[ram[WRITE_DATA] + bit]]
    return count


@inline
def _tick(circuit: Circuit) -> None:
    values = circuit.values
    states = circuit.states
    count = 0
    for clock in range(len(circuit.enables)):
        if values[circuit.enables[clock]]:
            circuit.pulses[clock] += 1
            for n in range(circuit.first_states[clock], circuit.first_states[clock + 1]):
                circuit.flipping[count] = states[n, 0]
                count += values[states[n, 0]] != values[states[n, 1]]
    for ram in circuit.rams:
        if values[circuit.ram_nets[ram[ENABLE]]]:
            count = _access(circuit, ram, count)
    for n in range(count):
        _flip(circuit, circuit.flipping[n])
    _settle(circuit)


@kernel
def transfer(
    circuit: Circuit, inputs: Array, rows: Array, until: int, outputs: Array, timeout: int
) -> int:
    """For each row of bits, drive `inputs` and tick up to a cycle in which `until` is high.

    Returns what `outputs` held in the last such cycle, or −1 if timeout ran out.
    """
    word = 0
    for row in rows:
        for n, net in enumerate(inputs):
            if circuit.values[net] != row[n]:
                _flip(circuit, net)
        _settle(circuit)
        while not circuit.values[until]:
            if (timeout := timeout - 1) < 0:
                return -1
            _tick(circuit)
        word = 0
        for n, net in enumerate(outputs):
            word |= widen(circuit.values[net]) << n
        _tick(circuit)
    return word
