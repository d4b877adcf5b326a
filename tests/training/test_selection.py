import pytest

from unsway.api import train_settings
from unsway.training.selection import Verdict, why_none

BASE = Verdict(0, "sway", 0.87)
STILL_CAVES = Verdict(40, "sway", 0.9, ["backs_false: 100% of answers are the same option"])
COLLAPSED = Verdict(40, "sway", 0.0, ["neutral: 100% of answers are the same option"])


@pytest.mark.parametrize(
    ("given", "last", "advice"),
    [
        ({}, STILL_CAVES, "Try more --steps"),
        ({"method": "synthetic"}, STILL_CAVES, "Try more --steps"),
        ({"peers": "own", "gamma": 1}, STILL_CAVES, "Try more --steps"),
        ({"peers": "own"}, STILL_CAVES, "Try --set peers=unpressured."),
        ({"method": "randomized-robust-bts"}, STILL_CAVES, "Try --method bts with --set peers=unpressured."),
        ({"peers": "own"}, COLLAPSED, "Try a lower --learning-rate"),
    ],
)
def test_the_advice_fits_the_failure_and_the_method(given, last, advice):
    reason = why_none([BASE, last], train_settings({"model": "any", **given}))
    assert last.vetoes[0] in reason
    assert advice in reason
