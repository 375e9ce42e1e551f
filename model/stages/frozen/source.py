"""A section's NIR file as float layers, and the keys that the file settles."""

from pathlib import Path
from typing import Any

from spikewright.model.design.layer_keys import AUTO, LAST, RENAMED, BackboneKeys, ChainKeys, Firing
from spikewright.model.design.settings import validate
from spikewright.model.errors import InputError, errors_naming
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS, identify, rockpool_dt
from spikewright.model.stages.frozen.graph import (
    NEURONS,
    Link,
    find_chain,
    read_graph,
    read_notes,
    without_classifier,
)
from spikewright.model.stages.frozen.lowering import FloatLayer, lower


class OtherDataError(InputError):
    """The data is not of the sizes that a network was trained on."""


class Source:
    """The NIR file of a chain.

    Attributes:
        path: Where it is.
        chain: Its nodes in order. A backbone's lack the last layer.
        notes: The design keys that Spikewright left in it, if it wrote the file.
    """

    def __init__(self, keys: ChainKeys) -> None:
        self.path = Path(keys.file)
        self._is_backbone = isinstance(keys, BackboneKeys)
        graph = read_graph(self.path)
        with errors_naming(self.path):
            self.notes = {RENAMED.get(key, key): value for key, value in read_notes(graph).items()}
            self._whole = find_chain(graph)
            self.chain: list[Link] = (
                without_classifier(self._whole) if self._is_backbone else self._whole
            )

    def _framework(self, keys: ChainKeys) -> str:
        if keys.framework != AUTO:
            return keys.framework
        if self.notes:
            return "nir"
        if found := identify(self._whole, None if isinstance(keys.dt, str) else keys.dt):
            return found
        has_neurons = any(link.kind in NEURONS for link in self._whole)
        if not has_neurons or AUTO not in (keys.dt, keys.reset):
            return "nir"
        how = "backbone.framework" if self._is_backbone else "--from"
        raise InputError(
            f"{self.path} does not show which framework wrote it, and each means something else "
            f"by the same neurons. Name it with {how}: {', '.join(FRAMEWORKS)}."
        )

    def settle(self, keys: ChainKeys) -> ChainKeys:
        """The keys with a `framework` and a `dt`, and with the file's notes in place of `auto`."""
        values: dict[str, Any] = keys.model_dump(mode="json")
        for name, value in self.notes.items():
            match name.split("."):
                case ["rule", "readout"] if "readout" not in keys.model_fields_set:
                    values["readout"] = value
                case ["rule" | "backbone", key] if values.get(key) == AUTO:
                    values[key] = value
                case ["rule", "layers", number, key] if key in Firing.model_fields:
                    is_cut = self._is_backbone and number == LAST
                    if not is_cut and getattr(keys, key) == AUTO:
                        own = values["layers"].setdefault(number, {})
                        own[key] = value if own.get(key, AUTO) == AUTO else own[key]
        with errors_naming(self.path):
            keys = validate(type(keys), values, "its metadata")
        framework = self._framework(keys)
        dt = keys.dt
        if dt == AUTO:
            first = next((link.node for link in self.chain if link.kind in NEURONS), None)
            dt = rockpool_dt(first) if framework == "rockpool" else FRAMEWORKS[framework].dt
        return keys.model_copy(update={"framework": framework, "dt": dt})

    def layers(self, keys: ChainKeys) -> list[FloatLayer]:
        """Its layers in floats, for settled keys."""
        with errors_naming(self.path):
            return lower(self.chain, keys)
