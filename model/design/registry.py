"""The kinds of stage that a design can name. Each pairs a model with any hardware for it."""

import pkgutil
import re
import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from spikewright.model.errors import InputError, SpikewrightError, suggest

Section = Literal["front_end", "backbone", "rule"]
HOST_FRONT_ENDS = ("auto", "none")  # the host only scales the features, which takes no stage


@dataclass(frozen=True)
class StageKind:
    """A stage's two classes. Ours are given by name, and imported when first used.

    Hardware belongs to a kind and not to a class, so a subclass of a model inherits none.
    """

    section: Section
    model_class: type | str
    hardware_class: type | str | None = None

    @property
    def model(self) -> Any:
        """The subclass of `Stage`."""
        return _resolve("spikewright.model", self.model_class)

    @property
    def hardware(self) -> Any:
        """The subclass of `StageHardware`, or None."""
        return _resolve("spikewright.hw.stages", self.hardware_class)


def _resolve(package: str, name: type | str | None) -> Any:
    return pkgutil.resolve_name(f"{package}.{name}") if isinstance(name, str) else name


_FROZEN = "frozen.stages:FrozenHardware"
_SA_SNN = "sa_snn:SaSnnHardware"
_SELECTIVE = "selective.stage:SelectiveHardware"
BUILT_IN = {
    "class-means": StageKind("rule", "baselines.class_means:ClassMeans"),
    "columns": StageKind(
        "front_end", "stages.columns.stage:ColumnCurves", "columns:ColumnCurvesHardware"
    ),
    "edges": StageKind("front_end", "stages.edges.stage:Edges", "edges.stage:EdgesHardware"),
    "events": StageKind("front_end", "stages.events:EventCounts", "events:EventCountsHardware"),
    "ewc-snn": StageKind("rule", "baselines.plain_snn:EwcSnn", _SA_SNN),
    "filter-bank": StageKind(
        "front_end", "stages.filter_bank.sound:SoundBank", "filter_bank.sound:SoundBankHardware"
    ),
    "flymodel": StageKind("rule", "baselines.flymodel:FlyModel"),
    "frozen": StageKind("rule", "stages.frozen.rule:Frozen", _FROZEN),
    "joint": StageKind("rule", "baselines.joint:Joint", _SA_SNN),
    "lda": StageKind("rule", "baselines.lda:Lda"),
    "mas-snn": StageKind("rule", "baselines.plain_snn:MasSnn", _SA_SNN),
    "nearest-prototype": StageKind(
        "rule", "baselines.nearest_prototype:NearestPrototype", _SELECTIVE
    ),
    "none": StageKind("rule", "baselines.plain_snn:PlainSnn", _SA_SNN),
    "positcl": StageKind("rule", "stages.positcl.learner:PositCL", "positcl.stage:PositCLHardware"),
    "replay-buffer": StageKind("rule", "baselines.replay_buffer:ReplayBuffer"),
    "sa-snn": StageKind("rule", "stages.sa_snn.learner:SaSnn", _SA_SNN),
    "sa-snn-ewc": StageKind("rule", "stages.sa_snn.learner:SaSnnEwc", _SA_SNN),
    "sdmlp": StageKind("rule", "baselines.sdmlp:Sdmlp"),
    "sdmlp-ewc": StageKind("rule", "baselines.sdmlp:SdmlpEwc"),
    "selective": StageKind("rule", "stages.selective.learner:Selective", _SELECTIVE),
    "two-layer": StageKind("rule", "stages.frozen.two_layer:TwoLayer", _FROZEN),
}
SENSOR_BANK = StageKind(  # `filter-bank` in its mode `sensor`
    "front_end", "stages.filter_bank.sensor:SensorBank", "filter_bank.sensor:SensorBankHardware"
)
BACKBONE = StageKind(
    "backbone", "stages.frozen.backbone:Backbone", "frozen.stages:BackboneHardware"
)
REGISTERED: dict[str, StageKind] = {}  # users' own


def known_kinds(section: Section) -> list[str]:
    """The words that the section's `kind` may be."""
    kinds = [kind for kind, entry in (BUILT_IN | REGISTERED).items() if entry.section == section]
    return [*HOST_FRONT_ENDS, *kinds] if section == "front_end" else kinds


def _register(kind: str, entry: StageKind) -> None:
    if kind in (*BUILT_IN, *HOST_FRONT_ENDS) or not re.fullmatch(r"[a-z][a-z0-9_-]*", kind):
        raise InputError(f"'{kind}' is taken, or is not a word in lower case. Choose another kind.")
    REGISTERED[kind] = entry


def register_learner(kind: str, learner: type, hardware: type | None = None) -> None:
    """Make `rule.kind = kind` mean your own rule.

    Args:
        kind: A word in lower case.
        learner: A subclass of `Learner`.
        hardware: A subclass of `StageHardware` that does the same. Without it, the rule has no RTL.
    """
    _register(kind, StageKind("rule", learner, hardware))


def register_stage(kind: str, model: type, hardware: type | None = None) -> None:
    """Make `front_end.kind = kind` mean your own stage, which then runs before the rule.

    Args:
        kind: A word in lower case.
        model: A subclass of `Stage`.
        hardware: A subclass of `StageHardware` that does the same. Without it, a design with this
            stage has no RTL.
    """
    _register(kind, StageKind("front_end", model, hardware))


def run_plugin(path: Path) -> None:
    """Run a Python file that registers stages. No design file or checkpoint can ask for this."""
    before = dict(REGISTERED)
    try:
        runpy.run_path(str(path))
    except SpikewrightError, OSError:
        raise
    except Exception as error:
        raise InputError(f"{path} failed with {error!r}. Run it by itself to see where.") from None
    if before == REGISTERED:
        raise InputError(
            f"{path} registers no learner or stage. Call spikewright.register_learner or "
            "register_stage in it."
        )


def find_kind(section: Section, kind: str) -> StageKind:
    """What `kind` means in a section of a design."""
    entry = (BUILT_IN | REGISTERED).get(kind)
    if entry is None or entry.section != section:
        advice = suggest(kind, known_kinds(section))
        raise InputError(f"kind cannot be '{kind}'. {advice} Your own needs --plugin.")
    return entry
