"""Random tensors. docs/arrays.md says how seeds work."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from headrace import _dtypes
from headrace._arrays import indexing, shapes
from headrace._arrays.arguments import as_sizes, as_type
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, node, op
from headrace._dtypes import as_dtype
from headrace._graph import get_default_graph
from headrace._scopes import name_scope
from headrace._tensor import Operation, Tensor, TensorLike

# These two are TensorFlow's, so that the same seeds give the same numbers.
_DEFAULT_GRAPH_SEED = 87654321
_SEED_LIMIT = 2**31 - 1
_FIRST_AUTOMATIC_SEED = 2**30  # far from the seeds that people write
_BETWEEN_RANKS = 1_327_217_885  # the limit over the golden ratio, which keeps the ranks' seeds far apart

_seed_offset = 0


def use_seeds_of(rank: int) -> None:
    """Gives the random ops that are built from now on streams that no other rank has. Rank 0 keeps TensorFlow's."""
    global _seed_offset  # noqa: PLW0603
    _seed_offset = rank * _BETWEEN_RANKS


def set_random_seed(seed: int | None) -> None:
    """Makes the random ops that the default graph gets from now on repeatable."""
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """The attrs `seed` and `seed2` for a new random op of the default graph."""
    graph = get_default_graph()
    if op_seed is None:
        if graph.seed is None:
            return None, None
        op_seed = next(graph._attachments.setdefault("op seeds", itertools.count(_FIRST_AUTOMATIC_SEED)))
    graph_seed = _DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed
    seeds = (operator.index(graph_seed) + _seed_offset) % _SEED_LIMIT, operator.index(op_seed) % _SEED_LIMIT
    return (0, _SEED_LIMIT) if seeds == (0, 0) else seeds  # two zeros mean no seed


def _draw(op_type: str, seed: int | None, *inputs: TensorLike, name: str | None = None, **attrs: Any) -> Operation:
    with name_scope(name, op_type, inputs) as scope:
        first, second = get_seed(seed)
        return node(op_type, *inputs, seed=first, seed2=second, name=scope, **attrs)


def _scaled(
    op_type: str, shape: TensorLike, mean: Any, stddev: Any, dtype: Any, seed: int | None, scope: str
) -> Tensor:
    sizes = as_sizes(shape)
    mean, stddev = convert_to_tensor(mean, dtype, "mean"), convert_to_tensor(stddev, dtype, "stddev")
    return op("AddV2", _draw(op_type, seed, sizes, dtype=dtype).outputs[0] * stddev, mean, name=scope)


def random_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = _dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "random_normal", [shape, mean, stddev]) as scope:
        return _scaled("RandomStandardNormal", shape, mean, stddev, dtype, seed, scope)


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: Any = _dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """A value that lies two `stddev` or more from the mean is drawn again."""
    with name_scope(name, "truncated_normal", [shape, mean, stddev]) as scope:
        return _scaled("TruncatedNormal", shape, mean, stddev, dtype, seed, scope)


def random_uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = _dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """From `minval` up to `maxval`, which is left out. For floats, that is 1 unless given."""
    dtype = as_dtype(dtype)
    if maxval is None and dtype.is_integer:
        raise ValueError(f"random_uniform needs a maxval for {dtype.name}")
    maxval = 1 if maxval is None else maxval
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        sizes = as_sizes(shape)
        if dtype.is_floating and all(isinstance(x, int) for x in (minval, maxval)) and (minval, maxval) == (0, 1):
            return _draw("RandomUniform", seed, sizes, dtype=dtype).outputs[0]
        low, high = convert_to_tensor(minval, dtype, "min"), convert_to_tensor(maxval, dtype, "max")
        if dtype.is_integer:
            return _draw("RandomUniformInt", seed, sizes, low, high, name=scope).outputs[0]
        return op("AddV2", _draw("RandomUniform", seed, sizes, dtype=dtype).outputs[0] * (high - low), low, name=scope)


def random_gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: Any = _dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` samples of each distribution, whose own axes come last. `beta` is the inverse of the scale."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        alpha = convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        alpha = shapes.broadcast_to(alpha, shapes.broadcast_dynamic_shape(shapes.shape(alpha), shapes.shape(beta)))
        tiny = {_dtypes.float16: 2.0**-14, _dtypes.float64: 2.0**-1022}.get(alpha.dtype, 2.0**-126)
        return op("Maximum", _draw("RandomGamma", seed, as_sizes(shape), alpha).outputs[0] / beta, tiny)


def random_poisson(
    lam: TensorLike, shape: TensorLike, dtype: Any = _dtypes.float32, seed: int | None = None, name: str | None = None
) -> Tensor:
    with name_scope(name, "random_poisson", [lam, shape]):
        return _draw("RandomPoissonV2", seed, as_sizes(shape), lam, dtype=dtype).outputs[0]


def multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """Draws classes for each row of unnormalised log-probabilities."""
    with name_scope(name, "multinomial", [logits]):
        return _draw("Multinomial", seed, logits, num_samples, output_dtype=output_dtype).outputs[0]


def categorical(
    logits: TensorLike, num_samples: TensorLike, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    return multinomial(logits, num_samples, seed, "categorical" if name is None else name, dtype)


def random_shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """Shuffles the rows."""
    return _draw("RandomShuffle", seed, value, name=name).outputs[0]


def random_crop(value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "random_crop", [value, size]) as scope:
        x, size = convert_to_tensor(value, name="value"), as_type(size, _dtypes.int32)
        whole = shapes.shape(x)
        fits = node("Assert", op("All", whole >= size, 0), ["The crop is larger than the tensor:", size, whole])
        choices = with_dependencies([fits], whole) - size + 1
        corner = random_uniform(shapes.shape(whole), maxval=_dtypes.int32.max, dtype=_dtypes.int32, seed=seed) % choices
        return indexing.slice(x, corner, size, scope)


def uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """The classes drawn, and how often each true class and each drawn one is expected among them."""
    attrs = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
    return _draw("UniformCandidateSampler", seed, true_classes, name=name, **attrs).values()


def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """As `uniform_candidate_sampler`, for classes in order of falling frequency, by Zipf's law."""
    attrs = {"num_true": num_true, "num_sampled": num_sampled, "unique": unique, "range_max": range_max}
    return _draw("LogUniformCandidateSampler", seed, true_classes, name=name, **attrs).values()


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Each class weighs its count to the power `distortion`. A file, which is read now, has a count after the last
    comma of each line.
    """
    if vocab_file:
        if len(unigrams):
            raise ValueError("Cannot specify both 'vocab_file' and 'unigrams'")
        with open(vocab_file, "rb") as file:
            unigrams = [float(line.rpartition(b",")[2]) for line in file.read().splitlines() if line]
    return _draw(
        "FixedUnigramCandidateSampler", seed, true_classes, num_true=num_true, num_sampled=num_sampled, unique=unique,
        range_max=range_max, distortion=distortion, num_reserved_ids=num_reserved_ids, num_shards=num_shards,
        shard=shard, unigrams=unigrams, name=name,
    ).values()  # fmt: skip


def compute_accidental_hits(
    true_classes: TensorLike,
    sampled_candidates: TensorLike,
    num_true: int,
    seed: int | None = None,  # noqa: ARG001 - nothing here is random
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Where a drawn class is a true one: the rows, the places among the candidates, and a very negative weight."""
    return node("ComputeAccidentalHits", true_classes, sampled_candidates, num_true=num_true, name=name).values()
