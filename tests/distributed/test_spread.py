"""The tests of state and control flow, and TensorFlow's programs, with their nodes dealt out over tasks."""

import contextlib
import inspect

import pytest

import headrace as tf
from tests.distributed.clusters import servers
from tests.graph import test_calls, test_flow_gradients, test_old_flow
from tests.peers import test_programs
from tests.session import test_control_flow, test_state


@pytest.fixture(autouse=True)
def on_a_cluster(monkeypatch):
    """Each session gets three tasks of its own, and so its own variables."""
    original = tf.Session.__init__
    with contextlib.ExitStack() as stack:

        def initialise(self, target="", *arguments, **options):
            original(self, target or stack.enter_context(servers(ps=1, worker=2)), *arguments, **options)

        monkeypatch.setattr(tf.Session, "__init__", initialise)
        monkeypatch.setenv("HEADRACE_SPREAD", "1")
        yield


for module in (test_calls, test_flow_gradients, test_old_flow, test_control_flow, test_state):
    globals().update({name: item for name, item in inspect.getmembers(module) if not name.startswith(("_", "pytest"))})


@test_programs.pytestmark
@pytest.mark.parametrize(
    ("path", "program"),
    [case for case in test_programs.PROGRAMS if case.id.startswith(("training", "research", "idioms"))],
)
def test_program(path, program):
    test_programs.test_program(path, program)
