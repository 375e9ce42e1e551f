"""Data that a program gives as arrays, kept as a file in the run's folder."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikewright.model.data.events.recordings import are_events, join_recordings
from spikewright.model.design.design import Design
from spikewright.model.design.file import load_design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.runs.owned_files import OwnedFolder, digest_content, digest_file

Arrays = Mapping[str, ArrayLike]


def _as_arrays(data: Mapping[str, Any]) -> dict[str, Array]:
    """Plain arrays. A DataFrame leaves the names of its columns, and orders the other split's."""
    frames = [x for name, x in data.items() if name[:1] in "xX" and hasattr(x, "columns")]
    names = list(frames[0].columns) if frames else []
    arrays = {"feature_names": np.array(names)} if names and set(map(type, names)) == {str} else {}
    for name, given in data.items():
        if any(given is frame for frame in frames):
            if set(given.columns) != set(names):
                raise InputError(
                    f"{name} has other columns than the other samples. Give both alike."
                )
            given = given[names]
        if isinstance(given, list | tuple) and are_events(given):
            given = join_recordings(given)
        try:
            array = np.asarray(given)
            if array.dtype == object:
                array = array.astype(str if name[:1] in "yY" else float)
        except ValueError, TypeError:
            raise InputError(
                f"{name} is not plain numbers of one shape. Give a numeric array."
            ) from None
        arrays[name] = array
    return arrays


def with_data(design: Design, data: Arrays, folder: OwnedFolder) -> Design:
    """The design on arrays. They go into the folder, so that its design file repeats the run."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **_as_arrays(data))
    digest = digest_content(content.getvalue())
    name = f"data-{digest[:12]}.npz"
    if digest_file(folder.path / name) != digest:
        folder.put({name: content.getvalue()})
    return load_design(design, {"data.source": folder.path / name})
