"""The ways in which a monitored session gets its sessions."""

import abc

from headrace._files.paths import PathLike
from headrace._session import Session
from headrace._train.scaffold import Scaffold
from headrace._train.session_manager import SessionManager
from headrace.proto.config_pb2 import ConfigProto


class SessionCreator(abc.ABC):
    _max_wait_secs: float | None = 7200  # also how long a monitored session goes on trying to recover

    @abc.abstractmethod
    def create_session(self) -> Session:
        """A new session whose variables are ready."""


class ChiefSessionCreator(SessionCreator):
    """Restores the variables from the checkpoint, or initialises them if there is none."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        checkpoint_dir: PathLike | None = None,
        checkpoint_filename_with_path: PathLike | None = None,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._folder, self._prefix = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        return _manager_for(self._scaffold).prepare_session(
            self._master,
            init_op=self._scaffold.init_op,
            saver=self._scaffold.saver,
            checkpoint_dir=self._folder,
            checkpoint_filename_with_path=self._prefix,
            config=self._config,
            init_feed_dict=self._scaffold.init_feed_dict,
            init_fn=self._scaffold.init_fn,
        )


class WorkerSessionCreator(SessionCreator):
    """Waits for the chief to make the variables ready."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        max_wait_secs: float | None = 1800,
    ) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        return _manager_for(self._scaffold).wait_for_session(self._master, self._config, self._max_wait_secs)


def _manager_for(scaffold: Scaffold) -> SessionManager:
    scaffold.finalize()
    return SessionManager(
        scaffold.local_init_op,
        scaffold.ready_op,
        scaffold.ready_for_local_init_op,
        local_init_feed_dict=scaffold.local_init_feed_dict,
    )
