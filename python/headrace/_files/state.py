"""The checkpoints of a folder, and the state file that lists them."""

import contextlib
import ntpath
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from google.protobuf import text_format

from headrace import _engine, _logging
from headrace._files.paths import PathLike, parse_text, write_message
from headrace.proto.checkpoint_pb2 import CheckpointState
from headrace.proto.meta_graph_pb2 import SaverDef

STATE_FILE = "checkpoint"


def _main_file(prefix: PathLike) -> str | None:
    """A checkpoint's index, or the one file of a V1 checkpoint."""
    return next((path for path in (os.fsdecode(prefix) + ".index", os.fsdecode(prefix)) if os.path.isfile(path)), None)


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    return _main_file(checkpoint_prefix) is not None


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[PathLike]) -> list[float]:
    """Leaves out those that do not exist."""
    return [os.path.getmtime(path) for path in map(_main_file, checkpoint_prefixes) if path is not None]


def remove_checkpoint(
    checkpoint_prefix: PathLike, checkpoint_format_version: int = SaverDef.V2, meta_graph_suffix: str = "meta"
) -> None:
    prefix = os.fsdecode(checkpoint_prefix)
    if checkpoint_format_version != SaverDef.V2:
        raise NotImplementedError("Headrace supports only the V2 checkpoint format")
    _engine.remove_checkpoint(os.fsencode(prefix))
    with contextlib.suppress(FileNotFoundError):
        os.remove(f"{prefix}.{meta_graph_suffix}")


def generate_checkpoint_state_proto(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[PathLike] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> CheckpointState:
    """If `save_dir` is relative, the relative paths are rewritten to start from it."""
    folder, latest = os.fsdecode(save_dir), os.fsdecode(model_checkpoint_path)
    paths = [os.fsdecode(path) for path in all_model_checkpoint_paths or ()]
    if paths[-1:] != [latest]:
        paths.append(latest)
    if all_model_checkpoint_timestamps and len(all_model_checkpoint_timestamps) != len(paths):
        raise ValueError(f"There must be a timestamp for each of {paths}, not {all_model_checkpoint_timestamps}")
    if not os.path.isabs(folder):
        paths = [path if os.path.isabs(path) else _relative(path, folder) for path in paths]
    return CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def _relative(prefix: str, folder: str) -> str:
    """A prefix may end in a slash, which is then part of it."""
    return os.path.relpath(prefix, folder or ".") + "/" * prefix.endswith("/")


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[PathLike] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replaces the state file."""
    timestamps = all_model_checkpoint_timestamps, last_preserved_timestamp
    state = generate_checkpoint_state_proto(save_dir, model_checkpoint_path, all_model_checkpoint_paths, *timestamps)
    write_state(os.fsdecode(save_dir), state, latest_filename)


def write_state(folder: str, state: CheckpointState, filename: str | None, relative: bool = False) -> None:
    path = os.path.join(folder, filename or STATE_FILE)
    if path == state.model_checkpoint_path:
        raise RuntimeError(f"Save path '{path}' conflicts with the path of the checkpoint state file")
    if relative:
        _rewrite(state, lambda prefix: _relative(prefix, folder) if os.path.isabs(prefix) else prefix)
    write_message(state, path, as_text=True)


def _rewrite(state: CheckpointState, change: Callable[[str], str]) -> None:
    state.model_checkpoint_path = change(state.model_checkpoint_path)
    state.all_model_checkpoint_paths[:] = [change(path) for path in state.all_model_checkpoint_paths]


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> CheckpointState | None:
    """The state file's content, with paths that can be opened; None if there is no such file that can be parsed.

    If the folder has been moved or copied, the paths are those of its own files.
    """
    folder = os.fsdecode(checkpoint_dir)
    path = os.path.join(folder, latest_filename or STATE_FILE)
    if not os.path.isfile(path):
        return None
    state = CheckpointState()
    try:
        with open(path, "rb") as file:
            parse_text(file.read(), state)
    except (OSError, UnicodeDecodeError, text_format.ParseError) as error:
        _logging.warning("Ignoring the checkpoint state file %s: %s", path, error)
        return None
    if not state.model_checkpoint_path:
        raise ValueError(f"Invalid checkpoint state loaded from {path}: it has no model_checkpoint_path")

    # ntpath splits at both kinds of slash, so a file from Windows is understood too.
    origin, name = ntpath.split(state.model_checkpoint_path)
    stated, own = os.path.join(folder, state.model_checkpoint_path), os.path.join(folder, name)
    moved = (
        (os.path.isabs(state.model_checkpoint_path) or not checkpoint_exists(stated))
        and checkpoint_exists(own)
        and os.path.realpath(own) != os.path.realpath(stated)
    )

    def locate(prefix: str) -> str:
        return os.path.join(folder, ntpath.basename(prefix) if moved and ntpath.dirname(prefix) == origin else prefix)

    _rewrite(state, locate)
    return state


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that was saved last, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    if not checkpoint_exists(state.model_checkpoint_path):
        _logging.error("The files of the latest checkpoint, %s, are missing", state.model_checkpoint_path)
        return None
    return state.model_checkpoint_path


def checkpoints_iterator(
    checkpoint_dir: PathLike,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Gives the latest checkpoint whenever there is a new one.

    It ends when none has come for `timeout` seconds, unless `timeout_fn` then returns False.
    """
    given, since = None, time.monotonic()
    while True:
        latest = latest_checkpoint(checkpoint_dir)
        if latest is not None and latest != given:
            given, since = latest, time.monotonic()
            yield latest
            time.sleep(max(0, since + min_interval_secs - time.monotonic()))
        elif timeout is None or time.monotonic() + 1 <= since + timeout:
            time.sleep(1)
            continue
        elif timeout_fn is None or timeout_fn():
            return
        since = time.monotonic()
