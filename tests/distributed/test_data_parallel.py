"""headrace.distribute, in real processes under the real mpirun."""

import itertools
import os
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.distributed import rank_programs
from tests.distributed.mpi_jobs import finish, with_mpi
from tests.examples.fashion_data import write_data

ROOT = Path(__file__).parents[2]
PROGRAM = [sys.executable, "-B", rank_programs.__file__]


@pytest.fixture(scope="module")
def launcher(built, isolated):
    prefix = with_mpi(isolated)
    return lambda ranks: [*prefix, built / "cli/headrace", "launch", f"--workers={ranks}", "--"]


def results(folder):
    return {int(path.stem): pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.pickle"))}


@pytest.fixture
def job(launcher, tmp_path):
    def run(ranks, *arguments, code=0, **variables):
        """Returns each rank's result, and all that was printed."""
        done = finish([*launcher(ranks), *PROGRAM, *arguments], cwd=tmp_path, env=os.environ | variables)
        assert done.returncode == code, done.stderr
        return results(tmp_path), done.stdout + done.stderr

    return run


@pytest.fixture(scope="module", params=["alone", "two ranks", "four ranks", "two ranks with virtual GPUs"])
def cluster(request, tmp_path_factory):
    """The folder that `everything` ran in, and the results of its ranks."""
    folder, size = tmp_path_factory.mktemp("ranks"), {"alone": 1, "two": 2, "four": 4}[request.param.split()[0]]
    prefix = request.getfixturevalue("launcher")(size) if size > 1 else []
    variables = {"HEADRACE_VIRTUAL_GPUS": "1"} if "GPU" in request.param else {}
    done = finish([*prefix, *PROGRAM, "everything"], cwd=folder, env=os.environ | variables)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    ranks = list(results(folder).values())
    assert [each["place"] for each in ranks] == [(rank, size) for rank in range(size)]
    return folder, ranks


@pytest.mark.parametrize("recipe", rank_programs.RECIPES)
def test_ranks_match_one_process_with_the_whole_batch(cluster, recipe):
    check_trained(recipe, *(rank["trained"][recipe][0] for rank in cluster[1]))


def check_trained(recipe, first, *others):
    expected, _ = rank_programs.train(recipe)
    assert first.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(first[name], value, rtol=0, atol=1e-4, err_msg=name)
        assert all(np.array_equal(other[name], first[name]) for other in others), name


def test_gradients_travel_once_and_in_buckets(cluster):
    starts = [count for _, count in cluster[1][0]["trained"].values()]
    assert starts == ([3, 6, 2, 2, 3] if len(cluster[1]) > 1 else [0] * 5)


def test_only_several_ranks_load_mpi(cluster):
    assert {rank["uses MPI"] for rank in cluster[1]} == {len(cluster[1]) > 1}


def test_all_reduce(cluster):
    check_reductions(*(rank["reductions"] for rank in cluster[1]))


def check_reductions(*ranks):
    size = len(ranks)
    for got in map(dict, ranks):
        assert got.pop("empty").shape == (0, 3)
        assert got.pop("rows").tolist() == [[max(size - 1 - row, 0)] * 2 for row in range(4)]
        assert got.pop("gradient").tolist() == [size * (size + 1), 2 * size * (size + 1)]
        assert got.pop("loop") == 3 * size**3
        for (kind, dtype), value in got.items():
            assert value.dtype == dtype
            assert value.tolist() == getattr(np, kind)([[[r + 1, -r]] for r in range(size)], axis=0).tolist()


def test_ranks_draw_different_numbers_and_the_first_those_of_one_process(cluster):
    drawn = [rank["random"] for rank in cluster[1]]
    np.testing.assert_allclose(np.concatenate(drawn[0]), np.concatenate(rank_programs.random_numbers()), atol=1e-4)
    for one, other in itertools.combinations(drawn, 2):
        assert not any(np.array_equal(a, b) for a, b in zip(one, other, strict=True))


def test_all_get_the_values_of_rank_0_and_it_alone_writes(cluster):
    folder, ranks = cluster
    for rank in ranks:
        assert [value.tolist() for value in rank["files"]] == [[1, 2], 3, [True, False], 4j, []]
    assert os.listdir(folder / "files") == ["0"]
    for pattern in ["model.index", "checkpoint", "events.*", "export/saved_model.pb"]:
        assert len(list((folder / "files/0").glob(pattern))) == 1


def test_large_tensors(job):
    assert job(2, "large")[0] == {0: (True, True), 1: (True, True)}


def test_the_backward_pass_goes_on_between_starts_and_nothing_waits_before_its_end(job):
    printed = job(2, "overlap", HEADRACE_DEBUG="2")[1]
    steps = re.findall(r"^\[worker 0]   (Start|Await|MatMul)\S* '", printed, re.MULTILINE)
    assert re.fullmatch("(M+S){3}A{3}", "".join(step[0] for step in steps))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("name", "rank 0 runs the sum 'a', but rank 1 runs the sum 'c'"),
        ("order", "rank 0 runs the sum 'a', but rank 1 runs the sum 'b'. All ranks must run the same collectives"),
        ("kind", "rank 0 runs the sum 'a', but rank 1 runs the max 'a'"),
        ("type", "in the sum 'a', rank 0 has 'tensor' as float32[2], but rank 1 has 'tensor' as int32[2]"),
        ("shape", "in the sum 'a', rank 0 has 'tensor' as float32[2], but rank 1 has 'tensor' as float32[3]"),
        ("variables", "rank 0 has nothing more, but rank 1 has 'w' as float32[]"),
    ],
)
def test_ranks_that_disagree_are_told_how_now_and_later(job, how, message):
    ranks = job(2, "disagree", how)[0]
    for now, later in (ranks[0], ranks[1]):
        assert (now[0], later[0]) == (tf.errors.INVALID_ARGUMENT, tf.errors.FAILED_PRECONDITION)
        assert message in now[1]
        assert message in later[1]


@pytest.mark.parametrize("odd", [0, 2])
@pytest.mark.parametrize(
    ("does", "code", "message"),
    [("ends", 0, "has ended without running the sum 'total'"), ("freezes", 1, "has been silent for 4s")],
)
def test_a_rank_that_is_gone_is_named(job, does, odd, code, message):
    ranks = job(3, "one_rank", does, str(odd), code=code)[0]
    for rank in {0, 1, 2} - {odd}:
        assert ranks[rank][0] == tf.errors.UNAVAILABLE
        assert f"rank {odd} {message}" in ranks[rank][1]


@pytest.mark.parametrize(("does", "code"), [("fails", 7), ("is killed", 137)])
def test_a_rank_that_dies_ends_the_job(job, does, code):
    assert job(2, "one_rank", does, "1", code=code)[0] == {}


def test_a_slow_rank_is_waited_for_beyond_the_timeout(job):
    assert job(2, "one_rank", "dawdles", "0")[0] == {0: 2, 1: 2}


def test_a_run_with_a_deadline_names_the_rank_that_it_waited_for(job):
    ranks = job(2, "one_rank", "is late", "0")[0]
    assert ranks[1][0] == tf.errors.DEADLINE_EXCEEDED
    assert "rank 1 gave up at the sum 'total', which rank 0 has not reached" in ranks[1][1]
    assert "rank 1 gave up" in ranks[0][1]


def test_a_forked_child_is_no_rank_and_does_no_harm(job):
    ranks, printed = job(2, "one_rank", "forks", "1")
    assert ranks == {0: 2, 1: 2}
    assert "this process is not a rank" in printed


@pytest.fixture
def stand_in(built):
    return {"HEADRACE_VIRTUAL_GPUS": "2", "HEADRACE_NCCL_LIBRARY": str(built / "tests/stand_in_nccl.so")}


def test_nccl_serves_ranks_that_have_their_own_gpus_and_mpi_the_rest(job, stand_in):
    ranks = job(2, "with_nccl", **stand_in)[0]
    for way in ranks[0]:
        trained, reductions, calls = zip(ranks[0][way], ranks[1][way], strict=True)
        check_trained("adam in small buckets", *trained)
        check_reductions(*reductions)
        assert calls[0] == calls[1]
        uses_nccl = way.endswith("GPUs")
        assert (set(calls[0]), calls[0].count("connect")) == (
            ({"connect", "broadcast", "all-reduce"}, 1) if uses_nccl else (set(), 0)
        )


def test_a_bucket_travels_by_nccl_while_the_backward_pass_goes_on(job, stand_in, tmp_path):
    (tmp_path / "held").touch()
    expected = [[3, 3, 3], [1, 1, 1]], ["connect", "all-reduce"]
    assert job(2, "overlapping", **stand_in)[0] == {0: expected, 1: expected}


def test_a_collective_may_be_one_op_or_end_on_another_device(job, stand_in):
    assert job(2, "stored_form", **stand_in)[0] == {rank: [[3, 3, 3]] * 10 for rank in range(2)}


@pytest.mark.parametrize(
    ("fault", "steps", "message"),
    [
        ("at connecting", 0, "rank 1 at the sum 'total': NCCL failed: remote error"),
        ("fails", 1, "rank 1 at the sum 'total': NCCL failed: remote error"),
        ("freezes", 1, "rank 1 has been silent"),
    ],
)
def test_a_failure_within_nccl_is_named_and_reaches_no_variable(job, stand_in, fault, steps, message):
    ranks = job(2, "nccl_fails", code=int(fault == "freezes"), STAND_IN_NCCL_FAULT=fault, **stand_in)[0]
    for outcomes, total in [ranks[0]] if fault == "freezes" else [ranks[0], ranks[1]]:
        assert outcomes[steps][0] == tf.errors.UNAVAILABLE
        assert message in outcomes[steps][1]
        assert total == [3 * steps] * 4


def test_ranks_on_gpus_that_disagree_never_reach_nccl(job, stand_in, tmp_path):
    ranks = job(2, "disagree", "shape", **stand_in)[0]
    assert all("but rank 1 has 'tensor' as float32[3]" in now[1] for now, _ in ranks.values())
    assert not (tmp_path / "nccl").exists()


def test_monitored_ranks_start_alike_save_at_sigterm_and_resume(job, tmp_path):
    assert job(2, "monitored", "9", "3")[0] == {0: [1, 2, 3], 1: [1, 2, 3]}
    assert job(2, "monitored", "6")[0] == {0: [4, 5, 6], 1: [4, 5, 6]}
    assert tf.train.latest_checkpoint(tmp_path / "run0").endswith("-6")
    assert not (tmp_path / "run1").exists()


def test_a_rank_that_never_comes(job):
    assert "not all ranks have called distribute.init() within 1s" in job(2, "absent", code=1)[1]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SLURM_STEP_NUM_TASKS": "2"}, "Use `srun --mpi=pmix`"),
        ({"PMI_SIZE": "2"}, "not Open MPI's"),
        ({"TF_CONFIG": '{"cluster": {"chief": ["a:1"], "worker": ["b:1"]}}'}, "TF_CONFIG lists several workers"),
        ({"TF_CONFIG": "[]"}, "TF_CONFIG does not describe a cluster"),
        ({"OMPI_COMM_WORLD_SIZE": "two"}, "OMPI_COMM_WORLD_SIZE must be a number"),
        ({"OMPI_COMM_WORLD_SIZE": "2", "HEADRACE_MPI_LIBRARY": "/none.so"}, "cannot load Open MPI: /none.so"),
        ({"OMPI_COMM_WORLD_SIZE": "2", "HEADRACE_MPI_LIBRARY": "libm.so.6"}, "libm.so.6 is not Open MPI"),
    ],
)
def test_copies_that_cannot_be_joined_do_not_train_alone(tmp_path, variables, message):
    done = finish([*PROGRAM, "everything"], cwd=tmp_path, env=os.environ | variables)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.usefixtures("session")
def test_mistakes(monkeypatch):
    monkeypatch.setattr("headrace.distribute._ranks._place", None)
    plain = tf.train.AdamOptimizer()
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"Call distribute.init\(\) first"):
        tf.distribute.DistributedOptimizer(plain)
    with pytest.raises(ValueError, match="timeout_in_ms must be from 1"):
        tf.distribute.init(0)
    tf.distribute.init()
    with pytest.raises(ValueError, match="reduction must be"):
        tf.distribute.all_reduce(1.0, "product")
    with pytest.raises(TypeError, match=r"The mean over ranks takes .* and not int32"):
        tf.distribute.all_reduce(1, "mean")
    with pytest.raises(TypeError, match="'word:0' holds strings"):
        tf.distribute.broadcast_variables([tf.Variable("a", name="word")])
    with pytest.raises(TypeError, match="Only a Variable"):
        tf.distribute.broadcast_variables([tf.zeros([])])
    with pytest.raises(TypeError, match="wraps an Optimizer"):
        tf.distribute.DistributedOptimizer(tf.train.AdamOptimizer)
    with pytest.raises(ValueError, match="bucket_bytes must be at least 1"):
        tf.distribute.DistributedOptimizer(plain, bucket_bytes=0)
    with pytest.raises(ValueError, match="No gradients provided"):
        tf.distribute.DistributedOptimizer(plain).minimize(tf.constant(1.0), var_list=[tf.Variable(1.0)])


def test_the_example_trains_and_resumes_on_another_number_of_ranks(launcher, tmp_path):
    write_data(tmp_path)
    example = [sys.executable, "-B", ROOT / "examples/distributed/data_parallel.py", "--data=.", "--out=out"]
    assert "epoch 1/1" in finish([*launcher(3), *example, "--epochs=1"], cwd=tmp_path).stdout
    resumed = finish([*launcher(2), *example, "--epochs=4"], cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert re.findall(r"epoch (\d)/4", resumed.stdout) == ["2", "3", "4"]
    assert "[worker 0] test accuracy: 100.00%" in resumed.stdout


def test_the_benchmark_runs(isolated):
    script = [sys.executable, "-B", ROOT / "bench/scaling.py", "train_cnn:batch=2,filters=2", "--rounds=1", "--steps=2"]
    done = finish([*with_mpi(isolated), *script])
    assert re.search(r"train_cnn.*\d+%", done.stdout), done.stderr
