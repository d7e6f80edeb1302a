"""Noticing that a layer no longer computes what its fast form was derived from.

A reader may edit a formula in its file, override it in a subclass, or replace it on one object.
In each case the source code of the function differs from the original, and the layer then runs
as it is written, without its fast form.
"""

import functools
import inspect
import zlib
from collections.abc import Callable
from types import CodeType

# The checksum of each function's source. A test shows the new value after an edit. Enter it here
# only if the fast forms still compute the same.
CHECKSUMS = {
    "local_response_normalization": 0x0FAD2554,
    "BatchNormReLU.call": 0xAF42BC0D,
    "BatchNormReLU.remember": 0x320999F2,
    "Convolution.call": 0x14EAD381,
    "Composite.call": 0x7C69A143,
    "DenseBlock.call": 0x49BDA930,
    "Transition.call": 0xC7A96DD3,
    "dense_block": 0x7F323D80,
    "transition": 0xEA670D24,
}


@functools.cache
def checksum(code: CodeType) -> int | None:
    """The checksum of a function's source, or `None` if it was typed at a prompt and has none."""
    try:
        return zlib.crc32(inspect.getsource(code).encode())
    except OSError:
        return None


def is_original(function: Callable, name: str) -> bool:
    """Whether `function` is the one called `name` in `CHECKSUMS`, and has not been edited."""
    code = getattr(function, "__code__", None)
    return code is not None and checksum(code) == CHECKSUMS[name]
