"""The threads with which the chief of a SyncReplicasOptimizer applies each step's gradients."""

import contextlib
import threading

from headrace import _engine, _logging, errors
from headrace._session import Session
from headrace._tensor import Operation
from headrace._train import termination
from headrace._train.coordinator import Coordinator
from headrace._train.waiting import RECOVERABLE

_POLL_SECONDS = 0.05


class ChiefRunner:
    """It stands in for TensorFlow's QueueRunner. To close the queue is to tell the replicas that training is over."""

    def __init__(self, sync_op: Operation, close_op: Operation) -> None:
        self.enqueue_ops, self.close_op, self.cancel_op = [sync_op], close_op, close_op
        self.exceptions_raised: list[Exception] = []  # by threads that had no coordinator to tell

    def create_threads(
        self, sess: Session, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """They end when the session is closed, or when the coordinator stops, which also closes the queue."""
        threads = Serving(self, sess, coord, closes_at_stop=True).threads(daemon)
        for thread in threads if start else ():
            thread.start()
        return threads


class Serving:
    """A runner at work in one session."""

    def __init__(self, runner: ChiefRunner, session: Session, coord: Coordinator | None, closes_at_stop: bool) -> None:
        self._runner, self._session, self._coord, self._closes_at_stop = runner, session, coord, closes_at_stop
        self._cancellation, self._ended = _engine.Cancellation(), threading.Event()

    def threads(self, daemon: bool) -> list[threading.Thread]:
        threads = [
            threading.Thread(target=work, name=f"sync_replicas{work.__name__}", daemon=daemon)
            for work in (self._update, self._watch)
        ]
        if self._coord is not None:
            for thread in threads:
                self._coord.register_thread(thread)
        return threads

    def close_queue(self) -> None:
        """The replicas that wait for a token, the chief among them, get OutOfRangeError."""
        with contextlib.suppress(errors.OpError, RuntimeError):  # the session or the queue's task has gone
            self._session.run(self._runner.close_op)

    def _update(self) -> None:
        try:
            targets = [op._node for op in self._runner.enqueue_ops]
            _engine.repeat(self._session._native.make_callable([], [], targets, False), self._cancellation)
        except errors.OpError as error:
            if not (isinstance(error, errors.CancelledError) or self._session._closed):
                self._report(error)
        finally:
            self._ended.set()

    def _report(self, error: errors.OpError) -> None:
        if self._coord is None:
            _logging.error("The chief cannot apply the gradients: %s", error)
            self._runner.exceptions_raised.append(error)
        else:
            self._coord.request_stop(error)
        if not isinstance(error, RECOVERABLE):
            self.close_queue()

    def _watch(self) -> None:
        """After SIGTERM, a replica may have left whose gradient the chief would wait for until it is killed."""
        while not self._ended.wait(_POLL_SECONDS):
            is_stopped = self._coord is not None and self._coord.should_stop()
            if is_stopped or termination.is_pending():
                self._cancellation.cancel()
                if self._closes_at_stop or not is_stopped:
                    self.close_queue()
                return
