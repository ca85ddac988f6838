"""Max and average pooling."""

from typing import Any

from headrace._layers.base import Layer, function_form
from headrace._layers.common import Windowed
from headrace._layers.input_spec import InputSpec
from headrace._nn.arguments import as_row
from headrace._nn.pooling import avg_pool_v2, max_pool_v2
from headrace._shapes import ShapeLike, TensorShape


class _Pooling(Windowed, Layer):
    _takes_max: bool

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self._set_window(strides, padding, data_format)
        self.pool_size = self._per_axis(pool_size, "pool_size")
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: Any) -> Any:
        pool = max_pool_v2 if self._takes_max else avg_pool_v2
        padding, data_format = self.padding.upper(), self._format
        if self.rank > 1:
            return pool(inputs, self.pool_size, self.strides, padding, data_format)
        size, strides = (1, *self.pool_size), (1, *self.strides)
        return as_row(
            inputs, data_format, lambda row: pool(row, size, strides, padding, data_format.replace("W", "HW"))
        )

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return self._slid(input_shape, self.pool_size)


class MaxPooling1D(_Pooling):
    rank, _takes_max = 1, True


class MaxPooling2D(_Pooling):
    rank, _takes_max = 2, True


class MaxPooling3D(_Pooling):
    rank, _takes_max = 3, True


class AveragePooling1D(_Pooling):
    rank, _takes_max = 1, False


class AveragePooling2D(_Pooling):
    rank, _takes_max = 2, False


class AveragePooling3D(_Pooling):
    rank, _takes_max = 3, False


max_pooling1d = function_form(MaxPooling1D, "max_pooling1d", shares=False)
max_pooling2d = function_form(MaxPooling2D, "max_pooling2d", shares=False)
max_pooling3d = function_form(MaxPooling3D, "max_pooling3d", shares=False)
average_pooling1d = function_form(AveragePooling1D, "average_pooling1d", shares=False)
average_pooling2d = function_form(AveragePooling2D, "average_pooling2d", shares=False)
average_pooling3d = function_form(AveragePooling3D, "average_pooling3d", shares=False)
