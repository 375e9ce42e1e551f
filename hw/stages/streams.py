"""The streams that join stages.

A sample travels as *items*, each an `index` and a `value`, in ascending order of index. A *beat*,
which is one transfer, has slots for one or more items, and a slot whose `keep` bit is 0 is empty.
A vector may leave out its zeros. In a raster, each item also has its `frame`, all frames of an
input come together and in order, and none is left out.

The beat marked `last` ends the sample, and carries its *tag*: what the host asked for. Each stage
hands the tag on as it is.
"""

from dataclasses import dataclass

from amaranth.lib import data, stream

from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.shapes import SampleShape

VALUE_BITS = 8


@dataclass(frozen=True)
class StreamFormat:
    """The layout of one stream's beats.

    Attributes:
        sample: The shape of the samples that it carries.
        labels: The outputs of the whole network, which a tag's label is one of.
        slots: The most items in a beat.
    """

    sample: SampleShape
    labels: int
    slots: int = 1

    @property
    def item(self) -> data.StructLayout:
        """`keep`, `index` and `value`, and in a raster `frame`."""
        fields = {"keep": 1, "index": bits_for(self.sample.inputs - 1), "value": VALUE_BITS}
        frame = {"frame": range(self.sample.time)} if self.sample.time > 1 else {}
        return data.StructLayout(fields | frame)

    @property
    def tag(self) -> data.StructLayout:
        """The `label` to learn if `learning` is set, and any reason to drop the sample.

        With `forgetting`, there is no sample, and the label is to be erased. `bad_length` is then
        set too, so that all but the rule pass it over.
        """
        flags = dict.fromkeys(("learning", "bad_length", "bad_label", "forgetting"), 1)
        return data.StructLayout({"label": bits_for(self.labels - 1)} | flags)

    @property
    def signature(self) -> stream.Signature:
        """A stream whose payload has `items`, `last` and `tag`."""
        items = data.ArrayLayout(self.item, self.slots)
        return stream.Signature(data.StructLayout({"items": items, "last": 1, "tag": self.tag}))
