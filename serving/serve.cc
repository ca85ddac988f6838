// The life of a server: it starts, follows its config file, and drains when it is told to end.
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "core/hosts.h"
#include "graph/plugin.h"
#include "serving/address.h"
#include "serving/grpc_server.h"
#include "serving/log.h"
#include "serving/rest.h"

HR_PLUGIN();

namespace hr::serving {
namespace {

constexpr int kUsualRestPort = 8501;
// A client that finds the port open expects the models to be there, but a slow one must not hold up the others.
constexpr absl::Duration kLongestWaitForOthers = absl::Seconds(3);

// No thread is interrupted by the signals that end the server: the main one asks for them.
class Signals {
 public:
  Signals() {
    std::signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set_);
    sigaddset(&set_, SIGTERM);
    sigaddset(&set_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  bool Arrive(absl::Duration within) const {
    const timespec time = absl::ToTimespec(within);
    return sigtimedwait(&set_, nullptr, &time) > 0;
  }

 private:
  sigset_t set_ = {};
};

void TuneProcess() {
  // By default glibc raises this with each large block that is freed, and then keeps old weights in every thread's
  // heap.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // Each connection takes a file.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Its parts have threads that never end, since a load cannot be interrupted. So it is never destroyed.
class Server {
 public:
  explicit Server(const Options& options) : settings_{options} {}

  absl::Status Run() {
    HR_RETURN_IF_ERROR(Prepare());
    Service& service = *(service_ = std::make_unique<Service>(settings_));
    service.models().Configure(setups_);
    const absl::Time start = absl::Now();
    std::optional<absl::Status> outcome;
    while (!(outcome = service.models().Outcome()) && (absl::Now() - start < kLongestWaitForOthers || !FirstLive())) {
      if (signals_.Arrive(absl::Milliseconds(1))) return absl::OkStatus();
    }
    // One model that was named by its own path is not waited for: somebody is waiting for the error.
    if (outcome && setups_.size() == 1 && !setups_[0].is_versioned) HR_RETURN_IF_ERROR(*outcome);
    UpdateReadiness();
    HR_RETURN_IF_ERROR(Listen());
    do {
      FollowConfigFile();
      UpdateReadiness();
      ShowExample();
    } while (!signals_.Arrive(absl::Milliseconds(50)));
    Drain();
    return absl::OkStatus();
  }

 private:
  const Options& options() const { return settings_.options; }

  // Finds every mistake that can be found before a model is loaded.
  absl::Status Prepare() {
    const bool has_only_path = options().model_config_file.empty() && options().model_base_path.empty();
    HR_REQUIRE(!has_only_path || !options().path.empty(), "Name a model: give a PATH, --model_base_path or ",
               "--model_config_file");
    HR_REQUIRE(options().port > 0 || !options().grpc_socket_path.empty(), "--port=0 needs --grpc_socket_path");
    rest_port_ = options().rest_api_port.value_or(has_only_path ? kUsualRestPort : 0);
    HR_REQUIRE(rest_port_ == 0 || rest_port_ != options().port, "--port and --rest_api_port are both ", rest_port_);
    HR_ASSIGN_OR_RETURN(setups_, ReadSetups(options()));
    HR_ASSIGN_OR_RETURN(settings_.session, ReadSessionOptions(options()));
    HR_ASSIGN_OR_RETURN(settings_.batching, ReadBatching(options().batching_parameters_file));
    if (!options().enable_batching && !options().batching_parameters_file.empty())
      Log("warning: --batching_parameters_file has no effect without --enable_batching");
    HR_ASSIGN_OR_RETURN(metrics_route_, ReadMetricsRoute(options().monitoring_config_file));
    HR_ASSIGN_OR_RETURN(tls_, ReadTls(options().ssl_config_file));
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> addresses, AddressesOf(options().host));
    address_ = addresses[0];
    for (const int port : {options().port, rest_port_}) {
      if (port > 0) HR_RETURN_IF_ERROR(CheckPort(address_, port));
    }
    TuneProcess();
    return absl::OkStatus();
  }

  absl::Status Listen() {
    std::vector<std::string> addresses;
    if (options().port > 0) addresses.push_back(WithPort(address_, options().port));
    if (!options().grpc_socket_path.empty()) addresses.push_back("unix:" + options().grpc_socket_path);
    grpc_ = std::make_unique<GrpcServer>(*service_);
    HR_RETURN_IF_ERROR(grpc_->Start(addresses, tls_));
    if (rest_port_ > 0) {
      rest_ = std::make_unique<Rest>(*service_, metrics_route_);
      http_ = std::make_unique<HttpServer>(options(), [this](const auto& exchange) { rest_->Handle(exchange); });
      HR_RETURN_IF_ERROR(http_->Start(address_, rest_port_, rest_->slots() + 1));
    }
    for (const std::string& address : addresses) Log("serving gRPC on ", address, tls_ ? ", with TLS" : "");
    if (rest_port_ > 0) Log("serving REST on ", WithPort(address_, rest_port_), tls_ ? ", WITHOUT TLS" : "");
    Log(IsLoopback(address_) ? "listening on loopback only. To let other machines in, add --host 0.0.0.0"
                             : "listening beyond loopback: whoever can reach these ports can call the models");
    return absl::OkStatus();
  }

  SharedServable FirstLive() const {
    for (const auto& [name, versions] : service_->models().List()) {
      if (const Versions::Live live = versions->live(); !live.empty()) return live.rbegin()->second;
    }
    return nullptr;
  }

  // A model that has failed does not keep clients from the others, and neither does a later load.
  void UpdateReadiness() {
    has_tried_all_ = has_tried_all_ || service_->models().Outcome().has_value();
    const bool is_ready = has_tried_all_ && (FirstLive() != nullptr || service_->models().List().empty());
    if (is_ready == service_->is_ready()) return;
    service_->set_ready(is_ready);
    if (grpc_ != nullptr) grpc_->SetServing(is_ready);
  }

  void ShowExample() {
    const SharedServable servable = rest_port_ > 0 && !has_shown_example_ ? FirstLive() : nullptr;
    if (servable == nullptr) return;
    has_shown_example_ = true;
    const bool is_any = address_ == "0.0.0.0" || address_ == "::";
    Log("try this:");
    std::cout << ExampleCommand(*servable, "http://" + WithPort(is_any ? "127.0.0.1" : address_, rest_port_)) << "\n"
              << std::flush;
  }

  // Only a change to the file is applied, so a config that a client has sent stands until then.
  void FollowConfigFile() {
    const absl::Duration interval = absl::Seconds(options().model_config_file_poll_wait_seconds);
    if (options().model_config_file.empty() || interval <= absl::ZeroDuration() ||
        absl::Now() - config_read_ < interval)
      return;
    config_read_ = absl::Now();
    absl::StatusOr<std::vector<ModelSetup>> setups = ReadSetups(options());
    if (std::exchange(config_status_, setups.status()) != setups.status() && !setups.ok())
      Log("warning: the config stays as it was: ", setups.status().message());
    if (!setups.ok() || *setups == setups_) return;
    Log(options().model_config_file, " has changed");
    service_->models().Configure(setups_ = *std::move(setups));
  }

  // A second signal cuts it short.
  void Drain() {
    Log("draining");
    service_->set_ready(false);
    grpc_->Drain();
    if (http_ != nullptr) http_->Drain();
    const absl::Time end = absl::Now() + absl::Milliseconds(options().drain_timeout_in_ms);
    while (!grpc_->IsDrained() || (http_ != nullptr && !http_->IsDrained())) {
      if (absl::Now() >= end || signals_.Arrive(absl::Milliseconds(2)))
        return Log("warning: ending with requests still under way (--drain_timeout_in_ms)");
    }
  }

  Signals signals_;
  Settings settings_;
  std::vector<ModelSetup> setups_;  // as the options or the file last gave them
  absl::Time config_read_ = absl::Now();
  absl::Status config_status_;
  std::string metrics_route_;
  std::optional<pb::SSLConfig> tls_;
  std::string address_;
  int rest_port_ = 0;
  bool has_tried_all_ = false;
  bool has_shown_example_ = false;

  std::unique_ptr<Service> service_;
  std::unique_ptr<GrpcServer> grpc_;
  std::unique_ptr<Rest> rest_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace
}  // namespace hr::serving

void headrace_serve(const hr::serving::Options& options) {
  hr::serving::Server server(options);
  const absl::Status status = server.Run();
  if (!status.ok()) hr::serving::Log(status.message());
  std::_Exit(status.ok() ? 0 : 1);
}
