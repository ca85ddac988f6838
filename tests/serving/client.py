"""TF Serving's own gRPC client. It runs where the peers are installed, and takes pickled calls on stdin."""

import collections
import importlib
import os
import pickle
import sys
import threading
import traceback

import grpc
import tensorflow as tf
from google.protobuf import descriptor_pool, json_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_log_pb2, prediction_service_pb2_grpc

REQUESTS = {
    "Predict": "predict_pb2.PredictRequest",
    "Classify": "classification_pb2.ClassificationRequest",
    "Regress": "regression_pb2.RegressionRequest",
    "MultiInference": "inference_pb2.MultiInferenceRequest",
    "GetModelMetadata": "get_model_metadata_pb2.GetModelMetadataRequest",
    "GetModelStatus": "get_model_status_pb2.GetModelStatusRequest",
    "HandleReloadConfigRequest": "model_management_pb2.ReloadConfigRequest",
}


def open_channel(target, tls=None):
    options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
    if tls is None:
        return grpc.insecure_channel(target, options)
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(*tls), options)


def stub_of(channel, method):
    stubs = prediction_service_pb2_grpc.PredictionServiceStub(channel), model_service_pb2_grpc.ModelServiceStub(channel)
    return next(getattr(stub, method) for stub in stubs if hasattr(stub, method))


def message(method, fields, tensors=None):
    module, name = REQUESTS[method].split(".")
    request = json_format.ParseDict(
        fields, getattr(importlib.import_module(f"tensorflow_serving.apis.{module}"), name)()
    )
    for key, array in (tensors or {}).items():
        request.inputs[key].CopyFrom(tf.make_tensor_proto(array))
    return request


def call(target, method, fields, tensors=None, timeout=60, tls=None):
    """Gives the code's name, and the error's message or else the response, whose outputs are also under "arrays"."""
    with open_channel(target, tls) as channel:
        try:
            response = stub_of(channel, method)(message(method, fields, tensors), timeout=timeout)
        except grpc.RpcError as error:
            return error.code().name, error.details()
    answer = json_format.MessageToDict(response, preserving_proto_field_name=True)
    if method == "Predict":
        answer["arrays"] = {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
    return "OK", answer


def call_with_bytes(target, path, request):
    with open_channel(target) as channel:
        try:
            channel.unary_unary(path)(request, timeout=60)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def health(target, service):
    with open_channel(target) as channel:
        response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=60)
    return response.ServingStatus.Name(response.status)


def reflect(target):
    """The methods of each service, from descriptors that must be whole."""
    with open_channel(target) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = descriptor_pool.DescriptorPool(database)
        ours = [name for name in database.get_services() if name.startswith("tensorflow.")]
        return {name: {method.name for method in pool.FindServiceByName(name).methods} for name in ours}


def write_warm_up(path, requests):
    kinds = {"Predict": "predict", "Classify": "classify", "Regress": "regress", "MultiInference": "multi_inference"}
    with tf.io.TFRecordWriter(path) as writer:
        for method, fields, tensors in requests:
            log = prediction_log_pb2.PredictionLog()
            getattr(log, f"{kinds[method]}_log").request.CopyFrom(message(method, fields, tensors))
            writer.write(log.SerializeToString())


loads = []


def start_load(target, fields, tensors, threads=2, once=False):
    """Predicts over and over until `stop_load`, which counts the codes."""
    stop, codes = threading.Event(), []

    def work():
        with open_channel(target) as channel:
            predict, request = stub_of(channel, "Predict"), message("Predict", fields, tensors)
            while True:
                codes.append(predict.future(request, timeout=120).code().name)
                if once or stop.is_set():
                    return

    workers = [threading.Thread(target=work, daemon=True) for _ in range(threads)]
    loads.append((stop, workers, codes))
    for worker in workers:
        worker.start()


def stop_load():
    stop, workers, codes = loads.pop()
    stop.set()
    for worker in workers:
        worker.join()
    return dict(collections.Counter(codes))


def main():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        function, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            reply = globals()[function](*arguments, **options), None
        except Exception:
            reply = None, traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()
    os._exit(0)  # grpcio's finalizers can hang


if __name__ == "__main__":
    main()
