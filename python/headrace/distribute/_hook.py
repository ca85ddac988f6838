"""Data parallelism in a monitored session."""

from headrace._session import Session
from headrace._train.coordinator import Coordinator
from headrace._train.run_hook import SessionRunHook
from headrace.distribute._collectives import broadcast_variables


class BroadcastVariablesHook(SessionRunHook):
    """Gives all ranks the variables that rank 0 has restored or initialised. List it before the other hooks."""

    def begin(self) -> None:
        self._broadcast = broadcast_variables()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:  # noqa: ARG002
        session.run(self._broadcast)
