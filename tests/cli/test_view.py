"""What `headrace view` writes. test_page.py tries the page in a browser."""

import html
import re

import headrace as tf
from tests.cli import models
from tests.cli.viewed import described, two_heads, with_calls


def test_the_page_is_one_file_with_the_librarys_licence(program, tmp_path):
    assert program("view", two_heads().save(tmp_path / "m.pb"), "--out", "m.html") == ""
    page = (tmp_path / "m.html").read_text()
    assert "default-src 'none'" in page
    assert not re.search(r"<[^>]* (src|href)=", page)
    assert "Chris Pettitt" in page
    assert "Permission is hereby granted" in page
    assert str(tmp_path) not in page


def test_without_feeds_it_has_the_files_shapes_and_devices(program, tmp_path):
    program("view", two_heads().save(tmp_path / "m.pb"), "--out", "m.html")
    nodes = described(tmp_path / "m.html")
    assert nodes["body/relu"]["outputs"] == [{"dtype": "float32", "shape": "[?, 8]"}]
    assert [nodes[name].get("device") for name in ("body/relu", "left", "right")] == ["/gpu:0", "/cpu:0", None]
    assert not any("seconds" in node for node in nodes.values())


def test_feeds_give_shapes_times_and_the_devices_that_ran(program, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    model = two_heads().save(tmp_path / "m.pb")
    program("view", model, "--out", "m.html", "--feed", "x=[[1,2,3,4],[5,6,7,8]]", "--fetch", "left")
    nodes = described(tmp_path / "m.html")
    assert [nodes[name]["outputs"][0]["shape"] for name in ("x", "body/relu", "left")] == ["[2, 4]", "[2, 8]", "[2, 2]"]
    assert nodes["left"]["device"] == "/device:GPU:0"
    assert nodes["left"]["seconds"] > 0
    assert nodes["body/relu"]["fused_with"] == "body/product"
    assert not {"seconds", "device"} & set(nodes["right"])


def test_a_run_adds_no_nodes_to_the_page(program, tmp_path):
    model = models.saved_line(tmp_path / "line")
    program("view", model, "--out", "still.html")
    program("view", model, "--out", "run.html", "--random-feeds")
    assert list(described(tmp_path / "run.html")) == list(described(tmp_path / "still.html"))
    assert any("seconds" in node for node in described(tmp_path / "run.html").values())


def test_a_model_that_cannot_run_gets_a_page_and_a_reason(program, tmp_path):
    b = two_heads()
    b.op("Mystery", "left", name="odd")
    program("view", b.save(tmp_path / "m.pb"), "--out", "m.html", "--feed", "x=[[1,2,3,4]]", "--fetch", "odd")
    nodes = described(tmp_path / "m.html")
    assert nodes["odd"]["error"] == "Mystery 'odd': this op is not supported"
    assert nodes["left"]["outputs"][0]["shape"] == "[1, 2]"
    assert "The page has no times, as the run failed: This run needs 1 op" in (tmp_path / "m.html").read_text()


def test_functions_are_drawn_where_they_are_called(program, tmp_path):
    program("view", with_calls().save(tmp_path / "m.pb"), "--out", "m.html")
    assert {"call/sin", "again/sin"} <= set(described(tmp_path / "m.html"))


def test_mistakes(program, tmp_path):
    model = two_heads().save(tmp_path / "m.pb")
    assert "--out is required" in program("view", model, code=2)
    assert "Did you mean 'left'" in program("view", model, "--out", "m.html", "--fetch", "lef", code=1)
    assert "no/m.html" in program("view", model, "--out", "no/m.html", code=1)
    assert not (tmp_path / "m.html").exists()


def test_a_graph_shows_itself_in_a_notebook(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.placeholder(tf.float32, ["batch", 3], "x")
        # A notebook may show a graph at any time.
        inside = []
        tf.while_loop(lambda i: i < 3, lambda i: inside.append(graph._repr_html_()) or i + 1, [0])
    assert "loop variable" in inside[0]
    [page] = re.fullmatch(
        r'<iframe [^>]*sandbox="allow-scripts"[^>]* srcdoc="([^"]*)"></iframe>', graph._repr_html_()
    ).groups()
    (tmp_path / "page.html").write_text(html.unescape(page))
    x = described(tmp_path / "page.html")["x"]
    assert x["outputs"][0]["shape"] == "[batch, 3]"
    assert re.search(r"test_view.py:\d+: tf.placeholder", x["declared_at"])
