"""Making strings."""

from collections.abc import Iterable

from headrace._build import op
from headrace._tensor import Tensor, TensorLike


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Formats each element as printf does."""
    attrs = {"precision": precision, "scientific": scientific, "shortest": shortest, "width": width, "fill": fill}
    return op("AsString", input, name=name, **attrs)


def string_join(inputs: Iterable[TensorLike], separator: str = "", name: str | None = None) -> Tensor:
    """Joins tensors of one shape element by element. Scalars may be among them."""
    return op("StringJoin", list(inputs), separator=separator, name=name)
