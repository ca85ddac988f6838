"""What several layers share."""

import operator
from collections.abc import Callable
from typing import Any

from headrace._build import get_static_value
from headrace._control_flow import cond
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Symbolic, TensorLike


def static_truth(condition: TensorLike) -> bool | None:
    """None if only a run can tell."""
    if not isinstance(condition, Symbolic):
        return bool(condition)
    value = get_static_value(condition)
    return None if value is None else bool(value)


def choose(condition: TensorLike, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """As `cond`, but builds one branch alone if the condition is known."""
    known = static_truth(condition)
    return cond(condition, if_true, if_false) if known is None else if_true() if known else if_false()


def checked_data_format(data_format: str | None) -> str:
    lower = "channels_last" if data_format is None else data_format.lower()
    if lower not in ("channels_first", "channels_last"):
        raise ValueError(f"data_format must be 'channels_first' or 'channels_last', not {data_format!r}")
    return lower


class Windowed:
    """The arguments of a layer that slides a window over `rank` axes."""

    rank: int

    def _set_window(self, strides: Any, padding: str, data_format: str | None, paddings: tuple[str, ...] = ()) -> None:
        self.strides, self.padding = self._per_axis(strides, "strides"), padding.lower()
        self.data_format = checked_data_format(data_format)
        if self.padding not in ("valid", "same", *paddings):
            raise ValueError(f"padding must be one of {('valid', 'same', *paddings)}, not {padding!r}")

    def _per_axis(self, value: Any, name: str) -> tuple[int, ...]:
        try:
            sizes = tuple(map(operator.index, value if hasattr(value, "__len__") else [value] * self.rank))
        except TypeError:
            sizes = ()
        if len(sizes) != self.rank or min(sizes) < 1:
            raise ValueError(f"{name} must be a positive integer or a tuple of {self.rank} of them, not {value!r}")
        return sizes

    @property
    def _channel_axis(self) -> int:
        return 1 if self.data_format == "channels_first" else -1

    @property
    def _format(self) -> str:
        """The data format as ops spell it."""
        return "".join(self._arranged("N", list("DHW"[-self.rank :]), "C"))

    def _arranged(self, batch: Any, spatial: Any, channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self.data_format == "channels_first" else [batch, *spatial, channels]

    def _spatial(self, sizes: list[Any]) -> list[Any]:
        return sizes[2:] if self.data_format == "channels_first" else sizes[1:-1]

    def _slid(self, input_shape: ShapeLike, spans: Any, channels: int | None = None) -> TensorShape:
        """The shape of the output, for a window that spans so many elements of each axis."""
        sizes = TensorShape(input_shape).with_rank(self.rank + 2).as_list()
        spatial = [
            None if size is None else (size - (span if self.padding == "valid" else 1)) // stride + 1
            for size, span, stride in zip(self._spatial(sizes), spans, self.strides, strict=True)
        ]
        return TensorShape(self._arranged(sizes[0], spatial, channels or sizes[self._channel_axis]))
