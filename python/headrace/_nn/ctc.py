"""Connectionist temporal classification. Logits are [steps, batch, classes], and the last class is the blank."""

from headrace import _dtypes
from headrace._arrays.arguments import as_type, either
from headrace._arrays.generators import range, sequence_mask
from headrace._arrays.indexing import gather, gather_nd, where_v2
from headrace._arrays.joining import concat, pad
from headrace._arrays.reordering import transpose
from headrace._arrays.shapes import shape
from headrace._build import convert_to_tensor, node, op
from headrace._math.casts import cast
from headrace._scopes import name_scope
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import Tensor, TensorLike


def ctc_loss(
    labels: SparseTensor,
    inputs: TensorLike = None,
    sequence_length: TensorLike = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike = None,
) -> Tensor:
    """Minus the logarithm of the probability of each sequence's labels. `logits` is another name for `inputs`."""
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"labels must be a SparseTensor, not {labels!r}")
    x = convert_to_tensor(either(inputs=inputs, logits=logits), name="logits")
    x = x if time_major else transpose(x, [1, 0, 2])
    loss = op(
        "CTCLoss", x if x.dtype == _dtypes.float64 else cast(x, _dtypes.float32), labels.indices, labels.values,
        sequence_length, preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated, ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )  # fmt: skip
    return as_type(loss, x.dtype)


def ctc_loss_v2(
    labels: SparseTensor | TensorLike,
    logits: TensorLike,
    label_length: TensorLike,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: object = None,  # noqa: ARG001 - a hint for TPUs
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The blank may be any class. Labels may also be a padded matrix, for which it is class 0 unless given."""
    if isinstance(labels, SparseTensor) and blank_index is None:
        raise ValueError("blank_index must be given when labels is a SparseTensor")
    with name_scope(name, "ctc_loss", [logits]):
        classes = shape(logits)[2]
        blank = (blank_index or 0) % classes
        if not isinstance(labels, SparseTensor):
            labels = _sparse_labels(as_type(labels, _dtypes.int32), as_type(label_length, _dtypes.int32), blank)
        values = cast(labels.values, _dtypes.int32)
        values = where_v2(op("Equal", values, blank), classes - 1, values - cast(values > blank, _dtypes.int32))
        blank_last = gather(logits, concat([range(blank), range(blank + 1, classes), [blank]], 0), axis=2)
        moved = SparseTensor(labels.indices, values, labels.dense_shape)
        return ctc_loss(moved, blank_last, as_type(logit_length, _dtypes.int32), time_major=logits_time_major)


def _sparse_labels(labels: Tensor, lengths: Tensor, blank: Tensor) -> SparseTensor:
    """The op wants a label for each sequence, and takes a blank for padding. So an empty sequence gets that."""
    labels = pad(labels, [[0, 0], [0, 1]])
    labels = where_v2(sequence_mask(lengths, shape(labels)[1]), labels, blank)
    indices = where_v2(sequence_mask(op("Maximum", lengths, 1), shape(labels)[1]))
    return SparseTensor(indices, gather_nd(labels, indices), shape(labels, out_type=_dtypes.int64))


def _decoded(outputs: list[Tensor]) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = outputs
    count = len(parts) // 3
    return [SparseTensor(*parts[path::count]) for path, _ in enumerate(parts[:count])], scores


def ctc_greedy_decoder(
    inputs: TensorLike, sequence_length: TensorLike, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """The best class of each step, in a list of one, and minus the sum of their logits."""
    attrs = {"merge_repeated": merge_repeated, "blank_index": blank_index}
    return _decoded(list(node("CTCGreedyDecoder", inputs, sequence_length, name=None, **attrs).outputs))


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest labels, best first, and the logarithms of their probabilities.

    `merge_repeated` also merges labels that a blank kept apart, which is seldom wanted.
    """
    attrs = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    return _decoded(list(node("CTCBeamSearchDecoder", inputs, sequence_length, name=None, **attrs).outputs))


def ctc_beam_search_decoder_v2(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)
