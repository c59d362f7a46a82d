from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from darts_cz import Augmenter, Between, Chain, ComfortZone, Mixup, UniformNoise, parse


def test_text_and_objects_are_the_same_thing():
    text = "cz(alpha=1.0, rho=0.8) + noise(scale=0.05, p=0.5)"
    built = ComfortZone(alpha=1, rho=np.float64(0.8)) + UniformNoise(scale=0.05, p=0.5)
    assert parse(text) == built and str(built) == text
    assert parse("  cz(1, .8)\n+ (none + noise(0.05, p=.5))") == built
    assert parse("cz(rank=intrinsic, exempt=[month])").exempt == ("month",)


def test_defaults_are_the_papers():
    assert parse("cz + mixup + noise") == ComfortZone(0.2, 0.9) + Mixup(0.4) + UniformNoise(0.1)


@pytest.mark.parametrize("parts", [["cz"], ["cz", "none"], ["cz + noise", "mixup"]])
def test_any_chain_round_trips(parts):
    chain = Chain(*map(parse, parts))
    assert parse(str(chain)) == chain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mixpu", "Did you mean 'mixup'.*cz"),
        ("CZ", "Did you mean 'cz'"),
        ("cz(alfa=1)", "accepts: .*alpha, rho"),
        ("cz(alpha=0)", "alpha must be a number above 0"),
        ("cz(alpha=1e999)", "alpha must be"),
        ("cz(rho=90)", "rho must be a number from 0 to 1"),
        ("cz(p=True)", "p must be"),
        ("cz(rank=1.5)", "whole number .* or 'intrinsic'"),
        ("gaussian(on=labels)", "'input' or 'window'"),
        ("one_of()", "one or more"),
        ("cz +", "Write it like"),
        ("", "Write it like"),
        ("cz + " * 1000, "at most 2000"),
        (ComfortZone, "such as ComfortZone()"),
        (["cz"], "must be None, an augmenter"),
    ],
)
def test_mistakes_say_what_is_accepted(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_text_is_never_evaluated():
    with pytest.raises(ValueError, match="Cannot read"):
        parse("cz(alpha=open('made', 'w').write('1'))")
    assert not Path("made").exists()


WORDS = ["cz", "one_of", "chain", "noise", "none", "p=", "alpha=", ".5", "**"]
TOKENS = [*WORDS, *"(())+,=1-'[]{}*\\\0"]


SCRAPS = st.lists(st.sampled_from(TOKENS), max_size=10).map("".join)
HEAPS = st.builds(
    lambda opening, middle, closing, count: opening * count + middle + closing * count,
    st.sampled_from(["(", "[", "-", "9", "9**", "cz+", "one_of(", "orbit(", "cz(p="]),
    st.sampled_from(["", "cz", "1"]),
    st.sampled_from(["", ")", "]", "+cz"]),
    st.sampled_from([2, 40, 99, 199, 240, 660, 1990, 10**6]),
)


@pytest.mark.timeout(120)
@pytest.mark.usefixtures("capped")
@settings(max_examples=1500)
@given(SCRAPS | HEAPS | st.text(max_size=20))
def test_any_text_round_trips_or_raises_value_error(text):
    with suppress(ValueError):
        augmenter = parse(text)
        assert str(parse(str(augmenter))) == str(augmenter)


def test_a_users_class_gets_a_text_form_checks_and_p():
    @dataclass(frozen=True)
    class AddConstant(Augmenter):
        amount: Annotated[float, Between(0, 9)] = 1.0

        def draw(self, window, generator):
            return lambda other: other.plus(self.amount)

    x, y = parse("add_constant(amount=2, p=0.5)")(torch.zeros(50, 3), torch.zeros(50))
    assert set(y.tolist()) == {0, 2} and torch.equal(x[:, 0], y)
    with pytest.raises(ValueError, match="from 0 to 9"):
        AddConstant(10)


def test_a_users_class_cannot_take_over_a_built_in_name():
    class Trend(ComfortZone):
        pass

    assert parse(str(Trend())) == Trend() and parse("trend") != Trend()


def test_a_subclass_needs_no_decorator_but_a_default_needs_an_annotation():
    class Strong(ComfortZone):
        alpha: float = 2.0

    class Bare(ComfortZone):
        alpha = 2.0

    assert Strong().alpha == 2 and str(Strong(alpha=0.2)) == "strong(alpha=0.2)"
    with pytest.raises(TypeError, match="annotation"):
        Bare()
