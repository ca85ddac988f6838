"""What the ranks of test_data_parallel.py run: `rank_programs.py NAME ARGS`. Each saves its result as RANK.pickle."""

import itertools
import os
import pickle
import signal
import sys
import time
from pathlib import Path

import numpy as np

import headrace as tf
from headrace import distribute
from headrace._build import node

BATCH, STEPS = 24, 8


def model(use_resource=False):
    """Dense and sparse gradients, two types, a loop, and a variable that gets no gradient."""
    x, ids = tf.placeholder(tf.float32, [None, 6], "x"), tf.placeholder(tf.int32, [None, 3], "ids")
    with tf.variable_scope("net", use_resource=use_resource):
        words = tf.reduce_sum(tf.nn.embedding_lookup(tf.get_variable("table", [50, 4]), ids), 1)
        hidden = tf.layers.dense(tf.concat([x, words], 1), 16, tf.tanh)
        again = tf.get_variable("again", [16, 16])
        _, hidden = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, tf.tanh(h @ again)), (0, hidden))
        scale = tf.cast(tf.get_variable("scale", [], tf.float64, tf.ones_initializer()), tf.float32)
        tf.get_variable("unused", [2])
        return tf.reduce_mean(tf.square(scale * tf.layers.dense(hidden, 1) - tf.sin(x[:, :1])))


def clipped(optimizer, loss):
    singles = [v for v in tf.trainable_variables() if v.dtype == tf.float32]
    grads, variables = zip(*optimizer.compute_gradients(loss, singles), strict=True)
    assert [v.op.name for grad, v in zip(grads, variables, strict=True) if grad is None] == ["net/unused"]
    assert isinstance(grads[0], tf.IndexedSlices)
    grads = tf.clip_by_global_norm(grads, 0.05)[0]
    return optimizer.apply_gradients(zip(grads, variables, strict=True))


def by_hand(optimizer, loss):
    variables = tf.trainable_variables()
    return optimizer.apply_gradients(zip(tf.gradients(loss, variables), variables, strict=True))


def minimize(optimizer, loss):
    return optimizer.minimize(loss, tf.train.get_or_create_global_step())


RECIPES = {
    "momentum": (lambda: tf.train.MomentumOptimizer(0.05, 0.9), {}, minimize),
    "adam in small buckets": (lambda: tf.train.AdamOptimizer(0.01, epsilon=1e-4), {"bucket_bytes": 64}, minimize),
    "resources as dense": (lambda: tf.train.GradientDescentOptimizer(0.1), {"sparse_as_dense": True}, minimize),
    "clipped": (lambda: tf.train.GradientDescentOptimizer(1.0), {}, clipped),
    "by hand": (lambda: tf.train.AdagradOptimizer(0.1), {}, by_hand),
}


def train(recipe, rank=0, size=1, distributed=False, config=None):
    make, options, step_of = RECIPES[recipe]
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.set_random_seed(1)
        loss = model(use_resource="resources" in recipe)
        with tf.device("/gpu:0" if "HEADRACE_VIRTUAL_GPUS" in os.environ and recipe == "momentum" else ""):
            step = step_of(distribute.DistributedOptimizer(make(), **options) if distributed else make(), loss)
        starts = sum(op.type == "StartCollective" for op in graph.get_operations())
        session.run(tf.global_variables_initializer())
        if distributed:
            session.run(distribute.broadcast_variables())
        rng = np.random.default_rng(0)
        for _ in range(STEPS):
            x, ids = rng.standard_normal((BATCH, 6)), rng.integers(0, 50, (BATCH, 3))
            session.run(step, {"x:0": x[rank::size], "ids:0": ids[rank::size]})
        return session.run({v.op.name: v for v in tf.global_variables()}), starts


def reductions(rank, config=None):
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        fetches = {
            (kind, dtype): distribute.all_reduce(np.array([[rank + 1, -rank]], dtype), kind)
            for kind in ["sum", "mean", "min", "max"]
            for dtype in ["float16", "float32", "float64"] + ["int32", "int64"] * (kind != "mean")
        }
        fetches["empty"] = distribute.all_reduce(tf.zeros([0, 3]))
        rows = tf.IndexedSlices(tf.ones([rank, 2]), tf.range(rank), tf.constant([4, 2]))
        fetches["rows"] = tf.convert_to_tensor(distribute.all_reduce(rows))
        x = tf.placeholder(tf.float32)
        fetches["gradient"] = tf.gradients(distribute.all_reduce(x * x) * (rank + 1.0), x)[0]
        fetches["loop"] = tf.while_loop(lambda i, _: i < 3, lambda i, n: (i + 1, distribute.all_reduce(n)), (0, 3))[1]
        return session.run(fetches, {x: [1.0, 2.0]})


def random_numbers():
    with tf.Graph().as_default(), tf.Session() as session:
        own_seed = tf.random_uniform([8], seed=3)
        tf.set_random_seed(5)
        return session.run([own_seed, tf.random_normal([8]), tf.nn.dropout(tf.ones([64]), rate=0.5)])


def files(rank):
    """Only rank 0 has values to begin with."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        values = [tf.Variable(value) for value in (np.float16([1, 2]), np.int8(3), [True, False], 4j, np.zeros(0))]
        if rank == 0:
            session.run(tf.global_variables_initializer())
        session.run(distribute.broadcast_variables())
        tf.train.Saver().save(session, f"files/{rank}/model")
        with tf.summary.FileWriter(f"files/{rank}", graph) as writer:
            writer.add_summary(session.run(tf.summary.scalar("one", 1)), 0)
        tf.saved_model.simple_save(
            session, f"files/{rank}/export", {"x": tf.placeholder(tf.int32)}, {"y": tf.identity(values[0])}
        )
        return session.run(values)


def uses_mpi():
    return any(name in Path("/proc/self/maps").read_text() for name in ("libmpi.", "libheadrace_collectives"))


def everything():
    distribute.init()
    distribute.init()
    rank, size = distribute.rank(), distribute.size()
    if rank == 0:
        os.makedirs("files/0")
    return {
        "place": (rank, size),
        "trained": {recipe: train(recipe, rank, size, distributed=True) for recipe in RECIPES},
        "reductions": reductions(rank),
        "random": random_numbers(),
        "files": files(rank),
        "uses MPI": uses_mpi(),
    }


def large():
    """More than MPI is given at once."""
    distribute.init()
    count = 17_000_003
    ramp = tf.Variable(tf.range(count) * (distribute.rank() + 1))
    with tf.Session() as session:
        session.run(ramp.initializer)
        total = session.run(distribute.all_reduce(ramp))
        session.run(distribute.broadcast_variables())
        return np.array_equal(total, 3 * np.arange(count)), np.array_equal(session.run(ramp), np.arange(count))


def overlap():
    """The order in which a step starts its buckets, goes on backwards, and waits."""
    distribute.init()
    x = tf.placeholder(tf.float32, [4, 8])
    hidden = x
    for layer in range(3):
        hidden = tf.layers.dense(hidden, 8, tf.tanh, use_bias=False, name=f"layer{layer}")
    optimizer = distribute.DistributedOptimizer(tf.train.GradientDescentOptimizer(1), bucket_bytes=1)
    step = optimizer.minimize(tf.reduce_sum(hidden))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step, {x: np.ones((4, 8))})


def failure(run, *arguments):
    try:
        return run(*arguments)
    except tf.errors.OpError as error:
        return error.error_code, error.message


def disagree(how):
    distribute.init()
    odd = distribute.rank() == 1
    x = tf.zeros([3 if odd and how == "shape" else 2], tf.int32 if odd and how == "type" else tf.float32)
    a = distribute.all_reduce(x, "max" if odd and how == "kind" else "sum", "c" if odd and how == "name" else "a")
    b = distribute.all_reduce(1.0, name="b")
    for name in "vw"[: 2 if odd else 1]:
        tf.Variable(0.0, name=name)
    first = distribute.broadcast_variables() if how == "variables" else b if odd and how == "order" else a
    with tf.Session(config=own_gpu() if "HEADRACE_NCCL_LIBRARY" in os.environ else None) as session:
        session.run(tf.global_variables_initializer())
        return failure(session.run, first), failure(session.run, b)


def wait_for_results(*ranks):
    while not all(os.path.exists(f"{rank}.pickle") for rank in ranks):
        time.sleep(0.01)


def one_rank(does, odd):
    """After one sum, rank `odd` does something else than the second."""
    distribute.init(timeout_in_ms=5000 if does in ("freezes", "dawdles") else 15_000)
    total, others = distribute.all_reduce(1, name="total"), set(range(distribute.size())) - {int(odd)}
    with tf.Session() as session:
        session.run(total)
        if distribute.rank() in others:
            limit = tf.RunOptions(timeout_in_ms=1500 if does == "is late" else 0)
            result = failure(lambda: session.run(total, options=limit))
            if does == "freezes":  # the first rank to exit would have mpirun end the rest
                save(result)
                wait_for_results(*others)
            return result
        if does == "ends":
            return None
        if does == "fails":
            sys.exit(7)
        if does == "forks" and os.fork() == 0:
            print(failure(session.run, total)[1])
            sys.exit()
        actions = {
            "freezes": lambda: os.kill(os.getpid(), signal.SIGSTOP),
            "is killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
            "dawdles": lambda: time.sleep(7),
            "is late": lambda: wait_for_results(*others),
            "forks": os.wait,
        }
        actions[does]()
        return failure(session.run, total)


def own_gpu(gpu=None):
    return tf.ConfigProto(gpu_options={"visible_device_list": str(distribute.rank() if gpu is None else gpu)})


def nccl_calls():
    log = Path(f"nccl/log.{distribute.rank()}")
    return log.read_text().split() if log.exists() else []


def with_nccl():
    """Each way of placing the ranks, with the calls of NCCL that it brought."""
    distribute.init()
    rank, size, found = distribute.rank(), distribute.size(), {}
    for way, config in {
        "own GPUs": own_gpu(),
        "swapped GPUs": own_gpu(size - 1 - rank),
        "one shared GPU": own_gpu(0),
        "one rank on its CPU": own_gpu() if rank == 0 else tf.ConfigProto(device_count={"GPU": 0}),
    }.items():
        before = len(nccl_calls())
        trained = train("adam in small buckets", rank, size, distributed=True, config=config)[0]
        found[way] = trained, reductions(rank, config), nccl_calls()[before:]
    return found


def overlapping():
    """NCCL completes nothing until the backward pass has gone on, which that does only once NCCL has a bucket."""
    distribute.init()
    rank, seen = distribute.rank(), []

    def release(slope):
        while "all-reduce" not in nccl_calls():
            time.sleep(0.01)
        seen.extend(nccl_calls())
        Path(f"past.{rank}").touch()
        if Path(f"past.{1 - rank}").exists():
            Path("held").unlink(missing_ok=True)
        return slope

    @tf.custom_gradient
    def gate(x):
        return tf.identity(x), lambda dy: tf.ensure_shape(tf.py_func(release, [dy * 2], tf.float32), [3])

    first, last = tf.Variable(tf.ones([3])), tf.Variable(tf.fill([3], rank + 1.0))
    optimizer = distribute.DistributedOptimizer(tf.train.GradientDescentOptimizer(1), bucket_bytes=1)
    means = [grad for grad, _ in optimizer.compute_gradients(tf.reduce_sum(gate(first) * last))]
    with tf.Session(config=own_gpu()) as session:
        session.run(tf.global_variables_initializer())
        return [mean.tolist() for mean in session.run(means)], seen


def stored_form():
    """The op that does a whole collective, and halves of one that are on different devices."""
    distribute.init()
    value, terms = tf.fill([3], distribute.rank() + 1.0), {"kind": "sum", "title": "t", "labels": ["x"]}
    results = list(node("RunCollective", [value], **terms).outputs)
    for starts, awaits in itertools.product(["/cpu:0", "/gpu:0", "/gpu:1"], repeat=2):
        with tf.device(starts):
            handle = node("StartCollective", [value], **terms).outputs[0]
        with tf.device(awaits):
            results += node("AwaitCollective", handle, Tout=[tf.float32], output_shapes=[value.shape]).outputs
    with tf.Session(config=own_gpu(f"{distribute.rank()},{1 - distribute.rank()}")) as session:
        return [result.tolist() for result in session.run(results)]


def nccl_fails():
    """Two steps, of which each adds 3 to a variable."""
    distribute.init(timeout_in_ms=3000)
    total = tf.Variable(tf.zeros([4]))
    step = total.assign_add(distribute.all_reduce(tf.fill([4], distribute.rank() + 1.0), name="total"))
    with tf.Session(config=own_gpu()) as session:
        session.run(total.initializer)
        outcomes = [failure(session.run, step.op) for _ in range(2)]
        while "abort" not in nccl_calls():
            time.sleep(0.01)
        return outcomes, session.run(total).tolist()


def monitored(last_step, sigterm_at="-1"):
    """Only rank 0 can see the checkpoints. Each step adds 1 to the weight, which starts at the rank."""
    distribute.init()
    rank, counter = distribute.rank(), tf.train.create_global_step()
    weight = tf.Variable(float(rank))
    tf.summary.scalar("weight", weight)
    optimizer = distribute.DistributedOptimizer(tf.train.GradientDescentOptimizer(1))
    step = optimizer.minimize(weight * (-2.0 * rank), counter)
    hooks, seen = [distribute.BroadcastVariablesHook(), tf.train.StopAtStepHook(last_step=int(last_step))], []
    with tf.train.MonitoredTrainingSession(checkpoint_dir=f"run{rank}", hooks=hooks, save_summaries_steps=2) as session:
        while not session.should_stop():
            if len(seen) == int(sigterm_at) - rank:  # one rank has the signal a step sooner, so the other is left alone
                signal.raise_signal(signal.SIGTERM)
            seen.append(session.run([step, weight])[1])
    return seen


def absent():
    if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
        signal.pause()
    distribute.init(timeout_in_ms=1000)


def save(result):
    path = Path(f"{distribute.rank()}.part")
    path.write_bytes(pickle.dumps(result))
    path.replace(path.with_suffix(".pickle"))


if __name__ == "__main__":
    save(globals()[sys.argv[1]](*sys.argv[2:]))
