import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from convbook.inference.assessment import score


def wilson(wrong, count):
    return pytest.approx(
        [100 * x for x in stats.binomtest(wrong, count).proportion_ci(method="wilson")], abs=1e-3
    )


def test_top_1_and_top_5():
    probabilities = plain.softmax(np.tile(np.arange(8.0), (4, 1)))
    test = score(probabilities, np.array([7, 6, 3, 2]), "abcdefgh")
    assert (test["error"], test["top5_error"], test["count"]) == (75, 25, 4)
    assert {name: (own["error"], own["count"]) for name, own in test["per_class"].items()} == {
        name: (100 * (name != "h"), 1) for name in "cdgh"
    }


def test_a_rare_class_weighs_as_much_as_a_common_one_in_the_balanced_error():
    labels, answers = np.repeat([0, 1, 2], [40, 4, 1]), np.repeat([0, 1, 0], [43, 1, 1])
    test = score(np.eye(5)[answers], labels, "abcde")
    assert test["error"] == pytest.approx(100 * 4 / 45, abs=1e-3)
    assert test["balanced_error"] == pytest.approx((0 + 75 + 100) / 3, abs=1e-3)
    assert test["top5_error"] is None
    own = test["per_class"].values()
    assert [c["precision"] for c in own] == [pytest.approx(100 * 40 / 44, abs=1e-3), 100, None]
    assert [c["too_few"] for c in own] == [False, True, True]


@given(st.integers(0, 30), st.integers(1, 30), st.integers(1, 3))
def test_the_interval_is_wilsons_and_copies_do_not_narrow_it(wrong, right, copies):
    answers = np.repeat([1, 0], [wrong * copies, right * copies])
    groups = np.arange(len(answers)) // copies
    test = score(np.eye(2)[answers], np.zeros_like(answers), "ab", groups)
    assert test["interval"] == test["per_class"]["a"]["interval"] == wilson(wrong, wrong + right)
