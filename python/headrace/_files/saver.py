"""tf.train.Saver."""

from __future__ import annotations

import math
import numbers
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from headrace import _logging, errors
from headrace._files import state
from headrace._files.meta_export import as_prefix, export_meta_graph, renamed_saver
from headrace._files.paths import PathLike
from headrace._files.reader import without_suffix
from headrace._files.restoring import Growth, Restorer
from headrace._files.saver_ops import build_saver, saveables_of
from headrace._session import Session
from headrace._variables.standard import global_variables
from headrace._writing import if_writing
from headrace.proto.meta_graph_pb2 import MetaGraphDef, SaverDef


class Saver:
    """Saves variables as checkpoints, restores them, and deletes its old checkpoints.

    `var_list` is a list of variables, which are stored under their own names, or a dict from names to variables. By
    default it is all the global variables that exist when the saver is built.
    """

    def __init__(
        self,
        var_list: Mapping[str, Any] | Iterable[Any] | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,  # noqa: ARG002 - it only trades time for memory
        saver_def: SaverDef | None = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if defer_build and var_list:
            raise ValueError("If `var_list` is provided then build cannot be deferred")
        if builder is not None:
            raise NotImplementedError("Headrace does not support a Saver's `builder`")
        if write_version != SaverDef.V2:
            _logging.warning("Checkpoints will be written in the V2 format, since Headrace has no other")
        if not isinstance(saver_def, SaverDef | None):
            raise ValueError(f"saver_def must be a SaverDef, not {saver_def!r}")
        self.saver_def = saver_def
        self._var_list, self._name, self._filename = var_list, name, filename
        self._reshape, self._sharded, self._allow_empty = reshape, sharded, allow_empty
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._pad_step_number, self._save_relative_paths = pad_step_number, save_relative_paths
        self._last_checkpoints: list[tuple[str, float]] = []  # with their times, oldest first
        self._next_checkpoint_time = math.inf
        self._restorer: Restorer | None = None
        self._is_built = False
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Adds the nodes, if that was deferred."""
        if self._is_built:
            return
        if self.saver_def is not None:
            if not self.saver_def.save_tensor_name or not self.saver_def.restore_op_name:
                raise ValueError(f"saver_def must give save_tensor_name and restore_op_name: {self.saver_def}")
            self.saver_def = renamed_saver(self.saver_def, new=as_prefix(self._name))
        else:
            if self._var_list is None:
                self._var_list = global_variables()
            if saveables := saveables_of(self._var_list):
                self.saver_def = build_saver(saveables, self._name, self._filename, self._reshape, self._sharded)
                self.saver_def.max_to_keep = self._max_to_keep or 0
                self.saver_def.keep_checkpoint_every_n_hours = self._hours
            elif not self._allow_empty:
                raise ValueError("No variables to save")
        if self.saver_def is not None:
            self._next_checkpoint_time = time.time() + self.saver_def.keep_checkpoint_every_n_hours * 3600
        self._is_built = True

    @if_writing
    def save(
        self,
        sess: Session,
        save_path: PathLike,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Returns the checkpoint's prefix, which ends in the step if one is given; None if there is nothing to save.

        If this fails or the process dies, the state file still names a whole checkpoint.
        """
        self._check(sess)
        prefix, latest_filename = os.fsdecode(save_path), latest_filename or state.STATE_FILE
        if os.path.dirname(latest_filename):
            raise ValueError("'latest_filename' must not contain path components")
        if global_step is not None:
            step = int(global_step if isinstance(global_step, numbers.Integral) else sess.run(global_step))
            prefix += f"-{step:08d}" if self._pad_step_number else f"-{step}"
        elif os.path.basename(prefix) == latest_filename:
            raise ValueError(f"'latest_filename' collides with 'save_path': '{latest_filename}' and '{prefix}'")

        if self.saver_def is not None:
            sess.run(self.saver_def.save_tensor_name, {self.saver_def.filename_tensor_name: os.fsencode(prefix)})
        if write_meta_graph:
            with sess.graph.as_default():
                path = f"{prefix}.{meta_graph_suffix}"
                self.export_meta_graph(path, strip_default_attrs=strip_default_attrs, save_debug_info=save_debug_info)
        if self.saver_def is None:
            return None
        if write_state:
            self._record(self.saver_def, prefix, latest_filename, meta_graph_suffix)
        return prefix

    def _record(self, saver_def: SaverDef, prefix: str, latest_filename: str, meta_graph_suffix: str) -> None:
        """Lists a new checkpoint in the state file, and only then deletes the one that it displaces."""
        index = os.path.realpath(prefix + ".index")  # the same files may have been saved under another spelling
        kept = [entry for entry in self._last_checkpoints if os.path.realpath(entry[0] + ".index") != index]
        if saver_def.max_to_keep:
            kept.append((prefix, time.time()))
        displaced = kept.pop(0) if 0 < saver_def.max_to_keep < len(kept) else None
        folder = os.path.dirname(prefix)
        listing = state.generate_checkpoint_state_proto(folder, prefix, [path for path, _ in kept])
        state.write_state(folder, listing, latest_filename, self._save_relative_paths)
        self._last_checkpoints = kept
        if displaced is None:
            return
        if displaced[1] > self._next_checkpoint_time:
            self._next_checkpoint_time += saver_def.keep_checkpoint_every_n_hours * 3600
            return
        try:
            state.remove_checkpoint(displaced[0], meta_graph_suffix=meta_graph_suffix)
        except (errors.OpError, OSError) as error:
            _logging.warning("An old checkpoint was not deleted: %s", error)

    def restore(self, sess: Session, save_path: PathLike | None, *, grow: Growth = None) -> None:
        """Sets the variables, which need not have been initialised. If this fails, none has changed.

        `grow` lets a variable be larger than what was stored, which goes into its first rows and columns. With "keep"
        the rest stays as it is, or gets its initial value if it has none. With "tile" the stored values repeat. A dict
        from variables, or their names, to these words applies to those variables and their optimizer slots alone.
        """
        self._check(sess)
        if self.saver_def is None:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        prefix = without_suffix(os.fsdecode(save_path))
        if not state.checkpoint_exists(prefix):
            hint = ". For a folder, use tf.train.latest_checkpoint." if os.path.isdir(prefix) else ""
            raise ValueError(f"The passed save_path is not a valid checkpoint: {prefix}{hint}")
        restore_op = sess.graph.get_operation_by_name(self.saver_def.restore_op_name.partition(":")[0])
        if self._restorer is None or self._restorer.op is not restore_op:
            self._restorer = Restorer(restore_op)
        self._restorer.run(sess, self.saver_def.filename_tensor_name, prefix, grow)

    def _check(self, sess: Session) -> None:
        if not self._is_built:
            raise RuntimeError("`build()` must be called first, since defer_build was True")
        if not isinstance(sess, Session):
            raise TypeError(f"'sess' must be a Session, not {sess!r}")

    @property
    def last_checkpoints(self) -> list[str]:
        """Those that this saver will delete in time, oldest first."""
        return [path for path, _ in self._last_checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Iterable[str]) -> None:
        """Having no times, these will drop out of the list without being deleted."""
        self._last_checkpoints = [(path, math.inf) for path in last_checkpoints]

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[str, float]]) -> None:
        self._last_checkpoints = list(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        """Takes over those of an earlier run's checkpoints that still exist."""
        self._last_checkpoints = [(path, t) for path in checkpoint_paths for t in state.get_checkpoint_mtimes([path])]

    def export_meta_graph(
        self,
        filename: PathLike | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> MetaGraphDef:
        """The default graph, with this saver."""
        options = export_scope, clear_devices, clear_extraneous_savers, strip_default_attrs, save_debug_info
        return export_meta_graph(filename, None, None, self.saver_def, collection_list, as_text, None, *options)

    def as_saver_def(self) -> SaverDef | None:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> SaverDef | None:
        """None if the saver is outside `export_scope`."""
        return None if self.saver_def is None else renamed_saver(self.saver_def, old=as_prefix(export_scope))

    @staticmethod
    def from_proto(saver_def: SaverDef, import_scope: str | None = None) -> Saver:
        return Saver(saver_def=saver_def, name=import_scope)
