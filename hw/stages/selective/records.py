"""The records of a core's classes. It mirrors `model.stages.selective.records`."""

from amaranth import Cat, Mux, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.selective.search import Search
from spikewright.model.stages.answers import CONFIDENCE_BITS
from spikewright.model.stages.selective import records


class Records:
    """The steps that update a class's record, and that find an answer's confidence from them."""

    NAMES = records.Records._fields[:-1]  # the memories with a value for each class

    def __init__(self, search: Search) -> None:
        self.search = search
        self.p = search.p
        self._unit = search.stage.parts.unit("class_record")
        names = {"wins": "class_wins", "spread": "class_spreads", "deviation": "class_deviations"}
        self._rams = {field: search.rams[name] for field, name in names.items()}
        self.surprise = self._unit.output.surprise

    def update(self, label: Value, distance: Value) -> None:
        """Work out the class's next record, and `surprise`. `store` keeps it."""
        for ram in self._rams.values():
            self.p.read(ram, label)
        self.p.tick()
        before = {field: ram.value for field, ram in self._rams.items()}
        self.p.call(self._unit, distance=distance, **before)

    def store(self, label: Value) -> None:
        """Write what `update` found."""
        for field, ram in self._rams.items():
            self.p.write(ram, label, self._unit.output[field])

    def _limit(self) -> Value:
        """That of the record that was last read."""
        rule = self.search.learner.constants
        deviations = times(self._rams["deviation"].value, records.limit_deviations(rule))
        usual = (self._rams["spread"].value + deviations)[records.RECORD_FRACTION :]
        return usual + max((1 << rule.fraction) >> records.LEAST_MARGIN_SHIFT, 1)

    def find_confidence(self, score: Value) -> None:
        """Set the stage's `confidence` for its `output`.

        Adding the score and the class's limit once for each class spares dividing for a mean.
        """
        p = self.p
        stage = self.search.stage
        learner = self.search.learner
        outputs = learner.shape.outputs
        bits = learner.constants.fraction + 3
        own_limit = p.register("own_limit", bits)
        distance = p.register("answer_distance", bits)
        limits, own_limits, distances = (
            p.register(name, bits + outputs.bit_length())
            for name in ("limit_sum", "own_limit_sum", "distance_sum")
        )
        p.tick()
        for name in ("spread", "deviation"):
            p.read(self._rams[name], stage.output)
        p.tick()
        p.set(own_limit.eq(self._limit()), distance.eq(Mux(score[-1], 0, score)))
        p.set(limits.eq(0), own_limits.eq(0), distances.eq(0))
        p.tick()
        p.set(own_limit.eq(own_limit - own_limit[2:]))
        sums = own_limits.eq(own_limits + own_limit), distances.eq(distances + distance)
        with p.each("limit", outputs) as item:
            for ram in self._rams.values():
                item.read(ram, item["index"])
            item.tick()
            item["limit"] = self._limit()
            item["counts"] = self._rams["wins"].value > 1
            item.tick()
            item.set_if(item["counts"], limits.eq(limits + item["limit"]), *sums)
        p.tick()
        p.set_if(limits == 0, limits.eq(1 << (learner.constants.fraction - 1)), *sums)
        p.tick()
        p.set_if(own_limits > limits, limits.eq(own_limits))
        p.tick()
        p.set(distances.eq(distances + limits))
        # Long division. A share of 1 never uses up its remainder, and so comes out as all ones.
        with p.each(
            "divide", CONFIDENCE_BITS, event("inference:searches") * CONFIDENCE_BITS
        ) as bit:
            rest = named(p.m, "remainder", limits.shift_left(1) - distances)
            bit.set(limits.eq(Mux(rest[-1], limits.shift_left(1), rest)))
            bit.set(stage.confidence.eq(Cat(~rest[-1], stage.confidence)))
