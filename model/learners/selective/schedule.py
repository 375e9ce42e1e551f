"""The selective rule's memories, and the accesses, operations and cycles of its events.

A word of weights holds one input's weights for `lanes` neurons. A search is charged every word of
each row that it reads from, since the neurons that it wants may be in any of them.
"""

from spikewright.model.activity import Events, Memory, Phase, Workload
from spikewright.model.design import Design
from spikewright.model.learner import Shape
from spikewright.model.learners.selective.units import (
    LEVEL_BITS,
    LOAD_EXTRA_BITS,
    WINS_BITS,
    Constants,
)
from spikewright.model.unit_length import MANTISSA_BITS, exponent_bits, total_bits


def declare_memories(
    design: Design, shape: Shape, rule: Constants, squares_bits: int
) -> dict[str, Memory]:
    size, top_k = design.network.hidden, design.network.top_k
    sum_bits = total_bits(design.formats.compute.bits, LEVEL_BITS, shape.inputs)
    memories = [
        Memory("weights", shape.inputs, size, design.formats.weight.bits),
        Memory("classes", 1, size, (shape.outputs - 1).bit_length()),
        Memory("lengths", size, 1, MANTISSA_BITS + exponent_bits(squares_bits)),
        Memory("wins_and_spreads", size, 1, WINS_BITS + rule.fraction + 1),
        Memory("loads", size, 1, rule.fraction + LOAD_EXTRA_BITS),
        Memory("class_sizes", shape.outputs, 1, size.bit_length()),
        Memory("sample", shape.inputs, 1, 8, retained=False),
        # The levels of the sample and of a retiring neuron, as lists of the active inputs.
        Memory(
            "levels", 2 * shape.inputs, 1, LEVEL_BITS + shape.inputs.bit_length(), retained=False
        ),
        Memory("sums", size, 1, sum_bits, retained=False),
        Memory(
            "votes", shape.outputs, 1, (top_k * design.network.steps).bit_length(), retained=False
        ),
    ]
    return {memory.name: memory for memory in memories}


def _search(work: Workload, memories: dict[str, Memory], decoder: str, events: Events) -> None:
    inputs, active, matches = memories["sample"].rows, events["active_inputs"], events["matches"]
    work.modify(memories["sample"], inputs)
    work.operate(inputs, "input_coder")
    work.access(memories["levels"], "write", active)
    work.operate(active, "square_sum")
    work.operate(events["searches"], "inverse_root")
    work.access(memories["weights"], "read", events["rows_read"], events["weights_read"])
    work.access(memories["levels"], "read", work.traffic[memories["weights"], "read"].words)
    work.operate(events["weights_read"], decoder, "weighted_sum")
    work.modify(memories["sums"], matches)
    work.access(memories["lengths"], "read", matches)
    work.operate(matches, "match")
    work.access(memories["wins_and_spreads"], "read", events["ranks"])
    work.operate(events["ranks"], "variable_threshold")
    work.operate(events["candidates"], "top_k")
    work.cycles += 2 * inputs + matches + events["candidates"]


def _learn(work: Workload, memories: dict[str, Memory], codec: list[str], events: Events) -> None:
    (decoder, encoder), weights, moves = codec, memories["weights"], events["moves"]
    moved, merged = moves * weights.rows, events["merges"] * weights.rows
    work.access(memories["classes"], "read", events["searches"] + 1)
    work.access(memories["class_sizes"], "read", memories["class_sizes"].rows)
    work.modify(memories["class_sizes"], 2 * events["recruits"])
    work.access(memories["classes"], "write", events["recruits"], events["recruits"])
    work.access(memories["loads"], "read", events["candidates"])
    work.modify(memories["loads"], events["halvings"] * weights.columns)
    work.access(weights, "read", moved + merged, moved + merged)
    work.access(weights, "write", moved, events["weight_writes"])
    work.access(memories["levels"], "read", events["active_inputs"])
    work.operate(2 * moved + merged, decoder)  # a new weight is decoded again for its length
    work.operate(moved, "prototype_update", "random", "square_sum")
    work.operate(events["encodes"], encoder)
    work.operate(moves, "metaplasticity", "inverse_root")
    work.access(memories["lengths"], "write", moves)
    work.modify(memories["wins_and_spreads"], moves)
    work.modify(memories["loads"], moves + events["recruits"])


def schedule_sample(
    design: Design, memories: dict[str, Memory], codec: list[str], phase: Phase, events: Events
) -> Workload:
    work = Workload(design.hardware.lanes)
    _search(work, memories, codec[0], events)
    if phase == "train":
        _learn(work, memories, codec, events)
    elif voters := events["votes"]:
        work.operate(events["ranks"], "inhibition")
        work.operate(events["neuron_steps"], "lif")
        work.access(memories["classes"], "read", voters, voters)
        work.modify(memories["votes"], voters + memories["votes"].rows)
        work.cycles += events["neuron_steps"]
    else:
        work.access(memories["classes"], "read", 1, 1)
    work.cycles += sum(
        t.words for (memory, _), t in work.traffic.items() if memory.name == "weights"
    )
    return work
