"""Feeding and fetching by DLPack. NumPy is the other library, and virtual devices stand for GPUs."""

import contextlib
import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import headrace as tf

TYPES = [np.float16, np.float32, np.float64, np.int8, np.int64, np.uint8, np.uint32, np.bool_, np.complex64]
EXTENSION_DEVICE = 12

pytestmark = pytest.mark.skipif(tf.test.is_gpu_available(), reason="these count on a machine without a GPU")


@pytest.fixture(autouse=True)
def graph(monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "2")
    monkeypatch.delenv("HEADRACE_SPREAD", raising=False)
    with tf.Graph().as_default():
        yield


class Foreign:
    """An array that has DLPack and nothing else. It may claim another device, by DLPack's number."""

    def __init__(self, array, device_type=None):
        self.array, self.device_type = array, device_type

    def __dlpack_device__(self):
        return (self.device_type, 7) if self.device_type else self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        self.stream = options.pop("stream", None)
        capsule = self.array.__dlpack__(**({} if self.device_type else options))
        if self.device_type:
            prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            (ctypes.c_int32 * 2).from_address(address + 8)[:] = self.__dlpack_device__()
        return capsule


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def doubler(device, dtype=tf.float32, on_device=True):
    x = tf.placeholder(dtype, name="x")
    return tf.Session(device=device).make_callable(x + x, [x], on_device=on_device)


@pytest.mark.parametrize("kind", [Foreign, Unversioned])
@pytest.mark.parametrize("dtype", TYPES)
def test_an_array_goes_in_and_comes_out(kind, dtype):
    x = tf.placeholder(dtype)
    copy = tf.Session(device="cpu").make_callable(tf.identity(x), [x], on_device=True)
    for array in (np.arange(6).reshape(2, 1, 3).astype(dtype), np.ones((), dtype), np.ones((0, 2), dtype)):
        result = copy(kind(array))
        assert (result.shape, result.dtype, result.device) == (array.shape, array.dtype, "/device:CPU:0")
        np.testing.assert_array_equal(np.from_dlpack(kind(result)), array, strict=True)


def test_nothing_is_copied():
    x, array = tf.placeholder(tf.float32), np.zeros(4, np.float32)

    def overwrite():
        array[:] = 5
        return np.float32(1)

    y = x * tf.py_func(overwrite, [], tf.float32)
    result = tf.Session(device="cpu").make_callable(y, [x], on_device=True)(Foreign(array))
    assert result.numpy().tolist() == [5] * 4
    assert np.shares_memory(np.from_dlpack(result), result.numpy())
    assert not np.shares_memory(np.from_dlpack(result, copy=True), result.numpy())


@pytest.mark.parametrize("kind", [Foreign, Unversioned])
@pytest.mark.parametrize("step", [1, 2], ids=["fed", "refused"])
def test_a_feed_is_given_back(kind, step):
    array, double = np.ones(4, np.float32)[::step], doubler("gpu")
    alive = weakref.ref(array)
    with contextlib.suppress(ValueError):
        double(kind(array))
    del array
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_result_stays_on_its_gpu_and_can_be_fed_anywhere(dtype):
    result = doubler("gpu:1", dtype)([[1, 2]])
    gc.collect()  # its session is gone
    assert (result.shape, result.dtype, result.__dlpack_device__()) == ((1, 2), dtype, (EXTENSION_DEVICE, 1))
    for device in ("cpu", "gpu:0", "gpu:1"):
        assert doubler(device, dtype)(result).numpy().tolist() == [[4, 8]]
        assert doubler(device, dtype, on_device=False)(Foreign(result)).tolist() == [[4, 8]]
    assert np.asarray(result).tolist() == [[2, 4]]


def test_later_runs_leave_a_result_alone():
    double = doubler("gpu")
    results = [double([1.0])]
    for _ in range(6):
        results.append(double(results[-1]))
    assert [result.numpy().item() for result in results] == [2, 4, 8, 16, 32, 64, 128]


def test_another_library_gets_only_a_copy_of_virtual_memory():
    result = doubler("gpu")([1, 2])
    with pytest.raises((RuntimeError, BufferError), match="device"):
        np.from_dlpack(result)
    assert np.from_dlpack(result, device="cpu").tolist() == [2, 4]
    with pytest.raises(BufferError, match="copied to the host"):
        np.from_dlpack(result, device="cpu", copy=False)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(result, copy=False)


def test_what_dlpack_cannot_describe_comes_as_usual():
    text, nothing = tf.Session().make_callable([tf.constant(b"text"), tf.no_op()], on_device=True)()
    assert (text, nothing) == (b"text", None)


def test_a_loaded_model_takes_such_feeds(tmp_path):
    y = -tf.placeholder(tf.float32, [2], "x")
    tf.io.write_graph(y.graph, str(tmp_path), "negate.pb", as_text=False)
    (result,) = tf.load(tmp_path / "negate.pb")(doubler("gpu")([1, 2])).values()
    assert result.tolist() == [-2, -4]


@pytest.mark.parametrize(
    ("feed", "error", "message"),
    [
        (Foreign(np.ones((2, 3), np.float32).T), ValueError, "not C-contiguous"),
        (Foreign(np.ones(9, np.uint8)[1:].view(np.float32)), ValueError, "not aligned"),
        (Foreign(np.ones(2)), TypeError, "which has type float32: it has type float64"),
        (Foreign(np.ones(2, np.float32), device_type=10), ValueError, "neither the CPU nor a CUDA GPU"),
        (Foreign(np.ones(2, np.float32), EXTENSION_DEVICE), ValueError, "neither the CPU nor a CUDA GPU"),
    ],
)
def test_what_cannot_be_borrowed_is_refused(feed, error, message):
    double = doubler("gpu")
    with pytest.raises(error, match=f"Cannot feed this Foreign to 'x:0'.*{message}"):
        double(feed)
    assert double([1]).numpy() == [2]


def test_a_cuda_array_is_asked_for_on_the_default_stream_and_needs_its_gpu():
    feed = Foreign(np.ones(2, np.float32), device_type=2)
    with pytest.raises(ValueError, match=r"Cannot feed .*GPU"):
        doubler("gpu")(feed)
    assert feed.stream == 1


def test_a_result_is_not_converted_unasked():
    with pytest.raises(TypeError, match="it has type float32"):
        doubler("gpu", tf.float64)(doubler("gpu")([1]))
    x = tf.placeholder(tf.float32, [3])
    with pytest.raises(ValueError, match=r"Cannot feed value of shape \(1,\)"):
        tf.Session().run(-x, {x: doubler("gpu")([1])})


def test_what_numpy_can_convert_is_still_fed():
    class Convertible(Foreign):
        def __array__(self, dtype=None, copy=None):
            return np.array(self.array, dtype, copy=copy)

    assert doubler("cpu", on_device=False)(Convertible(np.arange(4)[::2])).tolist() == [0, 4]
