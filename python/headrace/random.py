"""`tf.random`."""

from headrace import _missing
from headrace._arrays.random import (
    categorical,
    fixed_unigram_candidate_sampler,
    get_seed,
    log_uniform_candidate_sampler,
    multinomial,
    set_random_seed,
    truncated_normal,
    uniform_candidate_sampler,
)
from headrace._arrays.random import random_gamma as gamma
from headrace._arrays.random import random_normal as normal
from headrace._arrays.random import random_poisson as poisson
from headrace._arrays.random import random_shuffle as shuffle
from headrace._arrays.random import random_uniform as uniform
from headrace._arrays.stateless import (
    fold_in,
    split,
    stateless_categorical,
    stateless_multinomial,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
)

__all__ = [
    "categorical", "fixed_unigram_candidate_sampler", "fold_in", "gamma", "get_seed", "log_uniform_candidate_sampler",
    "multinomial", "normal", "poisson", "set_random_seed", "shuffle", "split", "stateless_categorical",
    "stateless_multinomial", "stateless_normal", "stateless_truncated_normal", "stateless_uniform", "truncated_normal",
    "uniform", "uniform_candidate_sampler",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
