#include "distributed/server.h"

#include <grpcpp/server.h>

#include <algorithm>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/device_name.h"
#include "core/hosts.h"
#include "distributed/worker.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"

namespace hr::distributed {
namespace {

class GrpcServer final : public Server, grpc::CallbackGenericService {
 public:
  explicit GrpcServer(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {}
  ~GrpcServer() override { Stop(); }

  absl::Status Listen(Task& self, const std::string& host, const Security& security) {
    grpc::ServerBuilder builder;
    Link::Configure(builder);
    int port = 0;
    builder.AddListeningPort(self.address, security.ForListening(), &port).RegisterCallbackGenericService(this);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::UnavailableError(
          absl::StrCat("Cannot listen as ", self.Describe(), ". Is the port taken, or the address another machine's?"));
    }
    self.address = absl::StrCat(host, ":", port);
    target_ = "grpc://" + self.address;
    return absl::OkStatus();
  }

  std::string target() const override { return target_; }
  bool Join(absl::Duration timeout) override { return worker_->AwaitExit(timeout); }

  void Stop() override {
    std::call_once(stopped_, [this] {
      worker_->Stop();
      // Links never end by themselves. The moment is for the last replies.
      if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(50));
      server_.reset();
    });
  }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* context) override {
    return Link::Answer(*context, worker_->NewListener());
  }

  std::shared_ptr<Worker> worker_;
  std::unique_ptr<grpc::Server> server_;
  std::string target_;
  std::once_flag stopped_;
};

absl::StatusOr<std::vector<Task>> TasksOf(const ClusterSpec& cluster) {
  std::vector<Task> tasks;
  for (const auto& [job, addresses] : cluster) {
    HR_REQUIRE(DeviceName::Parse("/job:" + job).value_or(DeviceName()).job == job && !job.empty(), "'", job,
               "' cannot be the name of a job");
    for (const auto& [index, address] : addresses) {
      HR_REQUIRE(index >= 0, "The job '", job, "' has a task ", index);
      HR_RETURN_IF_ERROR(ParseAddress(address).status());
      tasks.push_back({job, index, address});
    }
  }
  return tasks;
}

using Json = google::protobuf::Value;

const Json& Member(const Json& object, const char* key) {
  const auto found = object.struct_value().fields().find(key);
  return found != object.struct_value().fields().end() ? found->second : Json::default_instance();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> StartServer(const ServerOptions& options) {
  HR_ASSIGN_OR_RETURN(std::vector<Task> tasks, TasksOf(options.cluster));
  const auto is_self = [&](const Task& task) {
    return (options.job.empty() || task.job == options.job) && (options.task < 0 || task.index == options.task);
  };
  const auto matches = std::ranges::count_if(tasks, is_self);
  HR_REQUIRE(
      matches == 1, matches == 0 ? "There is no such task" : "Say which task this is", ": the job is '", options.job,
      "' and the index ", options.task < 0 ? "open" : absl::StrCat(options.task), ", and the cluster has ",
      tasks.empty() ? "no tasks"
                    : absl::StrJoin(tasks, ", ", [](std::string* text, const Task& task) { *text += task.name(); }));
  HR_REQUIRE(options.session.target.empty(), "A task's own session cannot have a target");
  Task& self = *std::ranges::find_if(tasks, is_self);
  HR_ASSIGN_OR_RETURN(const Security security, Security::FromEnvironment());
  HR_ASSIGN_OR_RETURN(const Endpoint endpoint, ParseAddress(self.address));
  HR_ASSIGN_OR_RETURN(const std::vector<std::string> addresses, AddressesOf(endpoint.host));
  if (!std::ranges::all_of(addresses, IsLoopback) && !options.insecure && !security.allows_exposure()) {
    return absl::PermissionDeniedError(absl::StrCat(
        self.Describe(),
        " would run any graph for anybody who can reach it. Give every task and client the same secret in ",
        "HEADRACE_CLUSTER_TOKEN, or set HEADRACE_TLS_KEY, HEADRACE_TLS_CERT and HEADRACE_TLS_CA. On a network that ",
        "you trust, HEADRACE_INSECURE=1 or --insecure does without."));
  }
  const auto worker = std::make_shared<Worker>(options.session, security);
  auto server = std::make_unique<GrpcServer>(worker);
  HR_RETURN_IF_ERROR(
      worker->Open([&]() -> absl::Status { return server->Listen(self, endpoint.host, security); }, self, tasks));
  return server;
}

absl::StatusOr<ServerOptions> ReadTfConfig(const std::string& json) {
  Json config;
  HR_REQUIRE(
      google::protobuf::util::JsonStringToMessage(json, &config).ok() && Member(config, "cluster").has_struct_value(),
      "TF_CONFIG must be a JSON object with a 'cluster' and a 'task'");
  ServerOptions options;
  for (const auto& [job, tasks] : Member(config, "cluster").struct_value().fields()) {
    std::map<int, std::string>& addresses = options.cluster[job];
    HR_REQUIRE(tasks.has_list_value() || tasks.has_struct_value(), "TF_CONFIG: the job '", job,
               "' must list addresses");
    for (const Json& address : tasks.list_value().values()) addresses.emplace(addresses.size(), address.string_value());
    for (const auto& [key, address] : tasks.struct_value().fields()) {
      int index = 0;
      HR_REQUIRE(absl::SimpleAtoi(key, &index), "TF_CONFIG: the job '", job, "' has a task '", key, "'");
      addresses[index] = address.string_value();
    }
  }
  options.job = Member(Member(config, "task"), "type").string_value();
  const Json& index = Member(Member(config, "task"), "index");
  const std::string digits = index.has_number_value() ? absl::StrCat(index.number_value()) : index.string_value();
  HR_REQUIRE(index.kind_case() == Json::KIND_NOT_SET || (absl::SimpleAtoi(digits, &options.task) && options.task >= 0),
             "TF_CONFIG: the task's index must be a whole number");
  return options;
}

}  // namespace hr::distributed
