import csv
import pickle

import numpy as np
import pytest

import headrace as tf

gfile = tf.io.gfile


def test_text_is_utf8_with_its_own_line_ends(tmp_path):
    with tf.gfile.Open(tmp_path / "a", "w") as file:
        file.write("é,1\r\n")
        file.write(b"b,2")
        assert file.size() == 9
    assert list(csv.reader(gfile.GFile(tmp_path / "a"))) == [["é", "1"], ["b", "2"]]
    with gfile.GFile(f"file://{tmp_path}/a") as file:
        assert (file.readline(), file.tell(), file.readlines(), file.read()) == ("é,1\r\n", 6, ["b,2"], "")


def test_pickle_and_numpy_take_a_binary_file(tmp_path):
    for dump, load in ((pickle.dump, pickle.load), (lambda x, file: np.save(file, x), np.load)):
        with tf.gfile.FastGFile(tmp_path / "a", "wb") as file:
            dump(np.arange(3), file)
        with tf.gfile.FastGFile(tmp_path / "a", "rb") as file:
            assert load(file).tolist() == [0, 1, 2]


def test_folders(tmp_path):
    top = str(tmp_path / "top")
    for _ in range(2):
        tf.gfile.MakeDirs(dirname=f"{top}/sub")
        tf.gfile.MkDir(top)
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/a.txt").write_text("abc")
    tf.gfile.Copy(oldpath=tmp_path / "kept/a.txt", newpath=f"{top}/b.txt")
    gfile.rename(f"{top}/b.txt", gfile.join(top, "sub", ".c.txt"))
    assert list(gfile.walk(top)) == [(top, ["sub"], []), (f"{top}/sub", [], [".c.txt"])]
    assert tf.gfile.Glob([f"{top}/*/*.txt", f"{top}/none*"]) == [f"{top}/sub/.c.txt"]
    assert (gfile.stat(f"{top}/sub/.c.txt").length, gfile.stat(top).is_directory) == (3, True)
    (tmp_path / "top/link").symlink_to(tmp_path / "kept")
    tf.gfile.DeleteRecursively(top)
    assert (gfile.exists(top), gfile.listdir(tmp_path / "kept")) == (False, ["a.txt"])


def test_failures_are_op_errors(tmp_path):
    (tmp_path / "a").write_text("abc")
    for call in (gfile.remove, gfile.rmtree, gfile.listdir, gfile.stat, lambda path: gfile.GFile(path).read()):
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            call(tmp_path / "absent")
    for call in (gfile.copy, gfile.rename):
        with pytest.raises(tf.errors.AlreadyExistsError):
            call(tmp_path / "a", tmp_path / "a")
    with pytest.raises(tf.errors.PermissionDeniedError):
        gfile.GFile(tmp_path / "a", "w").read()
    with pytest.raises(tf.errors.UnimplementedError, match="only local files"):
        gfile.exists("scheme://bucket/a")
    assert (tmp_path / "a").read_text() == "abc"
