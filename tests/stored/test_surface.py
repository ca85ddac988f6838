"""What a release offered, every later one offers. Lines are added to surface.txt, and never taken out."""

import functools

import pytest

import headrace
from tests.stored import surface


def test_each_python_name_still_takes_the_same_calls():
    broken = []
    for name, old in surface.pinned()[0].items():
        try:
            item = functools.reduce(getattr, name.split(".")[1:], headrace)
        except AttributeError:
            broken.append(f"{name} is gone")
            continue
        if old and not surface.accepts(new := surface.parameters(item), old):
            broken.append(f"{name}{old} has become {new}")
    assert broken == []


def test_the_flags_and_the_c_api_are_still_there():
    assert surface.pinned()[1] - surface.other_surface() == set()


def test_what_is_new_is_pinned():
    python, others = surface.pinned()
    new = (surface.python_surface().keys() - python.keys()) | (surface.other_surface() - others)
    assert new == set(), "If these are meant to be public, run ./dev python -m tests.stored.surface"


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("(x, axis=0, more=1, *, name=None)", True),
        ("(x, axis=0, name=None)", True),
        ("(y, axis=0, *, name=None)", False),
        ("(x, more=1, axis=0, *, name=None)", False),
        ("(x, axis=1, *, name=None)", False),
        ("(x, *, axis=0, name=None)", False),
        ("(x, axis=0, *, more, name=None)", False),
        ("(x, axis=0)", False),
    ],
)
def test_which_changes_are_breaks(new, fits):
    assert surface.accepts(new, "(x, axis=0, *, name=None)") == fits
