"""`tf.distributions`."""

from headrace import _missing
from headrace._distributions.base import (
    FULLY_REPARAMETERIZED,
    NOT_REPARAMETERIZED,
    Distribution,
    ReparameterizationType,
)
from headrace._distributions.discrete import Bernoulli, Categorical, DirichletMultinomial, Multinomial
from headrace._distributions.divergence import RegisterKL, kl_divergence
from headrace._distributions.gammas import Beta, Dirichlet, Exponential, Gamma
from headrace._distributions.located import Laplace, Normal, StudentT, Uniform

__all__ = [
    "FULLY_REPARAMETERIZED", "NOT_REPARAMETERIZED", "Bernoulli", "Beta", "Categorical", "Dirichlet",
    "DirichletMultinomial", "Distribution", "Exponential", "Gamma", "Laplace", "Multinomial", "Normal", "RegisterKL",
    "ReparameterizationType", "StudentT", "Uniform", "kl_divergence",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
