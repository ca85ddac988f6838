import io
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.graphs import slow_chain

ROOT = Path(__file__).parents[2]
XOR = ROOT / "examples/xor.pbtxt"


def test_the_readme_command_prints_what_the_readme_shows():
    lines = (ROOT / "README.md").read_text().splitlines()
    place = next(i for i, line in enumerate(lines) if line.startswith("./dev headrace run"))
    printed = subprocess.run(shlex.split(lines[place]), cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert printed == "label  int64  [1]  [1]\n"
    assert printed.strip() in "\n".join(lines)


def test_the_readme_program_prints_what_the_readme_shows(capsys):
    program = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    with tf.Graph().as_default():
        tf.set_random_seed(0)
        exec(program, {})
    assert program.endswith(f"# {capsys.readouterr().out}")


def test_dev_passes_on_the_folder_stdin_and_the_exit_code(tmp_path):
    script = "import os, sys, headrace; print(os.getcwd(), input(), sys.argv[1:]); sys.exit(7)"
    command = [ROOT / "dev", "python", "-c", script, "a b", ""]
    done = subprocess.run(command, cwd=tmp_path, input="hello\n", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (7, f"{tmp_path} hello ['a b', '']\n")


def test_the_cpp_example(built):
    assert (
        subprocess.run([built / "examples/run_graph", XOR], capture_output=True, check=True).stdout == b"0\n1\n1\n0\n"
    )


def test_results_are_saved_under_the_names_given(headrace, tmp_path):
    printed = headrace(
        "--fetch", "hidden", XOR, "--feed", "x:0=[[1,1]]", "--fetch", "y:0", "--fetch=hidden", "--out", "o"
    )
    assert printed == "hidden  float32  [1, 2]  [[2, 1]]\ny:0  float32  [1, 1]  [[0]]\n"
    assert {key: value.tolist() for key, value in np.load(tmp_path / "o").items()} == {"hidden": [[2, 1]], "y:0": [[0]]}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("code", ["<f4", ">f8", ">f2", ">c8", "|u1", ">i8", "|b1", "S3", ">U3"])
def test_npy_files_of_every_layout(b, headrace, tmp_path, code, order):
    value = np.asarray(np.arange(24).reshape(2, 3, 4).astype(code), order=order)
    np.save(tmp_path / "x.npy", value)
    b.op("Identity", b.placeholder("x", value.dtype), name="y")
    headrace(b.save(tmp_path / "g"), "--feed", "x=x.npy", "--out", "o.npz")
    expected = value.astype("S2" if value.dtype.kind in "SU" else value.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load(tmp_path / "o.npz")["y:0"], expected, strict=True)


def test_a_feed_may_come_from_a_pipe_and_in_another_type(headrace):
    np.save(file := io.BytesIO(), np.int64([[0, 1]]))
    assert headrace(XOR, "--feed", "x=/dev/stdin", input=file.getvalue()).endswith("[[1]]\n")


def test_a_conversion_that_loses_values_is_refused(b, headrace, tmp_path):
    b.op("Neg", b.placeholder("ids", tf.int32))
    np.save(tmp_path / "x.npy", [1, 2.5])
    assert "x.npy: it holds the float64 2.5" in headrace(b.save(tmp_path / "g"), "--feed", "ids=x.npy", code=1)


def test_strings_need_no_quotes(b, headrace, tmp_path):
    b.op("Add", b.placeholder("x", tf.string), b"!", name="y")
    assert headrace(b.save(tmp_path / "g"), "--feed", "x=a=b, c") == 'y:0  string  []  "a=b, c!"\n'


def test_random_feeds_make_up_only_what_is_needed(b, headrace, tmp_path):
    b.op("Gather", b.placeholder("table", shape=[2, 5]), b.placeholder("ids", tf.int64, [None, 3]), name="y")
    b.placeholder("huge", shape=[1 << 25, 1 << 25])
    model = b.save(tmp_path / "g")
    assert headrace(model, "--random-feeds").startswith("y:0  float32  [1, 3, 5]")
    assert headrace(model, "--random-feeds", "--feed", "ids=[[1,1,1],[0,0,0]]").startswith("y:0  float32  [2, 3, 5]")


def test_random_feeds_find_shapes_that_the_graph_accepts(b, headrace, tmp_path):
    b.op("Conv2D", b.placeholder("image"), np.ones((3, 3, 5, 2), "f"), strides=[1, 1, 1, 1], padding="SAME", name="y")
    b.op("Mul", b.op("Reshape", b.placeholder("flat"), [-1, 7, 7]), b.placeholder("keep"), name="z")
    lines = headrace(b.save(tmp_path / "g"), "--random-feeds").splitlines()
    assert [line.split("  ")[2] for line in lines] == ["[1, 32, 32, 2]", "[1, 7, 7]"]


def test_a_meta_graph_is_told_by_its_content(b, headrace, tmp_path):
    b.op("Neg", b.placeholder("x"), name="y")
    meta = tf.MetaGraphDef(graph_def=b.graph_def, meta_info_def={"tensorflow_version": "1.15.0"})
    (tmp_path / "model").write_bytes(meta.SerializeToString())
    assert headrace("model", "--feed", "x=2") == "y:0  float32  []  -2\n"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_text_as_other_systems_save_it_under_any_name(headrace, tmp_path, encoding, newline):
    (tmp_path / "model.pb").write_text(XOR.read_text() + "from_the_future { a: 1 }", encoding, newline=newline)
    assert headrace("model.pb", "--feed", "x=[[0,1]]").endswith("[[1]]\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\x89PNG\r\n\x1a\n", "a PNG image"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\x08\x01\x12\x00", "a SavedModel"),
        (b"Dear reader,", "line 1, column"),
        (b"name: 'caffe'", "not a GraphDef"),
        (b"node { name: 'x' op: ", "line 1, column"),
        (b"\n\x04\n\x02\xff\xfe\x00", "truncated, damaged"),
        (b"a {" * 100_000, "too deep"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_a_foreign_file_gets_one_line(headrace, tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    [line] = headrace("model", code=1).splitlines()
    assert line.startswith("headrace: model: ")
    assert message in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.pb"], "Cannot read 'absent.pb': No such file"),
        (["."], "Is a directory"),
        ([XOR], "feed a value for placeholder 'x' (float32[?, 2])"),
        ([XOR, "--feed", "x"], "NAME=VALUE"),
        ([XOR, "--feed", "x=[1,2]"], "shape [2] to 'x:0', which has shape [?, 2]"),
        ([XOR, "--feed", "x=[[1,two]]"], "Cannot feed 'x': 'two' is not a value of type float32"),
        ([XOR, "--feed", "x=absent.npy"], "Cannot read 'absent.npy'"),
        ([XOR, "--fetch", "hiden"], "Did you mean 'hidden'?"),
        ([XOR, "--random-feeds", "--out", "absent/o.npz"], "Cannot write 'absent/o.npz'"),
    ],
)
def test_a_mistake_names_its_cause(headrace, arguments, message):
    assert message in headrace(*arguments, code=1)


def test_a_cut_npy_file_is_an_error_wherever_it_is_cut(headrace, tmp_path):
    np.save(file := io.BytesIO(), np.float32([[0, 1]]))
    for size in [0, 7, 9, 40, 128, 135]:
        (tmp_path / "x.npy").write_bytes(file.getvalue()[:size])
        assert "Cannot feed 'x': x.npy: " in headrace(XOR, "--feed", "x=x.npy", code=1)


def test_a_wrong_flag_is_a_usage_error(headrace):
    assert "--fetsh" in headrace(XOR, "--fetsh", "y", code=2)


def test_timeout(b, headrace, tmp_path):
    slow_chain(b)
    assert "deadline" in headrace(b.save(tmp_path / "g"), "--random-feeds", "--timeout", "0.05", code=1)
