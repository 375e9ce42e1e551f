"""The frozen `Design` that feeds the model, the hardware and the estimate."""

import hashlib
import json
from typing import Any

from pydantic import (
    Field,
    SerializeAsAny,
    field_validator,
)

from spikewright.model.design import format_1
from spikewright.model.design.keys import (
    READING_KEYS,
    Data,
    Energy,
    Formats,
    FrontEnd,
    HardwareKeys,
    NetworkKeys,
    NeuronSettings,
    Rule,
)
from spikewright.model.design.layer_keys import BackboneKeys
from spikewright.model.design.registry import (
    BACKBONE,
    HOST_FRONT_ENDS,
    REGISTERED,
    StageKind,
    find_kind,
)
from spikewright.model.design.settings import Settings
from spikewright.model.errors import InputError


class Design(Settings):
    """Every key of a design, validated and frozen. `load_design` makes one."""

    preset: str = Field(description="Supplies every key that is left out.")
    name: str = Field(description="Prefix of the Verilog modules.")
    seed: int = Field(0, ge=0, le=2**32 - 1, description="Seeds all that is random.")
    data: Data = Data()
    front_end: SerializeAsAny[FrontEnd] = FrontEnd()
    backbone: BackboneKeys = BackboneKeys()
    network: NetworkKeys = NetworkKeys()
    neuron: NeuronSettings = NeuronSettings()
    formats: Formats = Formats()
    rule: SerializeAsAny[Rule]
    hardware: HardwareKeys = HardwareKeys()
    energy: Energy = Energy()

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        safe = "".join(c if c.isascii() and c.isalnum() else "_" for c in name[:64])
        safe = safe if safe[:1].isalpha() else f"chip_{safe}"[:64]
        if safe != name:
            raise InputError(
                "must be a letter and then up to 63 letters, digits or underscores, as it names "
                f"Verilog modules. The nearest is '{safe}'."
            )
        return name

    @field_validator("rule", mode="before")
    @classmethod
    def _read_rule(cls, keys: Any) -> Any:
        if isinstance(keys, dict):
            kind = str(keys.get("kind")).strip().lower()
            return find_kind("rule", kind).model.Rule.model_validate(keys | {"kind": kind})
        return keys

    @field_validator("front_end", mode="before")
    @classmethod
    def _read_front_end(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        kind = str(keys.get("kind", "auto")).strip().lower()
        if kind == "auto" and (others := sorted(set(keys) - {"kind"})):
            raise InputError(
                f"'{others[0]}' is no key of kind 'auto'. Set front_end.kind to the front end that "
                "has it, such as 'edges' or 'filter-bank'."
            )
        own = FrontEnd if kind in HOST_FRONT_ENDS else find_kind("front_end", kind).model.Keys
        return own.model_validate(keys | {"kind": kind})

    @property
    def stage_kinds(self) -> dict[str, StageKind]:
        """The chain: each stage's kind, by the section that describes it. The rule comes last."""
        kinds = {}
        if front_end := self.front_end.stage_kind:
            kinds["front_end"] = front_end
        if self.backbone.file:
            kinds["backbone"] = BACKBONE
        return kinds | {"rule": find_kind("rule", self.rule.kind)}

    @property
    def input_files(self) -> list[str]:
        """The files that its stages read, besides the data."""
        return [*filter(None, [self.backbone.file]), *self.rule.input_files()]

    @property
    def stores_by_neuron(self) -> bool:
        """Whether `hardware.layout = "by-neuron"` applies. A glance needs words of one input."""
        return self.hardware.layout == "by-neuron" and getattr(self.rule, "glance", 0) == 1

    @property
    def users_kinds(self) -> tuple[StageKind, ...]:
        """Those of its stages that a user registered. An edit to their code cannot be seen."""
        return tuple(kind for kind in self.stage_kinds.values() if kind in REGISTERED.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to other processes as plain keys, since a rule's class may be made at run time."""
        return Design.model_validate, (self.model_dump(mode="json", exclude_unset=True),)

    @property
    def fingerprint(self) -> str:
        """Equal for two designs that train to the same bits and give the same blocks.

        It leaves out where files are and how they are read. Their content has a hash of its own.
        """
        keys = self.model_dump(mode="json", exclude={"preset", "hardware", "energy"})
        for key in READING_KEYS:
            del keys["data"][key]
        keys["rule"].pop("file", None)
        if not keys["backbone"].pop("file"):
            del keys["backbone"]
        keys |= self._sensor_keys
        return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]

    @property
    def circuit(self) -> dict[str, Any]:
        """The keys that decide what a core computes from its state, whatever its lanes."""
        keys = self.model_dump(
            mode="json", include={"network", "neuron", "formats", *self.stage_kinds}
        )
        if not self.network.spare_outputs:
            del keys["network"]["spare_outputs"]
        keys.get("backbone", {}).pop("file", None)
        # A core's identity hashes these, and must stay that of any core that computes the same.
        keys["rule"] = {
            key: value
            for key, value in keys["rule"].items()
            if key != "file" and (key, value) not in format_1.RULE_KEYS.items()
        }
        if self.rule.kind == "two-layer":  # format 1's core of it had other memories
            keys["rule"]["kind"] = "frozen"
        return keys | self._sensor_keys

    @property
    def _sensor_keys(self) -> dict[str, Any]:
        """These say how data is read, and also what a front end is built for."""
        if self.front_end.kind == "events":
            return {"sensor_size": self.data.sensor_size}
        return {"rate": self.data.rate} if self.data.rate else {}
