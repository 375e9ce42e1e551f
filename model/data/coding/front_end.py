"""How features become the bytes that each front end takes."""

import math
from typing import Any, cast

from spikewright.model.data.coding.addresses import EventCoding
from spikewright.model.data.coding.integers import IntegerCoding
from spikewright.model.data.coding.levels import ScaledCoding
from spikewright.model.data.coding.waves import WaveCoding
from spikewright.model.design.keys import FrontEnd
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

type InputCoding = ScaledCoding | IntegerCoding | WaveCoding | EventCoding
_BY_OWN_FIELD = {"full_scale": ScaledCoding, "decimals": IntegerCoding, "amplitude": WaveCoding}


def restore_coding(fields: dict[str, Any]) -> InputCoding:
    """The coding that has these fields."""
    coding: Any = next((own for name, own in _BY_OWN_FIELD.items() if name in fields), EventCoding)
    return cast(InputCoding, coding(**fields))


def calibrate(front_end: FrontEnd, features: Array, *, raster: bool) -> InputCoding:
    """The coding for a front end, with ranges from `features`.

    These are the training features, and no label plays a part. `raster` says that a sample's first
    axis is time.
    """
    if raster and features.ndim < 3:
        raise InputError("data.layout = 'raster' needs samples × steps × inputs. Use 'vector'.")
    match front_end.kind:
        case "events":
            return EventCoding()
        case "filter-bank" if dict(front_end)["mode"] == "sensor":
            return IntegerCoding.calibrate(features.reshape(-1, features[0, 0].size), 16)
        case "filter-bank":
            return WaveCoding.calibrate(features)
        case "columns" if raster:
            raise InputError("front_end.kind = 'columns' takes no raster. Use 'filter-bank'.")
        case "columns":
            return IntegerCoding.calibrate(features.reshape(len(features), -1), 32)
    return ScaledCoding.calibrate(features, raster=raster)


def frame_grid(coding: InputCoding, feature_shape: tuple[int, ...], inputs: int) -> tuple[int, ...]:
    """The rows and columns that a frame's `inputs` form, or nothing if they form no grid."""
    if isinstance(coding, IntegerCoding):
        return math.prod(feature_shape) // len(coding.decimals), len(coding.decimals)
    frame = feature_shape[coding.raster :]
    return frame[:2] if len(frame) > 1 and math.prod(frame) == inputs else ()
