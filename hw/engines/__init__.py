"""Each learning rule's part of a core."""

from spikewright.hw.core.engine import Engine
from spikewright.hw.engines.positcl import PositCLEngine
from spikewright.hw.engines.sa_snn import SaSnnEngine
from spikewright.hw.engines.selective import SelectiveEngine
from spikewright.hw.engines.two_layer import TwoLayerEngine
from spikewright.model.learner import Learner
from spikewright.model.learners.positcl.learner import PositCL
from spikewright.model.learners.sa_snn.learner import SaSnn
from spikewright.model.learners.selective.learner import Selective
from spikewright.model.learners.two_layer.learner import TwoLayer

_ENGINES: dict[type[Learner], type[Engine]] = {
    PositCL: PositCLEngine,
    SaSnn: SaSnnEngine,
    Selective: SelectiveEngine,
    TwoLayer: TwoLayerEngine,
}


def find_engine(learner: Learner) -> type[Engine] | None:
    return next((engine for kind, engine in _ENGINES.items() if isinstance(learner, kind)), None)
