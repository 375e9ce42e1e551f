"""Following change: what to do with a sample that lies unusually far from its own class.

Such a sample is compared with all neurons. If one of another class fits it much better, that neuron
*claims* it: the label is wrong, or a meaning has changed. The sample is dropped, and the neuron
gets a *strike*. Further strikes raise the class's *unrest*, and every sample lowers it. While that
is high, a neuron with five strikes for the label, and no win since, is *taken* by the next: it goes
over to that class. Until its unrest ends, the class then takes any neuron of the same *rival* class
that beats its own. Classes that merely overlap have too few claims for this.

A run of far samples that nothing claims, as a new speaker gives, raises the *alert*. While that is
high, each sample beyond its class's mean is *novel*, and gets a neuron of its own.
"""

from spikewright.model.blocks.tape import is_recording, note
from spikewright.model.numeric.arithmetic import widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.layer import Pattern, SelectiveLayer, class_start
from spikewright.model.stages.selective.records import ALIEN, FAR, USUAL, update_record
from spikewright.model.stages.selective.workspace import NONE, Workspace, find_nearest, list_neurons

ORDINARY, NOVEL, DROPPED, TAKES = range(4)
STRIKES_LIMIT = 5
ALERT_BITS = 4  # it is high when its top bit is set
ALERT_RISE = 2
UNREST_BITS = 8
UNREST_LIMIT = (1 << UNREST_BITS) - 1
UNREST_A_TAKING = 32
UNREST_A_CLAIM = 4  # so it climbs only while over a quarter of the class's samples are claimed
UNREST_TO_TAKE = 96
# After a claim, so many of the class's samples are compared with all neurons, far or not.
CLEAR_CLAIM_WATCH = 64
CLOSE_CLAIM_WATCH = 8
MATURE_SHIFT = 6  # a win by a neuron with 2**6 wins shows that the old meaning still holds


@inline
def weigh_claim(own: int, other: int, spread: int, may_be_close: bool) -> int:
    """The watch that follows if another class's neuron claims a sample, and else 0.

    The claim is clear if that neuron's distance, `other`, is under half of the class's `own`. It is
    close if it is an eighth less, and under twice the neuron's `spread`. That counts only
    against a far sample, and not if it is novel, since such a one is often misjudged.
    """
    if 2 * other < own:
        return CLEAR_CLAIM_WATCH
    return CLOSE_CLAIM_WATCH if may_be_close and other < 2 * spread and 8 * other < 7 * own else 0


@routine
def next_record(layer: SelectiveLayer, label: int, distance: int) -> tuple[int, int, int, int]:
    """`update_record` of a class, which is not yet stored."""
    wins = widen(layer.records.class_wins[label])
    spread = widen(layer.records.class_spreads[label])
    deviation = widen(layer.records.class_deviations[label])
    if is_recording(layer.tape):
        note(layer.tape, names.CLASS_RECORD, wins, spread, deviation, distance, 0)
    return update_record(layer.rule.fraction, wins, spread, deviation, distance)


@routine
def _cross_check(
    work: Workspace,
    pattern: Pattern,
    label: int,
    distance: int,
    may_be_close: bool,
    is_restless: bool,
) -> tuple[int, int]:
    """Compare the sample with all neurons. Returns `ORDINARY`, `DROPPED`, or `TAKES` and which."""
    layer = work.layer
    neurons = layer.neurons
    rivals = layer.records.rivals
    unrest = layer.records.unrest
    everyone = list_neurons(work, 0, class_start(neurons, len(neurons.class_sizes)), NONE)
    nearest, other = find_nearest(work, pattern, everyone)
    layer.events[names.CROSS_CHECKS] += 1
    layer.events[names.UNMOVED_INPUTS] += pattern.active
    rival = widen(neurons.classes[nearest])
    watch = weigh_claim(distance, other, widen(neurons.spreads[nearest]), may_be_close)
    strikes = widen(neurons.strikes[nearest]) if neurons.claimants[nearest] == label else 0
    if rival == label:
        return ORDINARY, NONE
    if is_restless and rival == rivals[label]:
        unrest[label] = min(unrest[label] + UNREST_A_TAKING, UNREST_LIMIT)
        return TAKES, nearest
    if not watch:
        return ORDINARY, NONE
    if strikes >= STRIKES_LIMIT and unrest[label] >= UNREST_TO_TAKE:
        rivals[label] = rival
        unrest[label] = UNREST_LIMIT
        return TAKES, nearest
    neurons.strikes[nearest] = min(strikes + 1, STRIKES_LIMIT)
    neurons.claimants[nearest] = label
    rivals[label] = rivals[label] if is_restless else label  # its own label stands for no rival
    # A class that is absent gets only wrong labels. Those strike neurons that soon win again.
    rise = UNREST_A_CLAIM if strikes else 0
    unrest[label] = min(max(unrest[label], watch) + rise, UNREST_LIMIT)
    layer.events[names.DROPS] += 1
    layer.events[names.UNMOVED_INPUTS] += pattern.active
    return DROPPED, NONE


@routine
def judge(
    work: Workspace, pattern: Pattern, label: int, winner: int, distance: int, surprise: int
) -> tuple[int, int]:
    """What becomes of a sample whose class's `winner` is at `distance`, and any neuron taken."""
    _, _, _, rivals, unrest, alert = work.layer.records
    is_novel = alert[0] >> (ALERT_BITS - 1) > 0 and surprise != USUAL
    is_restless = unrest[label] > 0
    if is_restless:
        is_mature = winner != NONE and work.layer.neurons.wins[winner] >> MATURE_SHIFT > 0
        is_over = is_mature and surprise == USUAL and rivals[label] != label
        unrest[label] = 0 if is_over else unrest[label] - 1
    verdict = ORDINARY
    taken = NONE
    if winner != NONE and (is_novel or is_restless or surprise == ALIEN):
        may_be_close = surprise >= FAR and not is_novel
        verdict, taken = _cross_check(work, pattern, label, distance, may_be_close, is_restless)
    if verdict != DROPPED:
        raised = min(alert[0] + ALERT_RISE, (1 << ALERT_BITS) - 1)
        alert[0] = raised if surprise >= FAR else max(alert[0] - 1, 0)
    return (NOVEL if is_novel and verdict == ORDINARY else verdict), taken
