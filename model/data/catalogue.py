"""Data sets known by name: in `SPIKEWRIGHT_DATA`, else in the cache, else downloaded."""

import gzip
import hashlib
import io
import logging
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from spikewright.model.cache import cache_folder
from spikewright.model.data.idx import refuse_web_page
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically

_IDX_NAMES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


@dataclass(frozen=True)
class Download:
    """Where the four IDX files of a data set are, and what they must hold."""

    base_url: str
    checksums: tuple[str, ...]  # MD5 of each file's decompressed bytes, so mirrors may recompress


DOWNLOADS = {
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "6bbc9ace898e44ae57da46a324031adb",
            "a25bea736e30d166cdddb491f175f624",
            "2646ac647ad5339dbf082846283269ea",
            "27ae3e4e09519cfbb04c329615203637",
        ),
    ),
    "fashion-mnist": Download(
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        (
            "f4a8712d7a061bf5bd6d2ca38dc4d50a",
            "9018921c3c673c538a1fc5bad174d6f9",
            "8181f5470baa50b63fa0f6fddb340f0a",
            "15d484375f8d13e6eb1aabb0c3f46965",
        ),
    ),
}
# These cannot be downloaded: their file or folder in SPIKEWRIGHT_DATA, and how to get it.
_EMBED = "Make it with `spikewright embed`"
SUPPLIED = {
    "cifar10-features": ("cifar10-features.npz", _EMBED),
    "cifar100-features": ("cifar100-features.npz", _EMBED),
    "n-mnist": ("n-mnist", "Unpack its Train and Test folders there"),
}


def _digest(content: bytes) -> str | None:
    """The MD5 of a gzip file's decompressed bytes, or None if it cannot be decompressed."""
    try:
        return hashlib.md5(gzip.decompress(content), usedforsecurity=False).hexdigest()
    except EOFError, gzip.BadGzipFile, zlib.error:
        return None


def _fetch(url: str, checksum: str) -> bytes:
    """A gzip file whose decompressed bytes have this MD5.

    `pooch.retrieve` would check the compressed bytes, and not say what arrived in their place.
    """
    import pooch

    logging.getLogger(__name__).info("Downloading %s", url)
    download = pooch.HTTPDownloader(timeout=60, headers={"Accept-Encoding": "identity"})
    received = io.BytesIO()
    download(url, received, None)
    content = received.getvalue()
    refuse_web_page(content[:64], url)
    if (digest := _digest(content)) is None:
        raise InputError(f"{url} arrived truncated or damaged. Try again.")
    if digest != checksum:
        raise InputError(f"{url} has the wrong checksum, so it is not the original. Try again.")
    return content


def locate(name: str) -> Path:
    """The file or folder of a known data set. A damaged file in the cache is downloaded again."""
    if name == "mnist-5k":
        return Path(__file__).with_name("mnist-5k.npz")
    shared = os.environ.get("SPIKEWRIGHT_DATA")
    entry, advice = SUPPLIED.get(name, (name, ""))
    if shared and (Path(shared) / entry).exists():
        return Path(shared) / entry
    if name in SUPPLIED:
        raise InputError(
            f"{name} is not in SPIKEWRIGHT_DATA ({shared or 'not set'}). It is the entry {entry} "
            f"of that folder. {advice}."
        )
    folder = cache_folder() / "data" / name
    download = DOWNLOADS[name]
    for file_name, checksum in zip(_IDX_NAMES, download.checksums, strict=True):
        cached = folder / file_name
        if cached.exists() and _digest(cached.read_bytes()) == checksum:
            continue
        try:
            content = _fetch(download.base_url + file_name, checksum)
        except OSError as error:
            raise InputError(
                f"Could not download {name} ({error}). Put its four IDX files in a folder "
                f"named {name}, and set SPIKEWRIGHT_DATA to the folder above that."
            ) from None
        write_atomically(cached, content)
    return folder
