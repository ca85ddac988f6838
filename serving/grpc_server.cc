#include "serving/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <array>
#include <atomic>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/hosts.h"
#include "headrace/proto/serving.grpc.pb.h"
#include "serving/executor.h"
#include "serving/log.h"
#include "serving/metrics.h"
#include "serving/text.h"

namespace hr::serving {

struct GrpcServer::State {
  Service& service;
  Executor inferences;
  Executor reloads{1, 16};  // they wait for loads, and so have a slot of their own

  pb::PredictionService::AsyncService predictions;
  pb::ModelService::AsyncService models;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;

  std::atomic<int> calls = 0;                // under way
  std::atomic<int64_t> last_call_ended = 0;  // in nanoseconds of Unix time; 0 until it drains
  std::atomic<bool> has_shut_down = false;
};

namespace {

// What the completion queue gives back.
using Tag = std::function<void(bool ok)>;

// One call, from the wait for it to its end, when it deletes itself.
template <class Request, class Response>
class Rpc {
 public:
  struct Method {
    GrpcServer::State& server;
    std::function<void(Rpc&)> await;
    void (*handle)(GrpcServer::State&, Rpc&);
  };

  // Serves a method from now on. `handle` must see to it that Finish is called.
  template <class Stub, class Await>
  static void Serve(GrpcServer::State& server, Stub& stub, Await await, void (*handle)(GrpcServer::State&, Rpc&)) {
    const auto* method =
        new Method{server,
                   [&stub, await, queue = server.queue.get()](Rpc& rpc) {
                     (stub.*await)(&rpc.context, &rpc.request, &rpc.writer_, queue, queue, &rpc.arrived_);
                   },
                   handle};
    for (int i = 0; i < server.inferences.slots(); ++i) new Rpc(*method);
  }

  void Finish(const absl::Status& status) {
    if (status.ok()) return writer_.Finish(response, grpc::Status::OK, &finished_);
    writer_.FinishWithError({static_cast<grpc::StatusCode>(status.code()), Presentable(status.message())}, &finished_);
  }

  grpc::ServerContext context;
  // A small call's messages would otherwise take some thirty allocations.
  alignas(8) std::array<char, 2048> first_block;
  google::protobuf::Arena arena{first_block.data(), first_block.size()};
  Request& request = *google::protobuf::Arena::Create<Request>(&arena);
  Response& response = *google::protobuf::Arena::Create<Response>(&arena);
  Caller caller;

 private:
  explicit Rpc(const Method& method) : method_(method) {
    context.AsyncNotifyWhenDone(&done_);
    method.await(*this);
  }

  void OnArrival(bool ok) {
    if (!ok) return delete this;  // the server is shutting down
    ++method_.server.calls;
    new Rpc(method_);
    caller.start = absl::Now();
    if (context.raw_deadline().tv_sec != INT64_MAX) caller.deadline = absl::FromChrono(context.deadline());
    method_.handle(method_.server, *this);
  }

  void Release() {
    if (--holds_ > 0) return;
    if (method_.server.last_call_ended != 0) method_.server.last_call_ended = absl::GetCurrentTimeNanos();
    --method_.server.calls;
    delete this;
  }

  const Method& method_;
  grpc::ServerAsyncResponseWriter<Response> writer_{&context};
  std::atomic<int> holds_ = 2;
  Tag arrived_ = [this](bool ok) { OnArrival(ok); };
  Tag finished_ = [this](bool) { Release(); };
  Tag done_ = [this](bool) {
    if (context.IsCancelled()) caller.cancellation.Cancel();
    Release();
  };
};

const pb::ModelSpec& SpecOf(const auto& request) { return request.model_spec(); }
const pb::ModelSpec& SpecOf(const pb::MultiInferenceRequest& request) {
  return request.tasks().empty() ? pb::ModelSpec::default_instance() : request.tasks(0).model_spec();
}

template <Api kApi, class Request, class Response>
void Infer(GrpcServer::State& server, Rpc<Request, Response>& rpc) {
  rpc.caller.api = kApi;
  const auto bytes = [&] { return static_cast<int64_t>(rpc.request.ByteSizeLong()); };
  server.inferences.Submit(bytes, [&service = server.service, &rpc](const absl::Status& admitted) {
    const auto finish = [&rpc](const absl::Status& status) {
      CountRequest(rpc.caller, status.code());
      rpc.Finish(status);
    };
    if (!admitted.ok()) {
      service.models().Find(SpecOf(rpc.request), rpc.caller).IgnoreError();  // so that it is counted under its model
      finish(admitted);
    } else if constexpr (kApi == Api::kMultiInference) {
      finish(service.MultiInference(rpc.request, rpc.caller, rpc.response));
    } else {
      service.Infer(rpc.request, rpc.response, rpc.caller, finish);
    }
  });
}

// A peer is such as "ipv4:127.0.0.1:4711", "ipv6:%5B::1%5D:4711" or "unix:".
bool MayReload(const grpc::ServerContext& context) {
  const std::string peer = PercentDecoded(context.peer());
  std::string_view address = std::string_view(peer).substr(0, peer.rfind(':'));
  const bool is_ip = absl::ConsumePrefix(&address, "ipv4:") || absl::ConsumePrefix(&address, "ipv6:[");
  if (is_ip ? IsLoopback(absl::StripSuffix(address, "]")) : peer.starts_with("unix")) return true;
  // A certificate is asked for only if it is also going to be verified.
  const std::shared_ptr<const grpc::AuthContext> auth = context.auth_context();
  return auth != nullptr && !auth->FindPropertyValues("x509_pem_cert").empty();
}

void Reload(GrpcServer::State& server, Rpc<pb::ReloadConfigRequest, pb::ReloadConfigResponse>& rpc) {
  if (!MayReload(rpc.context)) {
    Log("warning: a config from ", PercentDecoded(rpc.context.peer()), " was refused");
    return rpc.Finish(absl::PermissionDeniedError(
        "A config is accepted only over loopback, or from a client with a verified certificate"));
  }
  server.reloads.Submit([] { return int64_t{0}; },
                        [&service = server.service, &rpc](const absl::Status& admitted) {
                          rpc.response.mutable_status();
                          rpc.Finish(admitted.ok() ? service.Reload(rpc.request.config(), rpc.caller) : admitted);
                        });
}

void ServeMethods(GrpcServer::State& s) {
  using Predictions = pb::PredictionService::AsyncService;
  using Models = pb::ModelService::AsyncService;
  Rpc<pb::PredictRequest, pb::PredictResponse>::Serve(s, s.predictions, &Predictions::RequestPredict,
                                                      Infer<Api::kPredict>);
  Rpc<pb::ClassificationRequest, pb::ClassificationResponse>::Serve(s, s.predictions, &Predictions::RequestClassify,
                                                                    Infer<Api::kClassify>);
  Rpc<pb::RegressionRequest, pb::RegressionResponse>::Serve(s, s.predictions, &Predictions::RequestRegress,
                                                            Infer<Api::kRegress>);
  Rpc<pb::MultiInferenceRequest, pb::MultiInferenceResponse>::Serve(
      s, s.predictions, &Predictions::RequestMultiInference, Infer<Api::kMultiInference>);
  Rpc<pb::GetModelMetadataRequest, pb::GetModelMetadataResponse>::Serve(
      s, s.predictions, &Predictions::RequestGetModelMetadata,
      [](GrpcServer::State& server, auto& rpc) { rpc.Finish(server.service.GetMetadata(rpc.request, rpc.response)); });
  Rpc<pb::GetModelStatusRequest, pb::GetModelStatusResponse>::Serve(
      s, s.models, &Models::RequestGetModelStatus, [](GrpcServer::State& server, auto& rpc) {
        rpc.Finish(server.service.models().GetStatus(rpc.request.model_spec(), rpc.response));
      });
  Rpc<pb::ReloadConfigRequest, pb::ReloadConfigResponse>::Serve(s, s.models, &Models::RequestHandleReloadConfigRequest,
                                                                Reload);
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const std::optional<pb::SSLConfig>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(tls->client_verify()
                                                ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                                : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = tls->custom_ca();
  options.pem_key_cert_pairs.push_back({tls->server_key(), tls->server_cert()});
  return grpc::SslServerCredentials(options);
}

absl::Status AddArguments(const Options& options, grpc::ServerBuilder& builder) {
  const auto as_int = [](int64_t number) { return static_cast<int>(std::min<int64_t>(number, INT32_MAX)); };
  // Of two values for one key, the first counts.
  for (const std::string_view item : absl::StrSplit(options.grpc_channel_arguments, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(item, absl::MaxSplits('=', 1));
    HR_REQUIRE(!sides.second.empty(), "--grpc_channel_arguments takes KEY=VALUE, but got '", item, "'");
    int number = 0;
    absl::SimpleAtoi(sides.second, &number) ? builder.AddChannelArgument(sides.first, number)
                                            : builder.AddChannelArgument(sides.first, sides.second);
  }
  builder.SetMaxReceiveMessageSize(as_int(options.max_request_bytes));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, as_int(options.client_timeout_in_ms));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // a second server must fail, and not take half the calls
  return absl::OkStatus();
}

}  // namespace

GrpcServer::GrpcServer(Service& service)
    : state_(
          new State{service, {SlotsFor(service.options().grpc_max_threads), service.options().max_queued_requests}}) {}

GrpcServer::~GrpcServer() = default;

absl::Status GrpcServer::Start(const std::vector<std::string>& addresses, const std::optional<pb::SSLConfig>& tls) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  HR_RETURN_IF_ERROR(AddArguments(state_->service.options(), builder));
  for (const std::string& address : addresses) builder.AddListeningPort(address, CredentialsOf(tls));
  builder.RegisterService(&state_->predictions).RegisterService(&state_->models);
  state_->queue = builder.AddCompletionQueue();
  state_->server = builder.BuildAndStart();
  if (state_->server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("Cannot serve gRPC on ", absl::StrJoin(addresses, " and "),
                     tls ? ". Are the key and the certificates in --ssl_config_file valid PEM?" : ""));
  }
  SetServing(state_->service.is_ready());
  ServeMethods(*state_);
  for (int i = 0; i < state_->inferences.slots() + state_->reloads.slots() + 1; ++i) {
    std::thread([&queue = *state_->queue] {
      bool ok = false;
      for (void* tag = nullptr; queue.Next(&tag, &ok);)
        Tag (*static_cast<Tag*>(tag))(ok);  // it may delete its original
    }).detach();
  }
  return absl::OkStatus();
}

void GrpcServer::SetServing(bool is_serving) {
  for (const char* name : {"", "ModelService", "PredictionService", pb::ModelService::service_full_name(),
                           pb::PredictionService::service_full_name()}) {
    state_->server->GetHealthCheckService()->SetServingStatus(name, is_serving);
  }
}

void GrpcServer::Drain() {
  state_->last_call_ended = absl::GetCurrentTimeNanos();
  std::thread([&state = *state_] {
    state.server->Shutdown();
    state.has_shut_down = true;
  }).detach();
}

// A client that watches the server's health, or that has frozen, would hold up the shutdown for ever.
bool GrpcServer::IsDrained() const {
  const absl::Duration quiet = absl::Now() - absl::FromUnixNanos(state_->last_call_ended);
  return state_->has_shut_down || (state_->calls == 0 && quiet > absl::Seconds(1));
}

}  // namespace hr::serving
