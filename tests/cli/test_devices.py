"""`headrace devices`, and the choice of a device for `headrace run`."""

import re
import subprocess
from pathlib import Path

import pytest

XOR = [Path(__file__).parents[2] / "examples/xor.pbtxt", "--feed", "x=[[0,1],[1,1]]", "--fetch", "y"]


def machine(virtual):
    return {"CUDA_VISIBLE_DEVICES": "", "HEADRACE_VIRTUAL_GPUS": str(virtual)}


def test_devices_says_why_there_is_no_gpu(program):
    cpu, reason = program("devices", env=machine(0)).splitlines()
    assert cpu.startswith("/device:CPU:0 ")
    assert re.match(r"No GPU: .*(CUDA|driver)", reason)


def test_a_virtual_device_is_listed_but_is_no_gpu(program):
    _, *virtual, reason = program("devices", env=machine(2)).splitlines()
    assert [line.split()[0] for line in virtual] == ["/device:GPU:0", "/device:GPU:1"]
    assert all(line.endswith("not a GPU)") for line in virtual)
    assert reason.startswith("No GPU: ")


def test_devices_refuses_a_senseless_environment(program):
    assert "HEADRACE_VIRTUAL_GPUS" in program("devices", env=machine("many"), code=1)


@pytest.mark.parametrize(
    ("device", "used"),
    [(None, "0"), ("gpu", "0"), ("gpu:1", "1"), ("/gpu:1", "1"), ("/device:GPU:1", "1"), ("cpu", ""), ("CPU:0", "")],
)
def test_run_uses_the_device(built, headrace, device, used):
    command = [built / "cli/headrace", "run", *XOR, *(["--device", device] if device else [])]
    done = subprocess.run(
        command, env={**machine(2), "HEADRACE_DEBUG": "2"}, capture_output=True, text=True, check=True
    )
    assert done.stdout == headrace(*XOR, env=machine(0))
    assert set(re.findall(r"GPU:(\d)", done.stderr)) == set(used)


@pytest.mark.parametrize(
    ("virtual", "device", "named"), [(0, "gpu", "gpu:0"), (1, "gpu:1", "gpu:1"), (1, "tpu", "tpu")]
)
def test_run_refuses_a_device_that_is_absent(headrace, virtual, device, named):
    assert named in headrace(*XOR, "--device", device, env=machine(virtual), code=1).lower()


def test_the_precision_reaches_the_device(headrace, b, tmp_path):
    b.op("MatMul", b.placeholder("x", shape=[1, 1]), [[1.0]], name="y")
    arguments = [b.save(tmp_path / "product.pb"), "--feed", "x=[[257]]"]
    assert headrace(*arguments, "--gpu-precision", "tf32", env=machine(1)).endswith("[[257]]\n")
    assert headrace(*arguments, "--gpu-precision", "bfloat16", env=machine(1)).endswith("[[256]]\n")
    assert "bfloat16" in headrace(*arguments, "--gpu-precision", "int8", code=2)
