"""Reader of image files: one folder a class to train on, or any folder or file to classify."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from spikewright.model.data.dataset import Dataset, check_size
from spikewright.model.data.folders import (
    class_files,
    files_below,
    note_other_files,
    split_by_folder,
)
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

SUFFIXES = {
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


class _Header(NamedTuple):
    height: int
    width: int
    is_grey: bool
    is_deep: bool  # it has over 8 bits a pixel


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """The image in a file. A fault in reading it, now or within the block, is an `InputError`."""
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read ({error}). Replace or remove it.") from None


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _read_header(path: Path) -> _Header:
    with open_image(path) as image:
        is_sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        height, width = image.size if is_sideways else image.size[::-1]
        return _Header(height, width, Image.getmodebase(image.mode) == "L", _is_deep(image))


def _read_pixels(path: Path, shape: tuple[int, ...]) -> Array:
    """The picture as a viewer shows it, cropped about its middle and resized to `shape`."""
    with open_image(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if _is_deep(image):
            image = image.convert("F")
        else:
            if image.has_transparency_data:
                page = Image.new("RGBA", image.size, "white")
                image = Image.alpha_composite(page, image.convert("RGBA"))
            image = image.convert("RGB" if shape[2:] == (3,) else "L")
        fitted = ImageOps.fit(image, (shape[1], shape[0]), Image.Resampling.BILINEAR)
        return np.broadcast_to(np.atleast_3d(np.asarray(fitted)), (*shape, 1)[:3]).reshape(shape)


def _read_all(files: list[Path], headers: list[_Header], shape: tuple[int, ...]) -> Array:
    by_depth = {header.is_deep: path for path, header in zip(files, headers, strict=True)}
    if len(by_depth) > 1:
        raise InputError(
            f"{by_depth[True]} has over 8 bits a pixel, and {by_depth[False]} has not. Save all "
            "images at one depth."
        )
    check_size(len(files) * int(np.prod(shape)), f"{files[0].parent}, with images of {shape},")
    kind = np.dtype((np.float32 if True in by_depth else np.uint8, shape))
    return np.fromiter((_read_pixels(path, shape) for path in files), kind, len(files))


def image_files(folder: Path) -> dict[str, list[Path]]:
    """The images in a folder, by split, as `class_files` finds them."""
    return class_files(folder, SUFFIXES)


def read_image_folders(folder: Path) -> Dataset:
    """The data set in a folder of images. All get the commonest size among those for training."""
    splits = {name: files for name, files in image_files(folder).items() if files}
    files = [path for each in splits.values() for path in each]
    headers = [_read_header(path) for path in files]
    count = len(splits["train"])
    [(size, _)] = Counter(header[:2] for header in headers[:count]).most_common(1)
    is_grey = all(header.is_grey for header in headers[:count])
    pixels = _read_all(files, headers, size if is_grey else (*size, 3))
    notes = [f"The images are {'grey' if is_grey else 'in colour'}, {size[0]} × {size[1]} pixels."]
    if others := sum(header[:2] != size for header in headers):
        notes.append(f"{others:,} of them had another size, and were cropped and resized to that.")
    notes += note_other_files(folder, SUFFIXES, "images in a known format")
    train, test = split_by_folder(pixels, files, count, folder)
    return Dataset(train, test, notes=notes)


def read_images(path: Path, shape: tuple[int, ...]) -> Array:
    """An image, or all those below a folder in order of path, each fitted to a sample's `shape`."""
    files = files_below(path, SUFFIXES)
    if not files:
        raise InputError(f"{path} holds no images. Give a folder of them, or a file of samples.")
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
        raise InputError(
            f"{path}: this network was trained on samples of shape {shape}, and not on images. "
            "Give samples like those."
        )
    return _read_all(files, [_read_header(file) for file in files], shape)
