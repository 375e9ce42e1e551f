"""Frozen features of images, from a Hugging Face vision model, as an `.npz` for a design."""

import io
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from spikewright.model.chunks import chunks
from spikewright.model.data.folders import class_files, folder_labels
from spikewright.model.data.images import open_image
from spikewright.model.errors import InputError, require_extra
from spikewright.model.files import write_atomically
from spikewright.model.numeric.arithmetic import Array
from spikewright.progress import show_progress

DEFAULT_MODEL = "facebook/dinov2-small"
DEFAULT_SIZE = 98
_CIFAR_PIXELS = 3 * 32 * 32
_BATCH = 32
Images = tuple[Sequence[Any], Array]  # paths or pixel arrays, and their labels


def _read_cifar(files: list[Path]) -> Images:
    pixels = []
    labels = []
    for path in files:
        size = path.stat().st_size
        # CIFAR-100 has a coarse label before the fine one.
        prefix = next((n for n in (1, 2) if size and size % (_CIFAR_PIXELS + n) == 0), None)
        if prefix is None:
            raise InputError(
                f"{path} is truncated, or not from CIFAR's binary version. Copy it again."
            )
        records = np.fromfile(path, np.uint8).reshape(-1, _CIFAR_PIXELS + prefix)
        pixels += list(records[:, prefix:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
        labels += records[:, prefix - 1].tolist()
    return pixels, np.array(labels)


def find_images(source: Path) -> dict[str, Images]:
    """By split. What has no split is all training data."""
    if source.is_file():
        return {"train": _read_cifar([source])}
    binaries = sorted(path for path in source.iterdir() if path.suffix.lower() == ".bin")
    tests = [path for path in binaries if "test" in path.name.lower()]
    if trains := [path for path in binaries if path not in tests]:
        return {"train": _read_cifar(trains)} | ({"test": _read_cifar(tests)} if tests else {})
    splits = class_files(source, Image.registered_extensions())
    if not splits["train"]:
        raise InputError(
            f"{source} has no training images. Give CIFAR's .bin files, or one folder of images "
            "for each class, perhaps below train and test."
        )
    return {name: (files, folder_labels(files)) for name, files in splits.items() if files}


def _load_image(image: Path | Array) -> Array:
    if not isinstance(image, Path):
        return image
    with open_image(image) as opened:
        return np.asarray(ImageOps.exif_transpose(opened).convert("RGB"))


def centre_square(image: Array) -> Array:
    """The largest square in the middle of an image of shape (height, width, channels)."""
    height, width = image.shape[:2]
    side = min(height, width)
    top = (height - side) // 2
    left = (width - side) // 2
    return image[top : top + side, left : left + side]


def image_preparer(processor: Any, side: int | None = None) -> Callable[[Array], Array]:
    """What turns an RGB image (height, width, 3) into a model's input (3, height, width).

    The model's image `processor` resizes, crops and normalises, unless `side` is another size
    than it gives. Then an image is resized bicubically to that side with no border cut off,
    after a crop to its centre square if the processor keeps proportions.
    """
    import torch

    def process(image: Array, **changes: bool) -> Array:
        batch = processor(Image.fromarray(image), return_tensors="np", **changes)
        return np.asarray(batch["pixel_values"][0])

    if side is None or process(np.zeros((48, 64, 3), np.uint8)).shape[1:] == (side, side):
        return process

    def resize(image: Array) -> Array:
        if processor.size.get("shortest_edge"):
            image = centre_square(image)
        planes = torch.tensor(process(image, do_resize=False, do_center_crop=False))
        # The documented CIFAR features need torch's bicubic kernel, which is not Pillow's.
        resized = torch.nn.functional.interpolate(
            planes[None], (side, side), mode="bicubic", antialias=max(image.shape[:2]) > side
        )
        return np.asarray(resized[0])

    return resize


def _load_encoder(name: str, size: int | None) -> Callable[[list[Array]], Array]:
    require_extra("`embed`", "embed", "torch", "transformers")
    import torch
    import transformers

    transformers.logging.disable_progress_bar()

    try:
        # Only safetensors are read, since the older files of weights are pickles.
        model, loading = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, backend="pil", trust_remote_code=False
        )
    except (ImportError, OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"'{name}' is no vision model that can be loaded: {reason}") from None
    model = getattr(model, "vision_model", model).float().eval()
    prepare = image_preparer(processor, size or (DEFAULT_SIZE if name == DEFAULT_MODEL else None))
    # A pooler that the checkpoint lacks has random weights.
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])

    def run_model(inputs: list[Array]) -> Array:
        try:
            with torch.no_grad():
                output = model(pixel_values=torch.tensor(np.stack(inputs)))
        except ValueError as error:
            raise InputError(f"{name} refuses these images ({error}). Leave out --size.") from None
        pooled = getattr(output, "pooler_output", None) if has_pooler else None
        features = output.last_hidden_state[:, 0] if pooled is None else pooled
        return np.asarray(features.flatten(1))

    def encode(images: list[Array]) -> Array:
        # A processor that does not crop gives inputs of several shapes, which share no batch.
        batches = [list(alike) for _, alike in groupby(map(prepare, images), key=np.shape)]
        return np.concatenate([run_model(batch) for batch in batches])

    return encode


def embed_images(
    source: Path,
    output: Path,
    model: str = DEFAULT_MODEL,
    size: int | None = None,
    scale: float = 8,
) -> dict[str, Array]:
    """Features are multiplied by `scale`, rounded, and held within ±127."""
    if output.suffix.lower() != ".npz" or output.exists():
        raise InputError(f"-o {output}: give the name of an .npz file that does not exist yet.")
    splits = find_images(source)
    output.parent.mkdir(parents=True, exist_ok=True)
    encode = _load_encoder(model, size)
    arrays: dict[str, Array] = {}
    for name, (images, labels) in splits.items():
        batches: list[Array] = []
        with show_progress(f"Embedding {len(images):,} {name} images") as advance:
            for rows in chunks(len(images), _BATCH, advance):
                features = scale * encode([_load_image(image) for image in images[rows]])
                if not arrays and not batches:
                    _check_scale(features, scale)
                batches.append(np.rint(features).clip(-127, 127).astype(np.int8))
        arrays |= {f"x_{name}": np.concatenate(batches), f"y_{name}": labels}
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    write_atomically(output, archive.getvalue())
    return arrays


def _check_scale(features: Array, scale: float) -> None:
    usual_peak = float(np.quantile(np.abs(features), 0.99))
    if not 4 <= usual_peak <= 127:
        fitting = scale * 64 / max(usual_peak, 1e-9)
        raise InputError(
            f"This model's features do not fit 8 bits at this scale. Use --scale {fitting:.2g}."
        )
