"""The page of `headrace view`, in headless Chromium."""

import html
import itertools
import json
import os
import random
import re

import pytest

import headrace as tf
from headrace import _engine
from tests.cli import viewed
from tests.cli.browser import Browser
from tests.corpus import corpus_model, needs_corpus

CHROMIUM = os.environ.get("HEADRACE_CHROMIUM")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs ./dev test --peers, and Debian or a Chromium")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    made = Browser(CHROMIUM, tmp_path_factory.mktemp("profile"))
    yield made
    made.close()


@pytest.fixture
def show(browser, program, tmp_path):
    """Opens the page of a model's path, a Builder or a Graph."""

    def opened(model, *flags):
        if isinstance(model, tf.Graph):
            (tmp_path / "page.html").write_text(html.unescape(re.search('srcdoc="(.*)"', model._repr_html_(), re.S)[1]))
        else:
            program(
                "view", model.save(tmp_path / "m.pb") if hasattr(model, "save") else model, "--out=page.html", *flags
            )
        browser.open(tmp_path / "page.html")
        return browser

    return opened


def names(page, selector=""):
    return set(page.each(f"[data-name]{selector}", "e.dataset.name"))


def lit(page):
    return names(page, ":not(.grey)")


def box(name):
    return f'[data-name="{name}"] .name'


def search(page, text):
    page.press("/")
    page.type(text)


def check_layout(page):
    """No two boxes overlap, and no number is missing."""
    assert not re.search("NaN|undefined|Infinity", page.each("#scene", "e.innerHTML")[0])
    faces = page.each(".box .face", "e.getBoundingClientRect().toJSON()")
    for a, b in itertools.combinations(faces, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_a_click_shows_what_fetching_would_run(show):
    page = show(viewed.two_heads(), "--fetch=left")
    assert lit(page) == {"x", "body/w", "body/product", "body/relu", "left/w", "left"}
    page.click(box("right"))
    assert names(page, ".grey") == {"left", "left/w"}
    assert page.each("#runs") == ["Runs 6 of 8 nodes"]
    assert page.each("#chosen") == ["right"]
    assert float(page.each(box("left"), "getComputedStyle(e).opacity")[0]) < 0.5
    page.click(box("body/relu"), holding="alt")
    assert lit(page) == {"body/relu", "shift", "right"}
    assert page.each("#runs") == ["Runs 2 of 8 nodes"]
    page.click(box("left"), holding="shift")
    assert names(page, ".grey") == {"x", "body/w", "body/product"}
    page.click('[data-tensor="body/product:0"] text')
    assert lit(page) == {"x", "body/w", "body/product", "body/relu"}
    page.press("Escape")
    assert names(page, ".grey") == set()


def test_the_rest_can_be_hidden(show):
    page = show(viewed.two_heads(), "--fetch=body/product")
    page.click("#hide")
    assert names(page) == {"x", "body/w", "body/product"}
    search(page, "right")
    page.press("Enter")
    assert len(names(page)) == 8


def test_scopes_fold_and_edges_have_shapes(show):
    page = show(viewed.two_heads())
    assert page.each('[data-tensor="body/product:0"] text') == ["[?, 8]"]
    check_layout(page)
    page.click('[data-scope="body"] .name')
    assert names(page) == {"x", "shift", "left", "left/w", "right"}
    assert page.each('[data-scope="body"] .detail') == ["3 nodes"]
    assert sorted(page.each(".link text")) == ["[?, 4]", "[?, 8]", "[?, 8]", "scalar"]
    page.click('[data-scope="body"] .name')
    assert "body/relu" in names(page)
    page.click("#fold")
    assert "body/relu" not in names(page)
    page.click("#unfold")
    assert "body/relu" in names(page)


def test_search_finds_names_and_ops_in_folded_scopes(show):
    page = show(viewed.two_heads())
    page.click("#fold")
    search(page, "matmul")
    assert page.each(".match span") == ["body/product", "left"]
    assert page.each(".scope.found", "e.dataset.scope") == ["body"]
    page.press("Enter")
    assert names(page, ".chosen") == {"body/product"}
    search(page, "absent")
    assert page.each("#matches") == ["No node matches"]


def test_dragging_pans_and_selects_nothing(show):
    page = show(viewed.two_heads())
    start = page.middle(box("right"))
    end = {"x": start["x"] - 100, "y": start["y"] + 30}
    page.mouse("Pressed", button="left", clickCount=1, **start)
    page.mouse("Moved", button="left", buttons=1, **end)
    page.mouse("Released", button="left", clickCount=1, **end)
    assert page.middle(box("right")) == pytest.approx(end, abs=1)
    assert page.each("#chosen") == []


def test_colours_by_device_and_by_time(show):
    def fills(*nodes):
        return [page.each(f'[data-name="{name}"] .face', "getComputedStyle(e).fill")[0] for name in nodes]

    page = show(viewed.two_heads())
    assert page.each("#by-time", "e.disabled") == [True]
    page.click("#by-device")
    assert page.each("#legend span") == ["/cpu:0", "/gpu:0", "no device named"]
    product, relu, left, right = fills("body/product", "body/relu", "left", "right")
    assert product == relu
    assert len({product, left, right}) == 3

    page = show(viewed.two_heads(), "--random-feeds", "--device=cpu")
    page.click("#by-time")
    assert all(re.fullmatch(r"[\d.]+ [µm]?s", note) for note in page.each(".note"))
    assert len(page.each(".note")) == 3
    assert fills("body/product") != fills("x") == fills("shift")


def test_names_stay_text(show, b, tmp_path):
    odd = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "\"'&amp; \\", "<!--<script>"]
    odd += ["{{script}}", "__proto__", "constructor", "größe/日本語", "/", "a//b", "x" * 500, "/".join("d" * 3000)]
    value = b.placeholder("x")
    for name in odd:
        value = b.op(name, value, name=name, device=name, note=name)
    b.graph_def.node[-1].attr["<b>bytes"].s = b"\xff\xfe"
    page = show(b.save(tmp_path / "<i>.pb"))
    assert names(page) == {"x", *odd}
    page.click("#by-device")
    for name in odd:
        search(page, name)
        page.press("Enter")
        assert page.each("#chosen") == [name]
    assert page.each("img, i:not(#legend i), b") == []
    assert len(page.each("script")) == 3
    assert page.evaluate("document.title").endswith("<i>.pb")


def test_an_empty_graph(show):
    assert show(tf.Graph()).each("#panel h2") == ["0 nodes"]


def test_in_a_notebooks_frame(browser, tmp_path):
    (tmp_path / "notebook.html").write_text(viewed.two_heads().session().graph._repr_html_())
    browser.open(tmp_path / "notebook.html")
    frame = browser.seen("Runtime.executionContextCreated")[-1]["context"]["id"]
    assert "body/relu" in browser.each("[data-name]", "e.dataset.name", contextId=frame)


def check_pruning(page, graph, count):
    """Asks the page and the engine about each tensor and node alone, or `count` of them, and again with feeds."""
    nodes, draw = graph._native.nodes(), random.Random(0)
    assert page.evaluate("nodes.map((node) => node.name)") == [node.name for node in nodes]
    ids = {node.name: i for i, node in enumerate(nodes)}
    tensors = [(i, index) for i, node in enumerate(nodes) for index in range(node.num_outputs)]
    asked = [([tensor], []) for tensor in tensors] + [([], [i]) for i in range(len(nodes))]

    def needed(feeds, fetches, targets):
        feeds, fetches = ([(nodes[i], index) for i, index in some] for some in (feeds, fetches))
        return [ids[node.name] for node in _engine.needed_nodes(feeds, fetches, [nodes[i] for i in targets])]

    questions = []
    for fetches, targets in draw.sample(asked, min(count, len(asked))):
        upstream = [(i, 0) for i in needed([], fetches, targets) if nodes[i].num_outputs > 0]
        for feeds in ([], draw.sample(upstream, min(3, len(upstream)))):
            questions.append({"feeds": feeds, "fetches": fetches, "targets": targets})
    answer = "(question) => [...demandOf(question).needed].map((node) => node.id).sort((a, b) => a - b)"
    for question, found in zip(questions, page.evaluate(f"{json.dumps(questions)}.map({answer})"), strict=True):
        assert found == needed(**question), question


def test_the_page_prunes_as_the_engine_does(show):
    rules = set()
    for graph in (viewed.with_control_flow(), viewed.with_calls().session().graph):
        page = show(graph)
        check_pruning(page, graph, 10_000)
        rules.update(page.evaluate("nodes.flatMap(Object.keys)"))
    assert rules >= {"reads", "awaits", "through", "awaited_outputs", "only_reads", "originals"}


def test_what_is_lit_is_what_a_session_runs(show):
    ran = set()

    def noted(name, x):
        return tf.reshape(tf.py_func(lambda value: ran.add(name) or value, [x], tf.float32, name=name), [])

    with tf.Graph().as_default() as graph:
        start = noted("start", 1.0)
        loop = tf.while_loop(
            lambda a, _: a < 3, lambda a, b: (noted("a", a + 1), b + noted("b", b)), [start, noted("s", 0.0)]
        )
        ends = [tf.identity(value, f"end_{i}") for i, value in enumerate(loop)]
    page = show(graph)
    for _ in range(2):
        page.click("#unfold")
    page.click("#fit")
    for feeds in ({}, {start: 1.0}):
        if feeds:
            page.click(box(start.op.name), holding="alt")
        for end in ends:
            ran.clear()
            tf.Session(graph=graph).run(end, feeds)
            page.click(box(end.op.name))
            assert {name.split("/")[-1] for name in lit(page)} & {"start", "a", "b", "s"} == ran
    assert ran == {"a", "b", "s"}


@pytest.mark.parametrize("kind", ["chain", "fan", "tangle"])
def test_ten_thousand_nodes_without_scopes(show, kind):
    page = show(viewed.flat(kind))
    assert page.each("#runs") == ["Runs 10,000 of 10,000 nodes"]
    assert len(page.each(".box")) < 100
    search(page, "n5000")
    page.press("Enter")
    page.click(box("n5000"))
    assert page.each("#runs") == [f"Runs {2 if kind == 'fan' else 5001:,} of 10,000 nodes"]
    assert len(page.each("#scene *")) < 20_000
    check_layout(page)


@needs_corpus
@pytest.mark.parametrize("name", ["deeplab_mnv2", "indigo_lstm_train", "tfnet_keras_lstm", "tfx_penguin_keras"])
def test_published_models(show, name):
    page = show(corpus_model(name))
    assert page.each(".box:not(.grey)")
    page.click("#hide")
    page.click("#unfold")
    assert page.each(".box.grey") == []
    assert page.each(".link text")
    check_layout(page)


@needs_corpus
@pytest.mark.parametrize("name", ["mtcnn_full", "tfnet_keras_lstm", "ml4ir_ranking"])
def test_published_models_are_pruned_as_by_the_engine(show, name):
    path = corpus_model(name)
    with tf.Graph().as_default() as graph:
        if path.is_dir():
            tf.saved_model.load(tf.Session(), ["serve"], str(path))
        else:
            tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
    check_pruning(show(graph), graph, 150)
