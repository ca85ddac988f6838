"""SaveV2, RestoreV2 and MergeV2Checkpoints, as other people's savers use them."""

import os

import numpy as np
import pytest

import headrace as tf

WHOLE = np.arange(200 * 6, dtype=np.int32).reshape(200, 6)


def save(prefix, *items):
    names, specs, tensors = zip(*items, strict=True)
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=specs, tensors=tensors).run()


def restore(prefix, name, spec="", dtype=tf.int32):
    return tf.raw_ops.RestoreV2(prefix=str(prefix), tensor_names=[name], shape_and_slices=[spec], dtypes=[dtype])[0]


@pytest.mark.parametrize("whole", [WHOLE, WHOLE.astype(bytes).astype(object)])
@pytest.mark.usefixtures("both_paths", "session")
def test_shards_merge_and_any_slice_can_be_read(tmp_path, whole):
    parts = [f"{tmp_path}/m_temp/part-{i}" for i in range(2)]
    for _ in range(2):  # the second time, over the first
        save(parts[0], ("w", "200 6 0,70:-", whole[:70]), ("all", "", whole))
        save(parts[1], ("w", "200 6 70,130:0,2", whole[70:, :2]), ("w", "200 6 70,130:2,4", whole[70:, 2:]))
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=f"{tmp_path}/m").run()
    assert sorted(os.listdir(tmp_path)) == ["m.data-00000-of-00002", "m.data-00001-of-00002", "m.index"]
    assert tf.train.list_variables(tmp_path / "m") == [("all", [200, 6]), ("w", [200, 6])]
    dtype = tf.as_dtype(whole.dtype)
    for name in ("w", "all"):
        np.testing.assert_array_equal(restore(tmp_path / "m", name, "", dtype).eval(), whole)
        part = restore(tmp_path / "m", name, "200 6 60,20:1,3", dtype)
        assert part.shape == (20, 3)
        np.testing.assert_array_equal(part.eval(), whole[60:80, 1:4])

    os.remove(tmp_path / "m.data-00001-of-00002")
    np.testing.assert_array_equal(restore(tmp_path / "m", "w", "200 6 0,5:-", dtype).eval(), whole[:5])
    with pytest.raises(tf.errors.NotFoundError, match=r"tensor 'w'.*m\.data-00001-of-00002"):
        restore(tmp_path / "m", "w", "", dtype).eval()


@pytest.mark.usefixtures("session")
def test_slices_must_cover_what_is_asked_for(tmp_path):
    save(tmp_path / "m", ("w", "200 6 0,70:-", WHOLE[:70]))
    with pytest.raises(tf.errors.NotFoundError, match=r"tensor 'w'.*lacks some of its slices"):
        restore(tmp_path / "m", "w").eval()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'w' has shape \[200, 6\]"):
        restore(tmp_path / "m", "w", "100 6 0,70:-").eval()


@pytest.mark.parametrize(
    ("items", "pattern"),
    [
        ([("w", "", 1), ("w", "", 2)], "two tensors have the name 'w'"),
        ([("w", "4 0,2", [1, 2]), ("w", "4 1,2", [1, 2])], "overlap"),
        ([("w", "4 0,2", [1, 2]), ("w", "5 2,2", [1, 2])], r"int32\[4\] and of a int32\[5\]"),
        ([("w", "4 0,3", [1, 2])], "not that of its slice"),
        ([("", "", 1)], "cannot be empty"),
        *(([("w", spec, [1, 2])], "is not a shape and a slice") for spec in ("4", "4 3,2", "4 -:-", "x -", "4 -1,2")),
    ],
)
@pytest.mark.usefixtures("session")
def test_a_faulty_save_leaves_nothing(tmp_path, items, pattern):
    with pytest.raises(tf.errors.InvalidArgumentError, match=pattern):
        save(tmp_path / "m", *items)
    assert os.listdir(tmp_path) == []


def test_there_must_be_a_name_for_each_tensor(session):
    with pytest.raises(ValueError, match=r"tensor_names has shape \[1\], but there are 2"):
        tf.raw_ops.SaveV2(prefix="m", tensor_names=["a"], shape_and_slices=["", ""], tensors=[1, 2])
    names = tf.placeholder(tf.string)
    read = tf.raw_ops.RestoreV2(prefix="m", tensor_names=names, shape_and_slices=names, dtypes=[tf.int32] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="but there are 2"):
        session.run(read, {names: [""]})
