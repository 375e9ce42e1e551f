"""Predicting one sample in a core. It mirrors `model.stages.selective.prediction`."""

from amaranth import Mux

from spikewright.hw.blocks.neuron import synaptic_drive
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.selective.lateral import Contest
from spikewright.hw.stages.selective.records import Records
from spikewright.hw.stages.selective.search import Search
from spikewright.model.stages.activity import bits_for


def _vote(search: Search) -> None:
    p = search.p
    parts = search.stage.parts
    readout = search.learner.readout
    outputs = search.learner.shape.outputs
    classes = search.rams["classes"]
    ranks = search.ranks
    votes = parts.scratch("votes", outputs, bits_for(ranks.ram.depth * readout.steps))
    with p.each("clear", outputs) as item:
        item.write(votes, item["index"], 0)
    with p.repeat("voter", ranks.end, event("inference:ranks")) as place:
        entry = p.fetch(ranks.ram, place)
        window = p.call(parts.unit("inhibition"), own=entry.rank, best=search.best_rank)
        with p.when(window.drive, event("votes")):
            label = p.fetch(classes, entry.row)
            lif = parts.unit("lif")
            spikes = p.register("class_spikes", votes.memory.bits)
            drive = p.register("voter_drive", lif.inputs["drive"].shape())
            p.set(drive.eq(synaptic_drive(search.stage.m, readout.neuron, window.drive)))
            so_far = p.fetch(votes, label)
            p.set(spikes.eq(so_far))
            with p.each("vote", readout.steps) as item:  # a step's state is the last one's output
                state = {
                    name: Mux(item["index"] == 0, 0, lif.output[name])
                    for name, _ in lif.output.shape()
                }
                fired = item.call(lif, drive=drive, threshold=window.threshold, **state).spike
                item.set(spikes.eq(spikes + fired))
            p.write(votes, label, spikes)
            p.tick()
    most = p.register("most_votes", votes.memory.bits)
    output = search.stage.output
    leading = p.fetch(votes, output)
    p.set(most.eq(leading))
    with p.each("elect", outputs) as item:
        own = item.fetch(votes, item["index"])
        item.set_if(own > most, most.eq(own), output.eq(item["index"]))


def predict(search: Search, records: Records | None) -> None:
    """Add the steps for one unlabelled sample, which set the stage's `output` and `confidence`."""
    p = search.p
    readout = search.learner.readout
    stage = search.stage
    searches = event("inference:searches")
    with p.when(search.has_levels & search.used.any(), searches) as branch:
        p.set(search.low.eq(0), search.high.eq(search.used))
        search.scan_to_predict()
        label = p.fetch(search.rams["classes"], search.best)
        p.set(stage.output.eq(label))
        score = search.best_rank
        if readout.votes:
            _vote(search)
        elif search.reach:
            score = Contest(search).compete()
        if records and readout.confident:
            records.find_confidence(score)
        branch.otherwise()
        p.set(stage.confidence.eq(0))
        if readout.confident:
            first = p.fetch(search.rams["classes"], 0)
            p.set(stage.output.eq(first))
