"""A checkpoint gives the whole state, matched to its variables, or else nothing."""

import numpy as np
import pytest

from convbook import ConvbookError, models
from convbook.devices.flat_weights import FlatWeights
from convbook.training import checkpoint

CONTENTS = {"weights0": [["a", 2], ["b", 1]], "weights1": [["c", 1]], "totals": [["totals", 2]]}
ARRAYS = {"weights0": np.arange(3.0), "weights1": np.array([3.0]), "totals": np.array([4.0, 5.0])}


def write(path, **header):
    checkpoint.write(path, {"position": {"step": 7}, **header}, ARRAYS)
    return path


@pytest.mark.parametrize("header", [{"contents": CONTENTS}, {}], ids=["named", "version 0.1.0"])
def test_no_flipped_bit_gives_another_state_or_a_traceback(tmp_path, header):
    whole, refused = write(tmp_path / "step.npz", **header).read_bytes(), 0
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 8
        (tmp_path / "step.npz").write_bytes(flipped)
        try:
            position, arrays = checkpoint.read(tmp_path / "step.npz", CONTENTS)
        except checkpoint.Damaged:
            refused += 1
        else:  # the bit was in a date, or in another field that nothing reads
            np.testing.assert_equal((position.step, arrays), (7, ARRAYS))
    assert refused > len(whole) / 2


def test_variables_in_another_order_get_their_own_values(tmp_path):
    wanted = CONTENTS | {"weights0": [["b", 1], ["c", 1]], "weights1": [["a", 2]]}
    _, arrays = checkpoint.read(write(tmp_path / "step.npz", contents=CONTENTS), wanted)
    np.testing.assert_equal(arrays, {"weights0": [2, 3], "weights1": [0, 1], "totals": [4, 5]})


@pytest.mark.parametrize(
    ("header", "other"), [({"contents": CONTENTS}, [["d", 1]]), ({}, [["c", 2]])]
)
def test_other_variables_are_refused(tmp_path, header, other):
    with pytest.raises(ConvbookError, match="other variables"):
        checkpoint.read(write(tmp_path / "step.npz", **header), CONTENTS | {"weights1": other})


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("alexnet-conv6", (131, 131, 3), {}),
        ("alexnet-cifar", None, {}),
        ("nin-mnist", None, {"head": "dense"}),
        ("nin-baseline", None, {}),
        ("densenet-bc-10-2", None, {}),
        ("resnet-11", None, {}),
    ],
)
def test_a_networks_variables_have_the_same_names_each_time(name, shape, options):
    first, second = (FlatWeights(models.build(name, 2, shape, **options)) for _ in range(2))
    assert checkpoint.contents_of(first, False) == checkpoint.contents_of(second, False)
