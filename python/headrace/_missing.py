"""What a module says about a name that it lacks."""

from collections.abc import Callable
from typing import NoReturn

# The names that input was read with before tf.data.
_OF_QUEUE_RUNNERS = {
    "headrace": """FIFOQueue FixedLengthRecordReader IdentityReader LMDBReader PaddingFIFOQueue PriorityQueue QueueBase
        RandomShuffleQueue ReaderBase TFRecordReader TextLineReader WholeFileReader queue""",
    "headrace.io": "PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue match_filenames_once",
    "headrace.train": """QueueRunner add_queue_runner batch batch_join input_producer limit_epochs match_filenames_once
        maybe_batch maybe_batch_join maybe_shuffle_batch maybe_shuffle_batch_join queue_runner range_input_producer
        shuffle_batch shuffle_batch_join slice_input_producer string_input_producer""",
}


def explain(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for the public module of this name."""

    def missing(name: str) -> NoReturn:
        spelled = f"tf{module.removeprefix('headrace')}.{name}"
        if name in _OF_QUEUE_RUNNERS.get(module, "").split():
            spelled += ", nor queue runners of any kind. Read input with tf.data: see docs/data.md."
        raise AttributeError(f"module '{module}' has no attribute '{name}': Headrace does not have {spelled}")

    return missing
