"""Saving and restoring, and the bookkeeping of a folder's checkpoints."""

import os
import shutil

import ml_dtypes
import numpy as np
import pytest

import headrace as tf
from tests.peers.exchange import NUMBERS


def save(prefix, **values):
    """Writes a checkpoint from a graph of its own."""
    with tf.Session(graph=tf.Graph()) as session:
        for name, value in values.items():
            tf.Variable(value, name=name)
        session.run(tf.global_variables_initializer())
        return tf.train.Saver().save(session, prefix)


def started(session, **options):
    step = tf.Variable(7, name="step")
    session.run(step.initializer)
    return step, tf.train.Saver(**options)


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.usefixtures("both_paths")
def test_every_type_and_odd_shape_comes_back(session, tmp_path, resource):
    values = {name: np.arange(6).reshape(2, 3).astype(name) for name in NUMBERS}
    values |= {
        "bfloat16": np.array([1.5, -2], ml_dtypes.bfloat16),
        "words": np.array([[b"", b"a\0b"], [b"\xff" * 300, "é".encode()]], object),
        "no_words": np.zeros((0,), object),
        "empty": np.zeros((2, 0), np.float32),
        "scalar": np.float32(np.nan),
    }
    prefix = save(tmp_path / "model", **values)
    variables = {name: tf.Variable(value, name=name, use_resource=resource) for name, value in values.items()}
    tf.train.Saver().restore(session, prefix)
    reader = tf.train.NewCheckpointReader(prefix)
    for name, restored in session.run(variables).items():
        np.testing.assert_array_equal(restored, values[name], strict=True)
        np.testing.assert_array_equal(reader.get_tensor(name), values[name], strict=True)
    assert sorted(os.listdir(tmp_path)) == ["checkpoint", "model.data-00000-of-00001", "model.index", "model.meta"]


def test_a_checkpoint_can_be_inspected(tmp_path):
    prefix = save(tmp_path / "model", weights=np.ones((2, 3), np.float32), count=4)
    assert tf.train.list_variables(tmp_path) == [("count", []), ("weights", [2, 3])]
    assert tf.train.load_variable(prefix, "count:0") == 4
    reader = tf.train.load_checkpoint(tmp_path)
    assert reader.get_variable_to_dtype_map() == {"count": tf.int32, "weights": tf.float32}
    assert reader.debug_string() == b"count (DT_INT32) []\nweights (DT_FLOAT) [2,3]\n"
    assert (reader.has_tensor("count"), reader.has_tensor("weight")) == (True, False)
    with pytest.raises(tf.errors.NotFoundError, match=r"Key weight not found in checkpoint.*Did you mean 'weights'"):
        reader.get_tensor("weight")
    with pytest.raises(tf.errors.NotFoundError, match=r"Did you mean '.*/model'"):
        tf.train.NewCheckpointReader(prefix + ".index")
    with pytest.raises(ValueError, match="Couldn't find 'checkpoint' file"):
        tf.train.load_checkpoint(tmp_path.parent)


def test_a_v1_checkpoint_is_named_as_such(session, tmp_path):
    shutil.copy(save(tmp_path / "new", step=1) + ".index", tmp_path / "old.ckpt")  # V1 is one table under the prefix
    with pytest.raises(tf.errors.UnimplementedError, match=r"old\.ckpt.*V1 format"):
        started(session)[1].restore(session, tmp_path / "old.ckpt")


def test_a_dict_renames_and_a_list_selects(session, tmp_path):
    prefix = save(tmp_path / "model", a=1.0, b=2.0)
    a, other = tf.Variable(0.0, name="a"), tf.Variable(0.0, name="other")
    tf.train.Saver({"b": other}).restore(session, prefix)
    assert not session.run(tf.is_variable_initialized(a))
    tf.train.Saver([a]).restore(session, prefix)
    assert session.run([a, other]) == [1, 2]


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize(
    ("stored", "error", "pattern"),
    [
        ({}, tf.errors.NotFoundError, "Key z not found in checkpoint"),
        ({"z": [1.0, 2, 3]}, tf.errors.InvalidArgumentError, r"'z' has shape \[3\].*\[2\] is needed"),
        ({"z": [1, 2]}, tf.errors.InvalidArgumentError, "'z' has dtype int32.*float32 is needed"),
        ({"z": [1.0, 2]}, tf.errors.DataLossError, r"tensor 'z'.*model\.data-00000-of-00001.*checksum"),
    ],
)
def test_a_failed_restore_changes_nothing(session, tmp_path, resource, stored, error, pattern):
    prefix = save(tmp_path / "model", a=1.0, **stored)
    if error is tf.errors.DataLossError:
        data = tmp_path / "model.data-00000-of-00001"
        data.write_bytes(data.read_bytes()[:-1] + b"\x41")
    a, z = tf.Variable(5.0, name="a", use_resource=resource), tf.Variable([6.0, 7], name="z", use_resource=resource)
    session.run(tf.global_variables_initializer())
    with pytest.raises(error, match=pattern):
        tf.train.Saver().restore(session, prefix)
    assert (session.run(a), session.run(z).tolist()) == (5, [6, 7])


def test_a_saver_that_reads_one_tensor_at_a_time_changes_nothing_either(session, tmp_path):
    prefix = save(tmp_path / "model", a=1.0, z=2.0)
    data = tmp_path / "model.data-00000-of-00001"
    data.write_bytes(data.read_bytes()[:-1])
    variables, filename = [tf.Variable(5.0, name=name) for name in "az"], tf.placeholder(tf.string, [], "filename")
    reads = [tf.raw_ops.RestoreV2(prefix=filename, tensor_names=[n], shape_and_slices=[""], dtypes=[1]) for n in "az"]
    tf.group([tf.assign(variable, read[0]) for variable, read in zip(variables, reads, strict=True)], name="all")
    names = tf.train.SaverDef(filename_tensor_name="filename:0", save_tensor_name="unused", restore_op_name="all")
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.DataLossError, match=r"tensor 'z'.*cut short"):
        tf.train.Saver(saver_def=names).restore(session, prefix)
    assert session.run(variables) == [5, 5]


def test_a_run_after_a_restore_sees_the_new_weights(session, tmp_path):
    prefix = save(tmp_path / "model", w=np.full((64, 64), 2, np.float32))
    total = tf.reduce_sum(tf.matmul(tf.ones([1, 64]), tf.Variable(tf.ones([64, 64]), name="w")))
    session.run(tf.global_variables_initializer())
    assert session.run(total) == 4096
    tf.train.Saver().restore(session, prefix)
    assert session.run(total) == 8192


def test_reshape_and_variables_without_a_shape(session, tmp_path):
    prefix = save(tmp_path / "model", w=[1, 2, 3, 4])
    square, wrong = tf.Variable([[0, 0], [0, 0]]), tf.Variable([0, 0, 0])
    free = tf.Variable([0], validate_shape=False)
    tf.train.Saver({"w": square}, reshape=True).restore(session, prefix)
    tf.train.Saver({"w": free}).restore(session, prefix)
    assert [value.tolist() for value in session.run([square, free])] == [[[1, 2], [3, 4]], [1, 2, 3, 4]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'w' has shape \[4\]"):
        tf.train.Saver({"w": wrong}, reshape=True).restore(session, prefix)


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("initialise", [False, True])
def test_growing(session, tmp_path, resource, initialise):
    prefix = save(tmp_path / "model", words=[[1, 2]], places=[[1], [2]], same=3, **{"words/Adam": [[4, 5]]})
    starts = {"words": np.full((2, 3), 9), "words/Adam": np.zeros((2, 3)), "places": np.zeros((5, 2)), "same": 0}
    variables = [tf.Variable(np.int32(value), name=name, use_resource=resource) for name, value in starts.items()]
    saver = tf.train.Saver()
    if initialise:
        session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match="'places' has shape"):
        saver.restore(session, prefix, grow={"words": "keep"})
    saver.restore(session, prefix, grow={variables[0]: "keep", "places": "tile"})
    assert [value.tolist() for value in session.run(variables)] == [
        [[1, 2, 9], [9, 9, 9]],
        [[4, 5, 0], [0, 0, 0]],
        [[1, 1], [2, 2], [1, 1], [2, 2], [1, 1]],
        3,
    ]
    saver.restore(session, prefix, grow="tile")
    assert session.run(variables[0]).tolist() == [[1, 2, 1], [1, 2, 1]]


def test_growing_does_not_shrink_or_guess(session, tmp_path):
    prefix = save(tmp_path / "model", w=[1, 2, 3])
    tf.Variable([0, 0], name="w")
    saver = tf.train.Saver()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'w' has shape \[3\]"):
        saver.restore(session, prefix, grow="keep")
    with pytest.raises(ValueError, match="'keep' or 'tile', not True"):
        saver.restore(session, prefix, grow=True)
    with pytest.raises(ValueError, match="grow names 'v'"):
        saver.restore(session, prefix, grow={"v": "tile"})


def test_old_checkpoints_are_deleted(session, tmp_path):
    step, saver = started(session, max_to_keep=2, pad_step_number=True)
    bystanders = ["m-00000001.data-00000-of-00001.bak", "m-000000010.index"]
    for name in bystanders:
        (tmp_path / name).touch()
    prefixes = [saver.save(session, tmp_path / "m", number) for number in (1, np.int64(2), 2, step)]
    assert prefixes[-1] == f"{tmp_path}/m-00000007" == tf.train.latest_checkpoint(tmp_path)
    assert saver.last_checkpoints == prefixes[2:] == tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths
    assert sorted(name for name in os.listdir(tmp_path) if "00001" in name[:11]) == bystanders

    later = tf.train.Saver(max_to_keep=2)
    later.recover_last_checkpoints(prefixes[:1] + prefixes[2:])
    later.save(session, tmp_path / "m", 8)
    assert [tf.train.checkpoint_exists(prefix) for prefix in prefixes] == [False, False, False, True]
    tf.train.remove_checkpoint(tmp_path / "m-8")
    assert tf.train.latest_checkpoint(tmp_path) is None


def test_a_checkpoint_is_not_displaced_by_itself(session, tmp_path):
    _, saver = started(session, max_to_keep=1)
    saver.save(session, f"{tmp_path}/m")
    assert tf.train.load_variable(saver.save(session, f"{tmp_path}/./m"), "step") == 7


def test_one_checkpoint_is_kept_every_few_hours(session, tmp_path, monkeypatch):
    now = [0]
    monkeypatch.setattr("time.time", lambda: now[0])
    _, saver = started(session, max_to_keep=1, keep_checkpoint_every_n_hours=2.5)
    for hour in range(8):
        now[0] = hour * 3600 + 1
        saver.save(session, tmp_path / "m", hour, write_meta_graph=False)
    assert sorted(path.stem for path in tmp_path.glob("*.index")) == ["m-3", "m-5", "m-7"]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_folder_uses_its_own_files(session, tmp_path, move, relative):
    old, new = tmp_path / "run [1] *é", tmp_path / "copy ?[a-z]"
    _, saver = started(session, save_relative_paths=relative)
    for number in (1, 2):
        saver.save(session, old / "mod[e]l", number)
    assert (str(tmp_path) not in (old / "checkpoint").read_text()) == relative
    move(old, new)
    tf.train.remove_checkpoint(new / "mod[e]l-1")
    assert tf.train.get_checkpoint_state(new).all_model_checkpoint_paths == [f"{new}/mod[e]l-1", f"{new}/mod[e]l-2"]
    assert tf.train.load_variable(new, "step") == 7


def test_relative_prefixes_and_other_state_files(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, saver = started(session)
    assert saver.save(session, "bare", latest_filename="best") == "bare"
    assert saver.save(session, "a/b/m") == "a/b/m" == tf.train.latest_checkpoint("a/b")
    assert (tf.train.latest_checkpoint("."), tf.train.latest_checkpoint(".", "best")) == (None, "./bare")
    assert saver.save(session, "folder/") == "folder/"
    saver.restore(session, tf.train.latest_checkpoint("folder"))
    tf.train.update_checkpoint_state(tmp_path, tmp_path / "a/b/m")
    assert tf.train.latest_checkpoint(".") == f"{tmp_path}/a/b/m"
    assert list(tf.train.checkpoints_iterator("a/b", timeout=0)) == ["a/b/m"]


def test_a_state_file_from_windows(tmp_path):
    prefix = save(tmp_path / "model", w=1)
    (tmp_path / "checkpoint").write_bytes(b'\xef\xbb\xbfmodel_checkpoint_path: "C:\\\\runs\\\\model"\r\nlater: 1\r\n')
    assert tf.train.latest_checkpoint(tmp_path) == prefix


def test_mistakes(session, tmp_path):
    with pytest.raises(ValueError, match="No variables to save"):
        tf.train.Saver()
    assert tf.train.Saver(allow_empty=True).save(session, tmp_path / "none") is None
    deferred = tf.train.Saver(defer_build=True)
    step, saver = started(session)
    for error, pattern, mistake in [
        (RuntimeError, "build", lambda: deferred.save(session, tmp_path / "m")),
        (TypeError, "Not a variable", lambda: tf.train.Saver([step + 1])),
        (TypeError, "dict or a list", lambda: tf.train.Saver(step)),
        (ValueError, "both a and b", lambda: tf.train.Saver({"a": step, "b": step})),
        (TypeError, "must be a Session", lambda: saver.save(None, tmp_path / "m")),
        (ValueError, "collides", lambda: saver.save(session, tmp_path / "checkpoint")),
        (tf.errors.InvalidArgumentError, "NUL", lambda: saver.save(session, f"{tmp_path}/a\0b")),
        (tf.errors.FailedPreconditionError, "none.meta", lambda: saver.save(session, tmp_path / "none.meta/m")),
        (ValueError, "when it is None", lambda: saver.restore(session, None)),
        (ValueError, "not a valid checkpoint.*latest_checkpoint", lambda: saver.restore(session, tmp_path)),
    ]:
        with pytest.raises(error, match=pattern):
            mistake()
    tf.Variable(1, name="unset")
    deferred.build()
    with pytest.raises(tf.errors.FailedPreconditionError, match="unset"):
        deferred.save(session, tmp_path / "m")
    assert os.listdir(tmp_path) == ["none.meta"]


def test_init_from_checkpoint(session, tmp_path):
    save(tmp_path / "model", top=1.0, **{"old/a": [2.0], "old/b": 3.0})
    with tf.variable_scope("new"):
        a, b = tf.get_variable("a", [1]), tf.get_variable("b", [], use_resource=True)
    named, untouched = tf.get_variable("named", []), tf.Variable(4.0)
    tf.train.init_from_checkpoint(tmp_path, {"old/": "new/", "top": "named"})
    session.run(tf.global_variables_initializer())
    assert session.run([a[0], b, named, untouched]) == [2, 3, 1, 4]
    with pytest.raises(ValueError, match="doesn't match with tensor top"):
        tf.train.init_from_checkpoint(tmp_path, {"top": a})
    with pytest.raises(ValueError, match="Tensor new/a, for variable new/a:0, is not found"):
        tf.train.init_from_checkpoint(tmp_path, {"/": "/"})
