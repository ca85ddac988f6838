"""Looking into checkpoints without a graph."""

import os
import re
from typing import Any

from headrace import _engine
from headrace._dtypes import DType
from headrace._files.paths import PathLike
from headrace._files.saved_model_names import VARIABLES_DIRECTORY, VARIABLES_FILENAME
from headrace._files.state import latest_checkpoint
from headrace.proto.tensor_pb2 import DataType


class CheckpointReader:
    """Damage raises DataLossError, and what is missing raises NotFoundError."""

    def __init__(self, filepattern: PathLike) -> None:
        self._native = _engine.open_checkpoint(os.fsencode(filepattern))
        self._entries = {name.decode(errors="surrogateescape"): entry for name, entry in self._native.entries().items()}

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(shape) for name, (_, shape) in self._entries.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: DType(dtype) for name, (dtype, _) in self._entries.items()}

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return _as_key(tensor_str).decode(errors="surrogateescape") in self._entries

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        return self._native.read(_as_key(tensor_str))

    def debug_string(self) -> bytes:
        """A line for each tensor, such as `w (DT_FLOAT) [2,3]`."""
        return b"".join(
            _as_key(f"{name} ({DataType.Name(dtype)}) [{','.join(map(str, shape))}]\n")
            for name, (dtype, shape) in self._entries.items()
        )


def _as_key(name: str | bytes) -> bytes:
    return name if isinstance(name, bytes) else name.encode(errors="surrogateescape")


def without_suffix(path: str) -> str:
    """Any of a checkpoint's files stands for its prefix."""
    prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", path)
    return prefix if os.path.isfile(prefix + ".index") and not os.path.isfile(path + ".index") else path


def prefix_of(ckpt_dir_or_file: PathLike) -> str:
    """A folder stands for its latest checkpoint, or for a SavedModel's, unless a checkpoint has the same name."""
    path = os.fsdecode(ckpt_dir_or_file)
    if not os.path.isdir(path) or os.path.isfile(path + ".index"):
        return without_suffix(path)
    of_model = (os.path.join(path, folder, VARIABLES_FILENAME) for folder in (VARIABLES_DIRECTORY, ""))
    prefix = latest_checkpoint(path) or next((each for each in of_model if os.path.isfile(each + ".index")), None)
    if prefix is None:
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}")
    return prefix


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """Takes a prefix, one of its files, a folder for its latest checkpoint, or a SavedModel."""
    return CheckpointReader(prefix_of(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """The names and shapes, sorted by name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())
