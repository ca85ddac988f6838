"""tf.train.SessionManager."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from headrace import _logging, errors
from headrace._files.paths import PathLike
from headrace._files.saver import Saver
from headrace._files.state import get_checkpoint_state
from headrace._graph import Graph, get_default_graph
from headrace._session import Session
from headrace._train.waiting import RECOVERABLE, Wait, close_quietly
from headrace.proto.config_pb2 import ConfigProto, RunOptions

_MOST_NAMES = 10


class SessionManager:
    """Makes sessions whose variables are ready: restored, initialised, or waited for.

    `ready_op` and `ready_for_local_init_op` give the names of what is not ready. `recovery_wait_secs` is the longest
    pause between two looks.
    """

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 1,
        local_init_run_options: RunOptions | None = None,
        local_init_feed_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("ready_for_local_init_op needs a local_init_op")
        self._local_init_op, self._local_init_feeds = local_init_op, local_init_feed_dict
        self._local_init_options = local_init_run_options
        self._ready_op, self._ready_for_local_init_op = ready_op, ready_for_local_init_op
        self._graph = graph or get_default_graph()
        self._longest_pause = recovery_wait_secs

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Saver | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Session], object] | None = None,
    ) -> Session:
        """Restores the checkpoint, or if there is none runs `init_op` and then `init_fn`.

        Raises RuntimeError if that leaves the model not ready.
        """
        patience = max_wait_secs if wait_for_checkpoint else 0
        with self._opened(master, config) as session:
            restored = self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
            if not restored:
                if init_op is None and init_fn is None and self._local_init_op is None:
                    raise RuntimeError("There is no checkpoint to restore, and no init_op, init_fn or local_init_op")
                if init_op is not None:
                    session.run(init_op, init_feed_dict)
                if init_fn is not None:
                    init_fn(session)
            if reason := self._finish(session):
                done = f"restoring '{restored}'" if restored else "init_op and init_fn"
                raise RuntimeError(f"The model is not ready after {done}: {reason}")
            return session

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
    ) -> tuple[Session, bool]:
        """A session, and whether it was restored from a checkpoint and is ready."""
        patience = max_wait_secs if wait_for_checkpoint else 0
        with self._opened(master, config) as session:
            restored = self._restore(session, saver, checkpoint_dir, checkpoint_filename_with_path, patience)
            reason = self._finish(session)
            if restored and reason:
                _logging.info("The model is not ready after restoring '%s': %s", restored, reason)
            return session, bool(restored) and not reason

    def wait_for_session(
        self, master: str, config: ConfigProto | None = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """Waits until the peers are up and another client has made the model ready, or raises DeadlineExceededError."""
        wait = Wait("the chief to make the model ready", max_wait_secs, self._longest_pause)
        while True:
            try:
                with self._opened(master, config) as session:
                    if not (reason := self._finish(session)):
                        return session
                session.close()
                if not master:
                    reason += ". No master was given, so this session shares its variables with no other."
            except RECOVERABLE as error:
                reason = error.message
            if not wait.pause(reason):
                complaint = f"The model was not ready within {max_wait_secs} s: {reason}"
                raise errors.DeadlineExceededError(None, None, complaint)

    @contextlib.contextmanager
    def _opened(self, master: str, config: ConfigProto | None) -> Iterator[Session]:
        """The session is closed only if the block fails."""
        session = Session(target=master, graph=self._graph, config=config)
        try:
            yield session
        except BaseException:
            close_quietly(session)
            raise

    def _restore(
        self, session: Session, saver: Saver | None, folder: PathLike | None, prefix: PathLike | None, patience: float
    ) -> str | None:
        """Returns the checkpoint that it restored, if any."""
        if folder and prefix:
            raise ValueError("Pass either checkpoint_dir or checkpoint_filename_with_path, not both")
        if saver is None:
            return None
        if prefix:
            saver.restore(session, prefix)
        elif folder:
            wait = Wait("a checkpoint", patience, self._longest_pause)
            while (state := get_checkpoint_state(folder)) is None:
                if not wait.pause(f"'{os.fsdecode(folder)}' has none"):
                    return None
            prefix = state.model_checkpoint_path
            saver.restore(session, prefix)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        else:
            return None
        _logging.info("Restored %s", os.fsdecode(prefix))
        return os.fsdecode(prefix)

    def _finish(self, session: Session) -> str:
        """Runs the local initialiser if its time has come. Returns why the model is not ready, or nothing."""
        if self._local_init_op is not None:
            if reason := why_not_ready(session, self._ready_for_local_init_op):
                return reason
            session.run(self._local_init_op, self._local_init_feeds, options=self._local_init_options)
        return why_not_ready(session, self._ready_op)


def why_not_ready(session: Session, report: Any) -> str:
    """`report` gives names, or else fails while the model is not ready, as `assert_variables_initialized` does."""
    if report is None:
        return ""
    try:
        result = session.run(report)
    except errors.FailedPreconditionError as error:
        return error.message
    names = [name.decode(errors="replace") for name in np.asarray(result, object).flat if isinstance(name, bytes)]
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f"these variables are not initialised: {', '.join(names[:_MOST_NAMES])}{more}" if names else ""
