"""Co-design of spiking networks that keep learning on a chip. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spikewright.flow import Flow as Flow
    from spikewright.hw.sequencer.workload import Workload as Workload
    from spikewright.model.design.design import Design as Design
    from spikewright.model.design.file import load_design as load_design
    from spikewright.model.design.file import save_design as save_design
    from spikewright.model.design.keys import FrontEnd as FrontEnd
    from spikewright.model.design.keys import Rule as Rule
    from spikewright.model.design.registry import register_learner as register_learner
    from spikewright.model.design.registry import register_stage as register_stage
    from spikewright.model.errors import CoreError as CoreError
    from spikewright.model.errors import InputError as InputError
    from spikewright.model.errors import SpikewrightError as SpikewrightError
    from spikewright.model.errors import ToolError as ToolError
    from spikewright.model.network import Network as Network
    from spikewright.model.network import load_checkpoint as load_checkpoint
    from spikewright.model.stages.activity import Memory as Memory
    from spikewright.model.stages.learner import ArrayLearner as ArrayLearner
    from spikewright.model.stages.learner import Learner as Learner
    from spikewright.model.stages.shapes import SampleShape as SampleShape
    from spikewright.model.stages.shapes import Shape as Shape
    from spikewright.model.stages.stage import Stage as Stage
    from spikewright.report.page import compare_runs as compare_runs
    from spikewright.report.page import write_report as write_report
    from spikewright.steps.characterise import make_technology as make_technology
    from spikewright.steps.embed import embed_images as embed_images
    from spikewright.steps.evaluate import evaluate as evaluate
    from spikewright.steps.exchange import export_nir as export_nir
    from spikewright.steps.exchange import import_nir as import_nir
    from spikewright.steps.firmware import write_firmware as write_firmware
    from spikewright.steps.learn import forget as forget
    from spikewright.steps.learn import learn as learn
    from spikewright.steps.mutate import mutate as mutate
    from spikewright.steps.predict import connect as connect
    from spikewright.steps.predict import predict as predict
    from spikewright.steps.pretrain import pretrain as pretrain
    from spikewright.steps.price import estimate_energy as estimate_energy
    from spikewright.studies.papers import reproduce_paper as reproduce_paper
    from spikewright.studies.sweeps.run import sweep as sweep

_MODULES = {
    "steps.embed": ["embed_images"],
    "steps.exchange": ["export_nir", "import_nir"],
    "flow": ["Flow"],
    "model.stages.activity": ["Memory"],
    "hw.sequencer.workload": ["Workload"],
    "model.network": ["Network", "load_checkpoint"],
    "model.design.design": ["Design"],
    "model.design.keys": ["FrontEnd", "Rule"],
    "model.design.file": ["load_design", "save_design"],
    "model.errors": ["CoreError", "InputError", "SpikewrightError", "ToolError"],
    "model.stages.learner": ["ArrayLearner", "Learner"],
    "model.stages.shapes": ["SampleShape", "Shape"],
    "model.stages.stage": ["Stage"],
    "model.design.registry": ["register_learner", "register_stage"],
    "report.page": ["compare_runs", "write_report"],
    "studies.papers": ["reproduce_paper"],
    "steps.characterise": ["make_technology"],
    "steps.evaluate": ["evaluate"],
    "steps.firmware": ["write_firmware"],
    "steps.learn": ["forget", "learn"],
    "steps.mutate": ["mutate"],
    "steps.predict": ["connect", "predict"],
    "steps.pretrain": ["pretrain"],
    "steps.price": ["estimate_energy"],
    "studies.sweeps.run": ["sweep"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and the simulator start quickly."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    if name == "__all__":
        return __dir__()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _MODULES.values() for name in names)
