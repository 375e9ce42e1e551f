"""The keys of the front end `filter-bank`, which has a stage for each of its modes."""

from typing import Literal

from pydantic import Field

from spikewright.model.design.keys import FrontEnd, PowerOfTwo
from spikewright.model.design.registry import SENSOR_BANK, StageKind


class FilterBankKeys(FrontEnd):
    """The keys of `front_end` for `kind = 'filter-bank'`."""

    mode: Literal["auto", "sound", "sensor"] = Field(
        "auto",
        description="`sound` ignores volume, timing and pace. `sensor` keeps them, and takes any "
        "number of channels. `auto` is `sound` for one channel at 1,000 Hz or more.",
    )
    bands: int = Field(
        0, ge=0, le=64, description="Band-pass filters. At 0, 24 for sound, and 1 to 6 else."
    )
    slices: PowerOfTwo | Literal[0] = Field(
        0, description="Stretches of time to pool into. At 0, 8 for sound, and 16 else."
    )

    @property
    def stage_kind(self) -> StageKind | None:
        """The stage of this mode."""
        return SENSOR_BANK if self.mode == "sensor" else super().stage_kind
