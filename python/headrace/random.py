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

__all__ = [
    "categorical", "fixed_unigram_candidate_sampler", "gamma", "get_seed", "log_uniform_candidate_sampler",
    "multinomial", "normal", "poisson", "set_random_seed", "shuffle", "truncated_normal", "uniform",
    "uniform_candidate_sampler",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
