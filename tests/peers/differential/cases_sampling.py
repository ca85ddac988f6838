"""Random ops whose state the session keeps, and what goes with them."""

import numpy as np

from tests.peers.differential import array, by_moments, by_shape, close, draws, exactly, known


def seeds(d):
    return {"seed": d.int(1, 99), "seed2": d.int(0, 99)}


def sample_shape(d):
    return array([d.pick([400, 1001]), *d.shape(max_rank=1)] if d.chance() else d.shape(max_rank=3), d.index_type())


@draws("RandomStandardNormal RandomUniform TruncatedNormal", compare=by_moments)
def floats(d):
    return d.op(d.name, sample_shape(d), **seeds(d))


@draws("RandomUniformInt", compare=by_moments)
def integers(d):
    dtype, low = d.dtype("Tout"), d.int(-9, 9)
    return d.op(d.name, sample_shape(d), array(low, dtype), array(low + d.pick([1, 2, 10, 1000]), dtype), **seeds(d))


@draws("RandomGamma RandomPoissonV2", compare=by_moments)
def with_parameter(d):
    dtype = d.dtype("T" if d.name == "RandomGamma" else "R")
    parameter = d.tensor(dtype, d.shape(max_rank=2), 0.5, d.pick([1, 5, 50]))
    return d.op(d.name, sample_shape(d), parameter, **seeds(d))


@draws("Multinomial", compare=by_moments)
def multinomial(d):
    logits = d.tensor(d.dtype(), d.shape(2), -2, 2)
    logits[:, 1:2] = -np.inf
    return d.op("Multinomial", logits, d.pick([0, 1, 500, 500]), **seeds(d))


def same_rows(case, ours, theirs):
    by_shape(case, ours, theirs)
    rows = [sorted(map(str, np.atleast_1d(x).tolist())) for (x,) in (ours, theirs)]
    assert rows[0] == rows[1], "the rows differ"


@draws("RandomShuffle", compare=same_rows)
def shuffle(d):
    return d.op("RandomShuffle", d.tensor(d.dtype(), d.shape()), **seeds(d))


def same_candidates(case, ours, theirs):
    """The expected counts of unique candidates depend on how many tries were needed."""
    by_moments(case, ours[:1], theirs[:1])
    (by_shape if case["unique"] else close(4))(case, ours[1:2], theirs[1:2])
    by_shape(case, ours, theirs)
    assert not case["unique"] or len(set(ours[0])) == len(ours[0]), "a candidate is repeated"


@draws("FixedUnigramCandidateSampler LogUniformCandidateSampler UniformCandidateSampler", compare=same_candidates)
def candidates(d):
    classes, unique, count = d.int(8, 40), d.chance(), d.int(1, 3)
    attrs = {"num_true": count, "range_max": classes, "unique": unique, "num_sampled": d.int(1, 5) if unique else 500}
    if d.name.startswith("Fixed"):
        attrs |= {"num_reserved_ids": (reserved := d.int(0, 2)), "distortion": d.pick([None, 0.75])}
        attrs["unigrams"] = [d.float(1, 9) for _ in range(classes - reserved)]
    return d.op(d.name, d.indices([d.size(), count], classes, "int64"), **attrs, **seeds(d))


@draws("ComputeAccidentalHits", compare=exactly)
def accidental_hits(d):
    count, sampled = d.int(1, 3), array(d.random.permutation(9)[: d.int(0, 6)], "int64")
    return d.op(d.name, d.indices([d.size(), count], 9, "int64"), sampled, num_true=count)


known(
    "RandomGamma RandomPoissonV2 RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal",
    "old graphs give a scalar for a shape of one size",
    theirs="must be rank 1 but is rank 0",
)
