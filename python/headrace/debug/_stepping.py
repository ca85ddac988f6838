"""Stopping a run: at the first NaN, after each node, or in pdb."""

import builtins
import contextlib
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

from headrace import _engine, _nest
from headrace._basics import identity
from headrace._build import convert_to_tensor, is_tensor
from headrace._call import Call
from headrace._py_func import py_func
from headrace._scopes import control_dependencies, name_scope
from headrace._session import Session
from headrace._tensor import Tensor, TensorLike


@contextlib.contextmanager
def check_numerics() -> Iterator[None]:
    """Within the block, this thread's runs fail at the first node that makes a NaN or an infinity of finite inputs.

    The InvalidArgumentError gives the node, its line and the ranges of its inputs. The runs take the plain path.
    """
    before = _engine.check_numerics(True)
    try:
        yield
    finally:
        _engine.check_numerics(before)


def checked_session(session: object) -> Session:
    if not isinstance(session, Session):
        raise TypeError(f"session must be a Session, not {type(session).__name__}")
    return session


def trace(
    session: Session, fetches: Any, feed_dict: Mapping[Any, Any] | None = None
) -> Generator[tuple[str, list[Any]], None, Any]:
    """Runs one node for each `next`, and yields its name and its outputs. Those that are handles or lists are None.

    The nodes of a loop come once for each iteration. Closing the generator ends the run, and its return value is what
    `session.run` gives.
    """
    feeds = dict(feed_dict or {})
    call = checked_session(session)._prepare(_nest.flatten(fetches, []), list(feeds))
    return _Stepper(call, list(feeds.values())).steps(fetches)


class _Stepper:
    """The run has a thread of its own, which moves only while the generator waits for it."""

    def __init__(self, call: Call, values: list[Any]) -> None:
        self._call, self._values = call, values
        self._reports: queue.SimpleQueue[tuple[str, list[Any]] | list[Any] | BaseException] = queue.SimpleQueue()
        self._go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def steps(self, fetches: Any) -> Generator[tuple[str, list[Any]], None, Any]:
        numerics = _engine.check_numerics(False)
        _engine.check_numerics(numerics)
        thread = threading.Thread(target=self._run, args=[numerics], name="headrace trace", daemon=True)
        thread.start()
        try:
            while isinstance(report := self._reports.get(), tuple):
                yield report
                self._go_on.put(True)
        except GeneratorExit:
            self._go_on.put(False)
            if not sys.is_finalizing() and thread is not threading.current_thread():
                thread.join()
            raise
        finally:
            self._go_on.put(False)  # after an interrupt, the run ends with the node that is under way
        if isinstance(report, BaseException):
            raise report
        return _nest.pack(fetches, iter(report))

    def _run(self, numerics: bool) -> None:
        _engine.check_numerics(numerics)
        try:
            self._reports.put(self._call.run(self._values, 0, watch=self._pause))
        except BaseException as error:
            self._reports.put(error)

    def _pause(self, name: str, outputs: list[Any]) -> bool:
        self._reports.put((name, outputs))
        return self._go_on.get()


def breakpoint(tensor: TensorLike, when: Callable[[Any], Any] | TensorLike = True, name: str | None = None) -> Tensor:
    """Passes `tensor` on. Whenever it is computed and `when` holds, pdb opens with the array as `value`.

    `when` is a bool, a tensor of bools, or a function of the array; it holds if any element is true. Python's
    `PYTHONBREAKPOINT` chooses another debugger, or none.
    """
    source = convert_to_tensor(tensor)
    if when is False:
        return source
    test = when if callable(when) else None

    def look(value: Any, condition: Any = True) -> None:
        if _any(condition if test is None else test(value)):
            _stop_at(source, value)

    with name_scope(name, "breakpoint", [source]) as scope:
        condition = [] if test is not None or when is None else [when if is_tensor(when) else _any(when)]
        with control_dependencies([py_func(look, [source, *condition], [])]):
            return identity(source, name=scope)


def _any(condition: Any) -> bool:
    return bool(condition.any() if hasattr(condition, "any") else condition)


def _stop_at(tensor: Tensor, value: Any) -> None:
    line = tensor.op._node.declared_at
    print(f"Breakpoint at '{tensor.name}'" + (f", declared at {line}" if line else "") + f"\nvalue = {value!r}")
    builtins.breakpoint()
    return  # `value` is the array, and `c` goes on with the run
