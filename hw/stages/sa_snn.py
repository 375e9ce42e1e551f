# amaranth: UnusedElaboratable=no
"""A trained SA-SNN in a core. It mirrors `model.stages.sa_snn.inference`."""

from functools import partial

from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.currents import current_builders, each_current
from spikewright.hw.stages.population import Population, Steps, elect
from spikewright.hw.stages.rule import RuleHardware
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.sa_snn.learner import SaSnn

VOTERS = event("voters")


class SaSnnHardware(RuleHardware):
    """SA-SNN's inference as a stage. Its weights are trained off the chip."""

    @classmethod
    def blocks(cls, learner: SaSnn) -> Builders:
        """The shared blocks, and this rule's own."""
        network = learner.design.network
        builders = super().blocks(learner) | current_builders(learner)
        builders["lif"] = partial(Lif, neuron=learner.neuron, variable_threshold=True)
        if learner.rule.mask == "rate":
            builders["top_k"] = lambda: TopK(
                upkeep=Score(bits=bits_for(network.steps)), size=network.hidden, k=learner.top_k
            )
        return builders

    def write_program(self) -> None:
        """Classify the sample."""
        learner: SaSnn = self.model
        self._mask = learner.rule.mask
        self._k = learner.top_k
        network = learner.design.network
        bits = learner.design.formats.compute.bits
        self._size = network.hidden
        parts = self.parts
        counts = range(network.steps + 1)
        lanes = Lanes(self.program, parts, "weighted_sum")
        steps = Steps(self, network.steps)
        trace = {"trace": bits} if self._mask == "trace" else {}
        self._neurons = Population(self, "hidden", self._size, "lif", accepted=counts, **trace)
        self._drives = parts.scratch("hidden.drives", self._size, bits)
        self._voters = RowList(self, "voters", self._size, self._size, level=counts)
        if self._mask != "none":
            self._top_k = parts.unit("top_k")

        with each_current(self, lanes, normalise=learner.rule.normalise) as item:
            item.write(self._drives, item["neuron"], item["current"])
        with steps.each():
            self._step(steps)
        self._list_voters()
        readout = parts.rams["readout.weights"]
        with lanes.each_word(readout):
            with lanes.sum_rows(readout, self._voters.end, VOTERS) as item:
                self._voters.fetch(item)
            with lanes.drain("elect", SAMPLES * learner.shape.outputs) as item:
                item.tick()
                elect(self, item, item["total"])
        lanes.finish()

    def _take_winner(self, item: Item) -> None:
        item.raise_wire(self._top_k.ports.winners.ready)
        item["neuron"] = self._top_k.ports.winners.payload.index

    def _step(self, steps: Steps) -> None:
        p = self.program
        neurons = self._neurons
        with p.each("fire", self._size, spacing=2) as item:
            item["neuron"] = item["index"]
            item.read(self._drives, item["neuron"])
            thresholds = self.parts.rams["hidden.thresholds"]
            item["threshold"] = item.fetch(thresholds, item["neuron"])
            item["drive"] = self._drives.value
            neurons.step(item, steps)
            item["accepted"] = item["old_accepted"] + (
                0 if self._mask == "trace" else item["spike"]
            )
            if self._mask == "trace":
                fields = {"trace": item["old_trace"], "spike": item["spike"]}
                item["trace"] = item.call(self._top_k, fine_threshold=0, accepted=0, **fields).trace
            neurons.store(item)
        if self._mask == "trace":
            with p.each("accept", self._k, spacing=2) as item:
                self._take_winner(item)
                neuron = item.fetch(neurons.ram, item["neuron"])
                with item.when(neuron.spike, event("accepted_spikes")):
                    fields = {name: neuron[name] for name, _ in neuron.shape()}
                    item.write(
                        neurons.ram, item["neuron"], fields | {"accepted": neuron.accepted + 1}
                    )

    def _list_voters(self) -> None:
        p = self.program
        ram = self._neurons.ram
        by_rate = self._mask == "rate"
        if by_rate:
            with p.each("rank", self._size) as item:
                spikes = item.fetch(ram, item["index"]).accepted
                item.call(self._top_k, trace=spikes)
        self._voters.clear()
        with p.each("list", self._k if by_rate else self._size) as item:
            item["neuron"] = item["index"]
            if by_rate:
                self._take_winner(item)
            spikes = item.fetch(ram, item["neuron"]).accepted
            with item.when(spikes.any(), VOTERS):
                self._voters.append(item, row=item["neuron"], level=spikes)
