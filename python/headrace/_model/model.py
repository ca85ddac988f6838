"""headrace.load."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace import _engine
from headrace._devices import DeviceSpec
from headrace._files.paths import PathLike
from headrace._files.saved_model_names import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from headrace._files.stored import as_tags
from headrace._graph import get_default_graph
from headrace._model.loaded import Loaded
from headrace._model.signature import Signature
from headrace._session_options import Precision, session_options
from headrace._variables.variable import Variable
from headrace.proto.config_pb2 import ConfigProto


class Signatures(Mapping[str, Signature]):
    def __init__(self, loaded: Loaded) -> None:
        self._all = {name: Signature(loaded, name, *specs) for name, specs in loaded.native.signatures().items()}

    def __getitem__(self, name: str) -> Signature:
        if name not in self._all:
            raise KeyError(f"The model has no signature {name!r}. It has {', '.join(map(repr, self._all)) or 'none'}")
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self._all.values()))


class Model:
    """What `load` returns. Calling it calls its signature "serving_default", or else its only one.

    Training its variables trains the model. A session on a graph that has them starts with the model's weights. The
    model then follows that session, and keeps its weights when it closes.
    """

    def __init__(self, loaded: Loaded) -> None:
        self._loaded, self._signatures = loaded, Signatures(loaded)

    @property
    def signatures(self) -> Mapping[str, Signature]:
        return self._signatures

    def __call__(self, /, *args: Any, **inputs: Any) -> dict[str, Any]:
        return self._default()(*args, **inputs)

    @property
    def variables(self) -> list[Variable]:
        """The saved variables that the signatures use, in the default graph. They are added to it on first use."""
        return list(self._loaded.instance_in(get_default_graph()).variables)

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.trainable]

    def export(self, path: PathLike, *, signature: str | None = None, frozen: bool = False) -> None:
        """Writes the model with its present weights, for inference: a SavedModel, or else a frozen graph.

        Without a `signature`, a SavedModel has the default one and all others that write to no variable.
        """
        chosen = [self._signatures[signature]] if signature is not None else [self._default()] if frozen else []
        self._loaded.catch_up()
        self._loaded.native.export(os.fsencode(path), [each.name for each in chosen], frozen)

    def _default(self) -> Signature:
        names = list(self._signatures)
        if not names:
            raise ValueError("The model was saved without signatures. Save it again with `signatures=`.")
        return self._signatures[names[0] if len(names) == 1 else DEFAULT_SERVING_SIGNATURE_DEF_KEY]

    def __repr__(self) -> str:
        return "\n  ".join(["<Model with the signatures", *map(repr, self._signatures.values())]) + ">"


def load(
    path: PathLike,
    tags: str | Iterable[str] | None = None,
    *,
    trusted: bool = True,
    config: ConfigProto | None = None,
    device: str | DeviceSpec | None = None,
    gpu_precision: Precision | None = None,
) -> Model:
    """Opens a SavedModel, a checkpoint that has a MetaGraph, or a frozen graph. It adds nothing to the default graph.

    `path` may be any of the model's files or folders, or a folder of numbered versions. `tags` choose among a
    SavedModel's graphs. A model that is not `trusted` writes no file, and reads none outside its own folder. `config`,
    `device` and `gpu_precision` are those of a Session, and hold for calls with arrays.
    """
    where, wanted = os.fsencode(path), as_tags(tags)
    native = _engine.Model.load(where, wanted, trusted, session_options(config, device, gpu_precision))
    return Model(Loaded(native, os.path.abspath(_engine.find_model(where)) if trusted else None, wanted))
