"""Which versions are live, as folders and configs change."""

import concurrent.futures
import contextlib
import json
import os
import shutil
import threading

import numpy as np
import pytest

import headrace as tf
from tests.cli.models import edited, fresh_session, save, signature
from tests.processes import until
from tests.serving import models
from tests.serving.server import Server, parsed

WARM_UP = "assets.extra/tf_serving_warmup_requests"


@pytest.fixture
def base(tmp_path):
    return models.line(tmp_path / "base/1", 1).parent


def publish(base, version, **options):
    models.line(base / "draft", version, **options).rename(base / str(version))


def slope(server, model="default"):
    return server.predict(model, instances=[1])[0] - 1


def test_a_new_version_takes_over_and_can_be_rolled_back(base):
    with Server(base) as server:
        publish(base, 2)
        until(lambda: server.statuses()[1]["state"] == "END")
        assert (slope(server), server.live()) == (2, {2})
        shutil.rmtree(base / "2")
        until(lambda: server.live() == {1})
        assert slope(server) == 1


def test_names_of_versions(base):
    models.line(base / "007", 5)
    models.line(base / "7", 7)
    models.line(base / "9.tmp", 9)
    (base / "10").write_text("a file")
    with Server(base) as server:
        assert (slope(server), set(server.statuses())) == (7, {7})


def without_variables(folder):
    shutil.rmtree(folder / "variables")


def cut_short(name):
    return lambda folder: os.truncate(folder / name, (folder / name).stat().st_size // 2)


def with_unknown_op(folder):
    with edited(folder) as meta:
        next(node for node in meta.graph_def.node if node.op == "Mul").op = "Unheard"


def with_bad_warm_up(folder):
    (folder / WARM_UP).parent.mkdir()
    (folder / WARM_UP).write_bytes(b"not a record at all")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (without_variables, "variables"),
        (lambda folder: (folder / "saved_model.pb").unlink(), "no model"),
        (cut_short("saved_model.pb"), "saved_model.pb"),
        (cut_short("variables/variables.data-00000-of-00001"), "variables.data"),
        (with_unknown_op, "Unheard"),
        (with_bad_warm_up, WARM_UP),
    ],
)
def test_a_broken_version_displaces_nothing_and_is_tried_when_it_changes(base, tmp_path, damage, cause):
    damage(models.line(tmp_path / "broken", 2))
    with Server(base) as server:
        (tmp_path / "broken").rename(base / "2")
        assert cause in server.failure(2)
        assert (slope(server), server.statuses()[2]["state"]) == (1, "END")
        with Server(base) as restarted:
            assert slope(restarted) == 1
        assert server.metric("headrace_model_loads_total") == 2
        shutil.rmtree(base / "2/assets.extra", ignore_errors=True)
        shutil.copytree(models.line(tmp_path / "whole", 2), base / "2", dirs_exist_ok=True)
        until(lambda: server.live() == {2})
        assert slope(server) == 2


def test_a_failed_load_is_retried_so_many_times(base):
    without_variables(models.line(base / "2"))
    with Server(base, "--max_num_load_retries=3", "--load_retry_interval_micros=0") as server:
        until(lambda: server.metric("headrace_model_loads_total") == 5)
        until(lambda: not server.is_busy())
        assert server.metric("headrace_model_loads_total") == 5


def test_a_live_version_follows_its_files_and_outlives_them(tmp_path):
    (tmp_path / "words.txt").write_text("first\n")
    folder = models.line(tmp_path / "base/1", 0, vocabulary=tmp_path / "words.txt")
    with Server(folder.parent) as server:
        assert slope(server) == -1
        with (folder / "assets/words.txt").open("a") as file:
            file.write("second\nlast\n")
        until(lambda: slope(server) == 2)
        for path in folder.rglob("*.*"):
            path.write_bytes(b"")
        until(lambda: "warning: model 'default'" in server.log())
        assert (slope(server), server.live()) == (2, {1})


def test_a_base_path_that_is_missing_or_empty_unloads_nothing(base, tmp_path):
    with Server(f"--model_base_path={base}") as server:
        (base / "1").rename(tmp_path / "away")
        until(lambda: "no numbered version" in server.log())
        base.rmdir()
        until(lambda: "Cannot list" in server.log())
        assert (slope(server), server.get("/readyz")) == (1, "ok\n")


def test_a_base_path_is_waited_for(tmp_path):
    with Server(f"--model_base_path={tmp_path / 'later'}", "--model_name=m") as server:
        assert (server.ask("/healthz")[0], server.ask("/readyz")[0]) == (200, 503)
        publish(tmp_path / "later", 3)
        until(lambda: server.ask("/readyz")[0] == 200)
        assert slope(server, "m") == 3


def test_one_model_holds_up_no_other(base, tmp_path):
    slow, broken = models.slow_to_load(tmp_path / "slow/1").parent, tmp_path / "broken"
    without_variables(models.line(broken / "1"))
    with Server(models.config(tmp_path / "c", a=slow, b=broken, c=tmp_path / "absent", d=base)) as server:
        assert server.statuses("a")[1]["state"] == "LOADING"
        assert "still loading" in server.refusal("/v1/models/a:predict", {"inputs": 1}, 503)
        assert "Latest(b)" in server.refusal("/v1/models/b:predict", {"inputs": 1}, 404)
        publish(base, 2)
        until(lambda: slope(server, "d") == 2)
    with Server(models.config(tmp_path / "c", a=slow, d=base), "--load_timeout_in_ms=300") as server:
        assert server.statuses("a")[1]["status"]["error_code"] == "DEADLINE_EXCEEDED"
        until(lambda: server.ask("/readyz")[0] == 200)


@pytest.mark.parametrize(
    ("policy", "live"),
    [
        ("latest {}", {3}),
        ("latest { num_versions: 2 }", {2, 3}),
        ("all {}", {1, 2, 3}),
        ("specific { versions: [1, 2] }", {1, 2}),
    ],
)
def test_policies_and_labels_at_the_start(base, tmp_path, policy, live):
    publish(base, 2)
    publish(base, 3)
    more = f"model_version_policy {{ {policy} }} version_labels {{ key: 'a b' value: {min(live)} }}"
    with Server(models.config(tmp_path / "c", default=(base, more))) as server:
        assert (server.live(), slope(server)) == (live, max(live))
        assert slope(server, f"default/versions/{min(live)}") == slope(server, "default/labels/a%20b") == min(live)


def test_the_config_file_is_followed(base, tmp_path):
    def pinned(version):
        policy = f"model_version_policy {{ specific {{ versions: {version} }} }}"
        return base, f"{policy} version_labels {{ key: 's' value: {version} }}"

    path = tmp_path / "c"
    with Server(models.config(path, a=pinned(1), b=base), "--model_config_file_poll_wait_seconds=0.01") as server:
        path.write_text("model_config_list { config {")
        until(lambda: "the config stays as it was" in server.log())
        assert slope(server, "b") == 1
        models.config(path, a=pinned(2))
        until(lambda: server.statuses("b")[1]["state"] == "END" and "no version 2" in server.log())
        assert "Latest(b)" in server.refusal("/v1/models/b:predict", {"inputs": 1}, 404)
        assert slope(server, "a/labels/s") == 1  # the label waits for its version
        publish(base, 2)
        until(lambda: server.live("a") == {2})
        assert slope(server, "a/labels/s") == 2
        models.config(path, b=base)
        until(lambda: server.live("b") == {2})


def test_warm_up_changes_no_state(zoo_path):
    with Server(zoo_path) as server:
        assert server.predict(signature_name="count", inputs=0) == 1


def test_a_warm_up_file_is_replayed(client, zoo_path, tmp_path):
    folder = shutil.copytree(zoo_path / "7", tmp_path / "base/7")
    (folder / WARM_UP).parent.mkdir()
    examples = {"example_list": {"examples": [{"features": {"feature": {"x": {"float_list": {"value": [1]}}}}}]}}
    task = {"model_spec": {"signature_name": "regress"}, "method_name": "tensorflow/serving/regress"}
    count = ("Predict", {"model_spec": {"signature_name": "count"}}, {"count": np.int64(9)})
    others = [
        ("Classify", {"model_spec": {"signature_name": "classify"}, "input": examples}, None),
        ("Regress", {"model_spec": {"signature_name": "regress"}, "input": examples}, None),
        ("MultiInference", {"tasks": [task], "input": examples}, None),
    ]
    client("write_warm_up", str(folder / WARM_UP), [count, *others])
    for flag, total in (("--num_request_iterations_for_warmup=3", 31), ("--enable_model_warmup=false", 1)):
        with Server(folder.parent, flag) as server:
            assert server.predict(signature_name="count", inputs=0) == total
            assert server.metric("model_warmup_records_read") == (4 if total > 1 else 0)
    for requests, cause in (([count, ("Predict", {}, None)], "record 2"), ([count] * 1001, "more than 1000")):
        client("write_warm_up", str(folder / WARM_UP), requests)
        with Server(folder.parent) as server:
            assert cause in server.failure(7)


def test_a_model_that_refuses_made_up_inputs_is_served(tmp_path):
    with fresh_session() as session:
        text = tf.placeholder(tf.string, [None])
        save(session, tmp_path / "m", {"serving_default": signature({"x": text}, {"y": tf.strings.to_number(text)})})
    with Server(tmp_path / "m") as server:
        assert server.predict(instances=["1.5"]) == [1.5]
        assert "stays cold" in server.log()


@contextlib.contextmanager
def rest_load(server, answers):
    stop = threading.Event()

    def work():
        with server.connect() as connection:
            while not stop.is_set():
                connection.request("POST", "/v1/models/default:predict", json.dumps({"instances": [1]}))
                answers.append(parsed(connection.getresponse()))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for _ in range(2)]
        try:
            yield
        finally:
            stop.set()
        for worker in workers:
            worker.result()


@pytest.mark.parametrize("flags", [[], ["--enable_batching"]], ids=["singly", "batched"])
def test_200_swaps_under_load_lose_no_request_and_keep_no_memory(client, tmp_path, flags):
    sources = [models.line(tmp_path / str(slope), slope, ballast=2 << 20) for slope in range(2)]
    base, answers = tmp_path / "base", []

    def swap(version):
        shutil.copytree(sources[version % 2], base / "draft")
        (base / "draft").rename(base / str(version))
        until(lambda: f"version {version - 1} is unloaded" in server.log())
        shutil.rmtree(base / str(version - 1))

    shutil.copytree(sources[0], base / "0")
    with Server(base, "--file_system_poll_wait_seconds=0.004", *flags) as server:
        client("start_load", server.target, {"model_spec": {"name": "default"}}, {"x": np.float32([1])})
        with rest_load(server, answers):
            until(lambda: server.metric("request_latency_count", entrypoint="GRPC") > 2000 and len(answers) > 2000)
            before = server.resident_bytes()
            for version in range(1, 201):
                swap(version)
            if "HEADRACE_SANITIZER" not in os.environ:  # a sanitizer keeps what is freed
                until(lambda: server.resident_bytes() <= 1.1 * before, 5)
        assert set(client("stop_load")) == {"OK"}
    assert {json.dumps(answer) for answer in answers} == {f'[200, {{"predictions": [{y}]}}]' for y in (1.0, 2.0)}
