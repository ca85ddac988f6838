import functools

import pytest


@pytest.fixture
def headrace(program):
    return functools.partial(program, "run")


@pytest.fixture
def export(program):
    return functools.partial(program, "export")
