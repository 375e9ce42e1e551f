"""Data with one file a sample, in one folder a class, perhaps below Train and Test."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spikewright.model.data.dataset import Split, make_split
from spikewright.model.numeric.arithmetic import Array

_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith((".", "__")))


def split_folders(folder: Path) -> dict[str, Path]:
    """The folders `train` and any `test` in `folder`, in any letter case. Else it is `train`."""
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    roots: dict[str, Path] = {name: inner[name] for name in ("train", "test") if name in inner}
    return roots if "train" in roots else {"train": folder}


def _class_entries(folder: Path) -> dict[str, list[Path]]:
    return {
        name: [path for label in _visible(root.glob("*/")) for path in _visible(label.iterdir())]
        for name, root in split_folders(folder).items()
    }


def class_files(folder: Path, suffixes: Iterable[str]) -> dict[str, list[Path]]:
    """The files with one of `suffixes`, under the keys `train` and, if there is one, `test`.

    They lie in `folder/Train/<class>/` and `folder/Test/<class>/`, in any letter case. Without a
    folder `Train`, the training files lie in `folder/<class>/`.
    """
    return {
        name: [path for path in paths if path.suffix.lower() in suffixes]
        for name, paths in _class_entries(folder).items()
    }


def note_other_files(folder: Path, suffixes: Iterable[str], forms: str) -> list[str]:
    """A sentence on the files that `class_files` passes over, since they are not in `forms`."""
    others = [
        path.relative_to(folder).as_posix()
        for paths in _class_entries(folder).values()
        for path in paths
        if path.suffix.lower() not in suffixes and path.name.lower() not in _SYSTEM_FILES
    ]
    note = f"Not used, since they are not {forms}: {len(others):,}, such as"
    return [f"{note} {others[0]}."] if others else []


def paths_below(path: Path) -> list[Path]:
    """The file `path`, or the files anywhere below that folder that are not hidden, in order."""
    if not path.is_dir():
        return [path]
    return [file for each in _visible(path.iterdir()) for file in paths_below(each)]


def files_below(path: Path, suffixes: Iterable[str]) -> list[Path]:
    """Those of `paths_below` that have one of `suffixes`."""
    return [file for file in paths_below(path) if file.suffix.lower() in suffixes]


def folder_labels(files: list[Path]) -> Array:
    """Each file's label, which is its folder's name: as a number, if all the names are numbers."""
    names = [path.parent.name for path in files]
    return np.array([int(name) for name in names] if all(map(str.isdecimal, names)) else names)


def split_by_folder(
    features: Array, files: list[Path], training: int, folder: Path
) -> tuple[Split, Split | None]:
    """The samples of the first `training` files, and of any others, labelled by their folders."""
    labels = folder_labels(files)
    train = make_split(features[:training], labels[:training], str(folder))
    if not files[training:]:
        return train, None
    return train, make_split(features[training:], labels[training:], str(folder))
