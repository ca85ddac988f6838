// A gRPC server whose Predict does nothing: the most that `headrace serve` could hope for.
//
// usage: serving_null PORT THREADS
#include <grpcpp/grpcpp.h>

#include <string>
#include <thread>
#include <vector>

#include "headrace/proto/serving.grpc.pb.h"

using tensorflow::serving::PredictionService;
using tensorflow::serving::PredictRequest;
using tensorflow::serving::PredictResponse;

namespace {

struct Call {
  Call(PredictionService::AsyncService& service, grpc::ServerCompletionQueue& queue) {
    service.RequestPredict(&context, &request, &writer, &queue, &queue, this);
  }

  grpc::ServerContext context;
  PredictRequest request;
  grpc::ServerAsyncResponseWriter<PredictResponse> writer{&context};
  bool is_answered = false;
};

void Answer(PredictionService::AsyncService& service, grpc::ServerCompletionQueue& queue) {
  for (int i = 0; i < 16; ++i) new Call(service, queue);
  bool ok = false;
  for (void* tag = nullptr; queue.Next(&tag, &ok);) {
    auto* call = static_cast<Call*>(tag);
    if (!ok || std::exchange(call->is_answered, true)) {
      delete call;
      continue;
    }
    new Call(service, queue);
    call->writer.Finish({}, grpc::Status::OK, call);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  PredictionService::AsyncService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(std::string("127.0.0.1:") + argv[1], grpc::InsecureServerCredentials());
  builder.RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  std::vector<std::jthread> threads(std::stoi(argv[2]));
  for (std::jthread& thread : threads) thread = std::jthread([&] { Answer(service, *queue); });
}
