"""Looking up rows of a table, and the losses that look up only some classes. Their gradients are sparse."""

from collections.abc import Sequence

from headrace import _dtypes
from headrace._arrays.indexing import gather
from headrace._arrays.random import log_uniform_candidate_sampler
from headrace._arrays.sizes import size_along
from headrace._basics import identity, stop_gradient
from headrace._build import convert_to_tensor, node, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_sum
from headrace._nn.cross_entropy import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits_v2
from headrace._scopes import device, name_scope
from headrace._tensor import Symbolic, Tensor, TensorLike
from headrace._variables.partitioned import PartitionedVariable


def embedding_lookup(
    params: TensorLike,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,  # noqa: ARG001 - they always are
    max_norm: TensorLike = None,
) -> Tensor:
    """`params` is a table, a list of its shards, or a partitioned variable.

    "mod" deals the rows out to the shards, and "div" gives each a stretch. A row whose norm is above `max_norm` is
    scaled down to that.
    """
    shards = list(params) if isinstance(params, list | PartitionedVariable) else [params]
    if params is None or not shards:
        raise ValueError("params must be a table or a list of at least one shard")
    with name_scope(name, "embedding_lookup", [*shards, ids]) as scope:
        ids = convert_to_tensor(ids, name="ids")
        if len(shards) == 1:
            rows = _gather_beside(shards[0], ids, scope)
        else:
            rows = _from_shards(shards, ids, partition_strategy, scope)
        if max_norm is not None:
            axes = op("Range", op("Rank", ids), op("Rank", rows), 1)
            limit = cast(max_norm, rows.dtype)
            squares = op("Maximum", reduce_sum(op("Square", rows), axes, keepdims=True), op("Square", limit))
            rows *= op("DivNoNan", limit, op("Sqrt", squares))
        return identity(rows)


def _gather_beside(shard: TensorLike, ids: Tensor, name: str | None = None) -> Tensor:
    """On the shard's device, if it asks for one, so that only the rows leave it."""
    if not isinstance(shard, Symbolic) or not (home := shard._as_ref().device):
        return gather(shard, ids, name=name)
    with device(None), device(home):
        return gather(shard, ids, name=name)


def _from_shards(shards: list[TensorLike], ids: Tensor, strategy: str, name: str) -> Tensor:
    shards = [shard if isinstance(shard, Symbolic) else convert_to_tensor(shard, name="params") for shard in shards]
    flat, count = op("Reshape", ids, [-1]), len(shards)
    if strategy == "mod":
        homes, places = flat % count, flat // count
    elif strategy == "div":
        total = cast(sum(size_along(shard, 0) for shard in shards), ids.dtype)
        # The first `longer` shards have one row more than the others.
        length, longer = total // count, total % count
        early = flat < longer * (length + 1)
        homes = op("SelectV2", early, flat // (length + 1), (flat - longer) // op("Maximum", length, 1))
        places = flat - homes * length - op("Minimum", homes, longer)
    else:
        raise ValueError(f"partition_strategy must be 'mod' or 'div', but is {strategy!r}")

    def by_shard(values: Tensor) -> list[Tensor]:
        return node("DynamicPartition", values, cast(homes, _dtypes.int32), num_partitions=count).outputs

    parts = [_gather_beside(shard, wanted) for shard, wanted in zip(shards, by_shard(places), strict=True)]
    rows = op("DynamicStitch", by_shard(op("Range", 0, op("Size", flat), 1)), parts, name=name)
    rows = op("Reshape", rows, op("ConcatV2", [op("Shape", ids), op("Shape", parts[0])[1:]], 0))
    rows.set_shape(ids.shape.concatenate(parts[0].shape[1:]))
    return rows


def _sampled_logits(
    tables: Sequence[TensorLike],
    labels: TensorLike,
    inputs: TensorLike,
    sampled_values: Sequence[TensorLike],
    num_true: int,
    remove_accidental_hits: bool,
    strategy: str,
) -> tuple[Tensor, Tensor]:
    """The targets and the logits of each example's true classes, followed by those of the sampled ones."""
    x = convert_to_tensor(inputs, name="inputs")
    true = op("Reshape", cast(labels, _dtypes.int64), [-1, num_true])
    sampled = cast(sampled_values[0], _dtypes.int64)

    def look_up(ids: Tensor, expected_count: TensorLike) -> tuple[Tensor, Tensor]:
        weights, biases = (cast(embedding_lookup(table, ids, strategy), x.dtype) for table in tables)
        return weights, biases - op("Log", cast(stop_gradient(expected_count), x.dtype))

    weights, biases = look_up(true, sampled_values[1])
    right = reduce_sum(op("ExpandDims", x, 1) * weights, 2) + biases
    weights, biases = look_up(sampled, sampled_values[2])
    wrong = op("MatMul", x, weights, transpose_b=True) + biases
    if remove_accidental_hits:
        hits = op("Any", op("Equal", op("ExpandDims", true, 2), sampled), 1)
        wrong = op("SelectV2", hits, max(x.dtype.min, _dtypes.float32.min), wrong)
    targets = op("ConcatV2", [op("ZerosLike", right) + 1 / num_true, op("ZerosLike", wrong)], 1)
    return stop_gradient(targets), op("ConcatV2", [right, wrong], 1)


def _sample(
    labels: TensorLike, num_true: int, num_sampled: int, num_classes: int, seed: int | None
) -> Sequence[Tensor]:
    return log_uniform_candidate_sampler(cast(labels, _dtypes.int64), num_true, num_sampled, True, num_classes, seed)


def nce_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation. Unless `sampled_values` are given, low class numbers are taken to be common."""
    with name_scope(name, "nce_loss", [weights, biases, inputs, labels]):
        drawn = sampled_values or _sample(labels, num_true, num_sampled, num_classes, None)
        pair = _sampled_logits(
            [weights, biases], labels, inputs, drawn, num_true, remove_accidental_hits, partition_strategy
        )
        return reduce_sum(sigmoid_cross_entropy_with_logits(*pair, name="sampled_losses"), 1)


def sampled_softmax_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[TensorLike] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """The softmax cross-entropy over the true classes and some sampled ones, drawn as for `nce_loss`."""
    with name_scope(name, "sampled_softmax_loss", [weights, biases, inputs, labels]):
        drawn = sampled_values or _sample(labels, num_true, num_sampled, num_classes, seed)
        pair = _sampled_logits(
            [weights, biases], labels, inputs, drawn, num_true, remove_accidental_hits, partition_strategy
        )
        return softmax_cross_entropy_with_logits_v2(*pair)
