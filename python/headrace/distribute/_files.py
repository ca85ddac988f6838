"""Keeps all ranks but the first from writing checkpoints, events and models, which would go to the same paths."""

from headrace._files.saved_model_builder import SavedModelBuilder
from headrace._files.saver import Saver
from headrace._train.event_files import FileWriter

_WRITERS = {
    Saver: ["save"],
    FileWriter: ["reopen", "add_event"],
    SavedModelBuilder: ["__init__", "add_meta_graph_and_variables", "add_meta_graph", "save"],
}


def _nothing(*_: object, **__: object) -> None:
    """Only rank 0 writes files."""


def stop_writing() -> None:
    """For the rest of the process's life."""
    for writer, methods in _WRITERS.items():
        for method in methods:
            setattr(writer, method, _nothing)
