"""The settings by which programs tune TensorFlow's pipelines. They are taken, and have no effect."""

from types import SimpleNamespace


class Options:
    def __init__(self) -> None:
        self.experimental_deterministic: bool | None = None
        self.experimental_slack: bool | None = None
        self.experimental_distribute = SimpleNamespace()
        self.experimental_optimization = SimpleNamespace(map_vectorization=SimpleNamespace())
        self.experimental_stats = SimpleNamespace()
        self.experimental_threading = SimpleNamespace()
