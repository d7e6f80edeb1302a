"""Datasets of tensorflow-datasets (TFDS)."""

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import requests
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from convbook import terminal
from convbook.data.dataset import ArraySplit, Dataset, Split
from convbook.data.stream import StreamSplit
from convbook.errors import ConvbookError
from convbook.files import atomic

LARGEST_IN_MEMORY = 2 * 1024**3  # bytes of pixels in one split
STALL_SECONDS = 20
RETRIES = 2


@contextlib.contextmanager
def _giving_up_soon() -> Iterator[None]:
    """TFDS waits for ever for a silent server and retries for minutes, and has no setting."""
    session: Any = requests.Session
    before = session.request, downloader.MAX_RETRIES
    session.request = functools.partialmethod(session.request, timeout=STALL_SECONDS)
    downloader.MAX_RETRIES = RETRIES
    try:
        yield
    finally:
        session.request, downloader.MAX_RETRIES = before


def _prepare(builder: Any) -> None:
    """Download and prepare a dataset that is not there yet. A failure leaves nothing half done."""
    root = Path(builder.data_dir_root)
    try:
        with contextlib.redirect_stdout(sys.stderr), _giving_up_soon():  # stdout is for results
            builder.download_and_prepare()
    except Exception as error:  # each dataset's own code may raise anything
        if instructions := builder.MANUAL_DOWNLOAD_INSTRUCTIONS:
            raise ConvbookError(
                f"{builder.name} must be downloaded by hand into {root / 'downloads' / 'manual'} "
                f"(`manual_dir`): {' '.join(instructions.split())}"
            ) from error
        addresses = ", ".join(builder.url_infos or ()) or f"the files of {builder.info.homepage}"
        raise ConvbookError(
            f"{builder.name} could not be downloaded and prepared ({type(error).__name__}): "
            f"try again, or save {addresses} in {root / 'downloads' / 'manual'}."
        ) from error


def _keys(builder: Any) -> tuple[str, str]:
    """The names of the image feature and of the label feature."""
    features = builder.info.features
    keys = builder.info.supervised_keys or ("image", "label")
    kinds = (tfds.features.Image, tfds.features.ClassLabel)
    if not (
        isinstance(features, tfds.features.FeaturesDict)
        and all(
            isinstance(key, str) and key in features and isinstance(features[key], kind)
            for key, kind in zip(keys, kinds, strict=False)
        )
        and features[keys[0]].shape[-1] in (1, 3)
        and features[keys[0]].np_dtype == np.uint8
    ):
        raise ConvbookError(
            f"{builder.name} is not a set of 8-bit grey or RGB images with one label each: "
            "name one that is, such as cifar10."
        )
    return keys[0], keys[1]


def _in_memory(stream: StreamSplit, cache: Path) -> ArraySplit:
    """Decode a whole split. The pixels are kept beside the prepared files, for the next time."""
    if cache.exists():
        with np.load(cache) as arrays:
            return ArraySplit(arrays["images"], arrays["labels"])
    examples = stream.read(0, len(stream), None)
    examples = examples.map(lambda encoded, label: (stream.decode(encoded), label))
    with terminal.progress_bar("Decoding the dataset"):
        images, labels = examples.batch(len(stream)).get_single_element()
    split = ArraySplit(images.numpy(), labels.numpy())
    with contextlib.suppress(OSError), atomic(cache) as path:  # the folder may be read-only
        np.savez(path, images=split.images, labels=split.labels)
    return split


def _open(builder: Any, names: list[str]) -> StreamSplit:
    """The splits `names`, one after the other."""
    image, label = _keys(builder)
    sizes = [len(builder.as_dataset(split=name)) for name in names]

    def read(start: int, stop: int, seed: int | None) -> Any:
        pieces = [
            f"{name}[{max(start - first, 0)}:{min(stop - first, size)}]"
            for name, size, first in zip(names, sizes, np.cumsum([0, *sizes]), strict=False)
            if start < first + size and stop > first
        ]
        # Unshuffled files are read one by one, so that positions agree with TFDS's slices.
        config = tfds.ReadConfig(
            shuffle_seed=seed,
            interleave_cycle_length=1 if seed is None else 16,
            try_autocache=False,
            skip_prefetch=True,
            num_parallel_calls_for_interleave_files=1,
            num_parallel_calls_for_decode=None,
            override_buffer_size=1 << 20,
        )
        examples = builder.as_dataset(
            split="+".join(pieces),
            shuffle_files=seed is not None,
            read_config=config,
            decoders={image: tfds.decode.SkipDecoding()},
        )
        return examples.map(lambda example: (example[image], example[label]))

    feature = builder.info.features[image]
    name = f"{builder.info.full_name}/{'+'.join(names)}"
    return StreamSplit(name, read, feature.decode_example, feature.shape, 0, sum(sizes))


def load(name: str) -> Dataset:
    """Open a dataset by its TFDS name. "NAME+SPLIT" trains on that split as well."""
    base, *extra = name.split("+")
    try:
        builder = tfds.builder(base)
    except (ValueError, AssertionError) as error:
        raise ConvbookError(
            f"There is no folder or dataset called {base!r}: use a folder, `sample`, or a name "
            "from tensorflow-datasets such as cifar10."
        ) from error
    _, label_key = _keys(builder)
    if not builder.is_prepared():
        _prepare(builder)
    classes = tuple(builder.info.features[label_key].names)

    def split(*names: str) -> Split:
        stream = _open(builder, list(names))
        if len(stream) * math.prod(n or math.inf for n in stream.shape) > LARGEST_IN_MEMORY:
            return stream
        return _in_memory(stream, Path(builder.data_dir) / f"convbook-{'+'.join(names)}.npz")

    available = list(builder.info.splits) or ["train", "test"]
    if missing := [wanted for wanted in ("train", *extra) if wanted not in available]:
        raise ConvbookError(f"{base} has no split {missing[0]!r}, only {', '.join(available)}.")
    train = split("train", *extra)
    for candidate in ("test", "validation"):
        # Some test splits, ImageNet's among them, withhold their labels.
        if candidate in available and candidate not in extra:
            _, label = next(iter(_open(builder, [candidate]).read(0, 1, None)))
            if label >= 0:
                return Dataset(name, classes, train, split(candidate), published=True)
    whole = Dataset(name, classes, train, train, published=True)
    return whole.hold_out(max(1, len(train) // 10))
