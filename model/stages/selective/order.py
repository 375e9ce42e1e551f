"""Keeping the neurons in order of class, as classes gain and lose them."""

from spikewright.model.numeric.arithmetic import widen
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.numeric.tiled_matrix import put
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.lateral import renew_laterals
from spikewright.model.stages.selective.layer import SelectiveLayer, class_start
from spikewright.model.stages.selective.workspace import Workspace, mark_stale


@routine
def _copy_neuron(layer: SelectiveLayer, source: int, target: int) -> None:
    weights = layer.neurons.weights
    for j in range(weights.shape[1]):
        weights[target, j] = weights[source, j]
        layer.decoded[target, j] = layer.decoded[source, j]
        put(layer.tiled, target, j, layer.decoded[source, j])
    for values in layer.neurons[1:-1]:
        values[target] = values[source]
    layer.events[names.COPIES] += 1


@routine
def shift_classes(work: Workspace, vacancy: int, donor: int, label: int) -> int:
    """Move a vacant slot from the class `donor` to the edge of the class `label`, and return it.

    Neurons are stored in order of class, but in any order within one. So the vacancy crosses a
    whole class when that class's farthest neuron is copied into it. Here class A gives a slot to
    class C:

        _ A A B B C  ->  A A _ B B C  ->  A A B B _ C

    The free neurons at the end count as one more class. `class_sizes` is left as it was.
    """
    layer = work.layer
    sizes = layer.neurons.class_sizes
    upward = donor < label
    edge = class_start(layer.neurons, donor + upward) - upward
    while donor != label:
        if edge != vacancy:
            _copy_neuron(layer, edge, vacancy)
            mark_stale(work, vacancy)
        vacancy = edge
        donor = donor + (1 if upward else -1)
        if donor != label:
            edge += widen(sizes[donor]) if upward else -widen(sizes[donor])
        layer.events[names.CLASS_STEPS] += 1
    return vacancy


@routine
def _erase_neuron(layer: SelectiveLayer, n: int) -> None:
    weights = layer.neurons.weights
    for j in range(weights.shape[1]):
        weights[n, j] = 0
        layer.decoded[n, j] = 0
        put(layer.tiled, n, j, 0)
    for values in layer.neurons[1:-1]:
        values[n] = 0
    for offset in range(layer.rule.reach):
        layer.laterals[n, offset] = 0


@kernel
def forget_class(work: Workspace, label: int) -> None:
    """Hand the class's neurons to the free ones, last first, and erase them and its record."""
    layer = work.layer
    sizes = layer.neurons.class_sizes
    while sizes[label]:
        last = class_start(layer.neurons, label + 1) - 1
        _erase_neuron(layer, shift_classes(work, last, label, len(sizes)))
        sizes[label] -= 1
        renew_laterals(work)
    wins, spreads, deviations, rivals, unrest, _ = layer.records
    for values in (wins, spreads, deviations, rivals, unrest):
        values[label] = 0
