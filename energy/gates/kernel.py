"""A cycle-by-cycle simulation of gates with no delay, which counts every net's toggles."""

from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import inline, kernel

INPUTS = 6
# The columns of `Circuit.rams`. Pins are places in `ram_nets`, and contents in `ram_bits`.
ENABLE, WRITE, ADDRESS, MASK, WRITE_DATA, READ_DATA, CONTENTS, DEPTH, VALUE_BITS = range(9)
# A word with one bit set, times this De Bruijn sequence, has top 6 bits that identify that bit.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_LOWEST_BIT = np.argsort([(int(_DE_BRUIJN) << n & (1 << 64) - 1) >> 58 for n in range(64)])


class Circuit(NamedTuple):
    """A netlist and its state, as flat arrays.

    Gates are numbered in topological order, so one pass over the stale ones settles all nets. A
    list for each net or clock is stored end to end with the others: net n's sinks are
    `sinks[first_sinks[n] : first_sinks[n + 1]]`.

    Attributes:
        values: Each net's value, 0 or 1.
        toggles: How often each net has changed.
        highs: The cycles for which each net has been high, less the present cycle if it is now.
        tables: Each gate's truth table, with a bit for each row.
        rows: The row that each gate's inputs now choose.
        outputs: The net that each gate drives.
        stale: A bit for each gate, set if its row has changed since it was evaluated.
        first_sinks, sinks: The gate inputs that each net drives, as gate × 8 + input.
        enables: For each clock, the net that lets it pulse.
        first_states, states: Each clock's flip-flops, as the nets of their state and next state.
        pulses: How often each clock has pulsed.
        rams: A row for each memory, with the columns `ENABLE` to `VALUE_BITS`.
        accesses: Each memory's reads and writes so far.
        ram_nets: The nets on the memories' pins.
        ram_bits: The memories' contents, one bit to an element.
        flipping: Scratch for the nets that change at a clock edge.
    """

    values: Array
    toggles: Array
    highs: Array
    tables: Array
    rows: Array
    outputs: Array
    stale: Array
    first_sinks: Array
    sinks: Array
    enables: Array
    first_states: Array
    states: Array
    pulses: Array
    rams: Array
    accesses: Array
    ram_nets: Array
    ram_bits: Array
    flipping: Array


@inline
def _flip(circuit: Circuit, net: int) -> None:
    """Invert a net, and mark the gates that it drives as stale."""
    circuit.values[net] ^= 1
    circuit.toggles[net] += 1
    circuit.highs[net] += circuit.pulses[0] * (1 - 2 * widen(circuit.values[net]))
    for place in range(circuit.first_sinks[net], circuit.first_sinks[net + np.uint32(1)]):
        sink = circuit.sinks[np.uint32(place)]
        gate = np.uint32(sink >> 3)
        circuit.rows[gate] ^= 1 << (sink & 7)
        circuit.stale[np.uint32(gate >> 6)] |= np.uint64(1) << np.uint64(gate & 63)


@inline
def _settle(circuit: Circuit) -> None:
    """Evaluate the stale gates, lowest first, until there are none."""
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
    """Read or write a memory. Outputs that change join the `count` nets in `flipping`."""
    values = circuit.values
    nets = circuit.ram_nets
    address = 0
    for bit in range(ram[MASK] - ram[ADDRESS]):
        address |= widen(values[nets[ram[ADDRESS] + bit]]) << bit
    width = ram[READ_DATA] - ram[WRITE_DATA]
    word = ram[CONTENTS] + address % ram[DEPTH] * width
    for bit in range(width):
        if not values[nets[ram[WRITE]]]:
            net = nets[ram[READ_DATA] + bit]
            circuit.flipping[count] = net
            count += values[net] != circuit.ram_bits[word + bit]
        elif values[nets[ram[MASK] + bit // ram[VALUE_BITS]]]:
            circuit.ram_bits[word + bit] = values[nets[ram[WRITE_DATA] + bit]]
    return count


@inline
def _tick(circuit: Circuit) -> None:
    """One rising clock edge: all flip-flops and memories sample their inputs, and then change."""
    values = circuit.values
    states = circuit.states
    count = 0
    for clock in range(len(circuit.enables)):
        if values[circuit.enables[clock]]:
            circuit.pulses[clock] += 1
            for n in range(circuit.first_states[clock], circuit.first_states[clock + 1]):
                circuit.flipping[count] = states[n, 0]
                count += values[states[n, 0]] != values[states[n, 1]]
    for number, ram in enumerate(circuit.rams):
        if values[circuit.ram_nets[ram[ENABLE]]]:
            circuit.accesses[number, values[circuit.ram_nets[ram[WRITE]]]] += 1
            count = _access(circuit, ram, count)
    for n in range(count):
        _flip(circuit, circuit.flipping[n])
    _settle(circuit)


@kernel
def transfer(
    circuit: Circuit, inputs: Array, rows: Array, flags: Array, outputs: Array, timeout: int
) -> Array:
    """Drive the circuit through a series of handshakes.

    Args:
        circuit: Changed in place.
        inputs: The nets to drive.
        rows: Their values, with a row for each handshake.
        flags: The nets that complete the handshakes, in turn and then from the first again. A row
            is held through the first cycle in which its flag is high.
        outputs: The nets to read, lowest bit first.
        timeout: The most cycles to wait, over all rows.

    Returns:
        What `outputs` held at each handshake. It has fewer rows if the time ran out.
    """
    words = np.zeros(len(rows), np.int64)
    for number, row in enumerate(rows):
        for n, net in enumerate(inputs):
            if circuit.values[net] != row[n]:
                _flip(circuit, net)
        _settle(circuit)
        while not circuit.values[flags[number % len(flags)]]:
            if (timeout := timeout - 1) < 0:
                return words[:number]
            _tick(circuit)
        for n, net in enumerate(outputs):
            words[number] |= widen(circuit.values[net]) << n
        _tick(circuit)
    return words
