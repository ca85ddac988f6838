"""What is left of queue runners: a call that programs make whether or not they have any."""

import threading
from typing import Any

from headrace._scopes import GraphKeys, get_collection


def start_queue_runners(
    sess: Any = None,
    coord: Any = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Starts the threads of the runners in a collection, which only a program's own code can have put there."""
    runners = get_collection(collection) if sess is None else sess.graph.get_collection(collection)
    return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]
