#include "distributed/cluster.h"

#include <algorithm>
#include <atomic>

#include "core/device_name.h"
#include "distributed/client.h"
#include "distributed/part_proto.h"
#include "distributed/partition.h"
#include "distributed/profile_proto.h"
#include "session/environment.h"
#include "session/recorder.h"

namespace hr::distributed {
namespace {

using Requests = std::vector<Client::Request>;

// Each part is registered once with its task, and from then on a step is one small message to each.
class DividedProgram final : public RemoteProgram {
 public:
  DividedProgram(std::shared_ptr<Client> client, const Client::Members& members, std::map<int, Part> parts,
                 size_t fetches, Watching watching)
      : client_(std::move(client)),
        members_(members),
        parts_(std::move(parts)),
        fetches_(fetches),
        watching_(watching) {}

  ~DividedProgram() override {
    Message forget;
    forget.header.mutable_forget()->set_part(number_);
    for (const auto& [task, weak] : registered_) {
      if (const std::shared_ptr<Connection> connection = weak.lock()) connection->Send(forget).IgnoreError();
    }
  }

  absl::StatusOr<std::vector<Tensor>> Run(FeedReader feed, Stop& stop, Recorder* recorder) override {
    HR_ASSIGN_OR_RETURN(Requests requests, Ask(feed, stop, /*profile=*/recorder != nullptr));
    std::vector<Tensor> results(fetches_);
    for (Client::Request& request : requests) {
      if (recorder != nullptr) {
        HR_ASSIGN_OR_RETURN(const std::string bytes, TakeText(request));
        HR_ASSIGN_OR_RETURN(const Profile profile, ParseProfile(bytes));
        recorder->Add(profile, members_.tasks[request.task].name());
      }
      const std::vector<int>& places = parts_.at(request.task).fetches;
      if (request.message.tensors.size() != places.size()) return OtherResults(request);
      for (size_t i = 0; i < places.size(); ++i) results[places[i]] = std::move(request.message.tensors[i]);
    }
    return results;
  }

  absl::StatusOr<std::string> Explain(FeedReader feed, Stop& stop) override {
    explains_ = true;
    HR_ASSIGN_OR_RETURN(Requests requests, Ask(feed, stop, /*profile=*/false));
    std::string text;
    for (Client::Request& request : requests) {
      HR_ASSIGN_OR_RETURN(const std::string part, TakeText(request));
      absl::StrAppend(&text, "\n== On ", members_.tasks[request.task].name(), " ==\n", part);
    }
    return text;
  }

 private:
  // Returns the requests with their answers.
  absl::StatusOr<Requests> Ask(FeedReader feed, Stop& stop, bool profile) {
    Requests requests;
    requests.reserve(parts_.size());
    for (const auto& [task, part] : parts_) {
      Message& message = requests.emplace_back(task).message;
      message.header.mutable_run()->set_part(number_);
      message.header.mutable_run()->set_profile(profile);
      // They are only lent, so that a large one is copied: a write may outlast a run that fails.
      for (const int i : part.feeds)
        message.tensors.push_back(Tensor::Borrow(feed(i).dtype(), feed(i).shape(), feed(i).raw()));
    }
    HR_RETURN_IF_ERROR(client_->Connect(requests, stop));
    HR_RETURN_IF_ERROR(Register(requests, stop));
    HR_RETURN_IF_ERROR(client_->Exchange(requests, stop));
    return requests;
  }

  absl::Status OtherResults(const Client::Request& request) const {
    return absl::InternalError(absl::StrCat(members_.tasks[request.task].name(), " has given other results"));
  }

  // The last tensor of an answer.
  absl::StatusOr<std::string> TakeText(Client::Request& request) const {
    auto& tensors = request.message.tensors;
    if (tensors.empty() || tensors.back().dtype() != kString || tensors.back().num_elements() != 1)
      return OtherResults(request);
    std::string text = *tensors.back().data<std::string>();
    tensors.pop_back();
    return text;
  }

  // A task forgets its parts when a connection ends.
  absl::Status Register(const Requests& runs, Stop& stop) {
    Requests requests;
    std::unique_lock lock(mutex_);
    for (const Client::Request& run : runs) {
      if (registered_[run.task].lock() != run.connection) requests.push_back({run.task, run.connection});
    }
    lock.unlock();
    if (requests.empty()) return absl::OkStatus();
    for (Client::Request& request : requests) {
      const Part& part = parts_.at(request.task);
      HR_ASSIGN_OR_RETURN(std::string text, SerializePart(part.graph));
      const auto bytes = std::make_shared<std::string>(std::move(text));
      request.message.tensors = {Tensor::Borrow(kUint8, {std::ssize(*bytes)}, bytes->data(), bytes)};
      wire::Register& header = *request.message.header.mutable_register_part();
      header.set_part(number_);
      header.set_allow_soft_placement(client_->options().allow_soft_placement);
      header.set_log_device_placement(client_->options().log_device_placement);
      header.set_check_numerics(watching_.numerics);
      header.set_explain(explains_);
      for (const int peer : part.peers) Write(members_.tasks[peer], (*header.mutable_peers())[peer]);
    }
    HR_RETURN_IF_ERROR(client_->Exchange(requests, stop));
    lock.lock();
    for (const Client::Request& request : requests) registered_[request.task] = request.connection;
    return absl::OkStatus();
  }

  static inline std::atomic<int64_t> count = 0;

  const std::shared_ptr<Client> client_;
  const Client::Members& members_;
  const std::map<int, Part> parts_;
  const size_t fetches_;
  const Watching watching_;
  bool explains_ = false;
  const int64_t number_ = count++;

  std::mutex mutex_;
  std::map<int, std::weak_ptr<Connection>> registered_;
};

void LogTasks(const std::map<int, Part>& parts, const std::vector<Task>& tasks) {
  for (const auto& [task, part] : parts) {
    for (const Node* node : part.graph.LiveNodes())
      Log(absl::StrCat(node->name(), ": (", node->op_name(), "): ", tasks[task].name()));
  }
}

class GrpcCluster final : public Cluster {
 public:
  explicit GrpcCluster(std::shared_ptr<Client> client) : client_(std::move(client)) {}

  absl::StatusOr<std::shared_ptr<RemoteProgram>> Compile(Subgraph pruned, const Graph& whole, Watching watching,
                                                         Stop& stop) override {
    HR_ASSIGN_OR_RETURN(const Client::Members* members, client_->FindMembers(stop));
    const TaskChooser chooser(members->tasks, whole, client_->options().allow_soft_placement);
    HR_ASSIGN_OR_RETURN(auto parts, Partition(pruned, chooser, members->target));
    if (client_->options().log_device_placement) LogTasks(parts, members->tasks);
    return std::make_shared<DividedProgram>(client_, *members, std::move(parts), pruned.fetches.size(), watching);
  }

  absl::StatusOr<std::vector<DeviceInfo>> ListDevices(Stop& stop) override {
    HR_ASSIGN_OR_RETURN(const Client::Members* members, client_->FindMembers(stop));
    Requests all;
    while (all.size() < members->tasks.size()) all.push_back({static_cast<int>(all.size())});
    HR_RETURN_IF_ERROR(client_->Connect(all, stop));
    std::vector<DeviceInfo> devices;
    for (const Client::Request& request : all) {
      HR_ASSIGN_OR_RETURN(const wire::Welcome* welcome, request.connection->Welcome(stop, absl::InfinitePast()));
      for (const wire::Welcome::Device& d : welcome->devices())
        devices.push_back(
            {d.name(), d.type(), d.description(), d.memory_bytes(), d.compute_capability(), d.is_virtual()});
    }
    return devices;
  }

  void Close() override { client_->Close(); }

 private:
  std::shared_ptr<Client> client_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> OpenCluster(const SessionOptions& options) {
  HR_ASSIGN_OR_RETURN(std::shared_ptr<Client> client, Client::Open(options));
  return std::make_shared<GrpcCluster>(std::move(client));
}

absl::Status TellToStop(const std::string& target) {
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Client> client, Client::Open({.target = target}));
  Stop never;
  HR_ASSIGN_OR_RETURN(const Client::Members* members, client->FindMembers(never));
  Requests requests = {{members->target}};
  requests[0].message.header.mutable_exit();
  HR_RETURN_IF_ERROR(client->Connect(requests, never));
  const absl::Status status = client->Exchange(requests, never);
  return absl::IsUnavailable(status) ? absl::OkStatus() : status;  // it may be gone before its reply is
}

absl::Status ResetCluster(const std::string& target, const ResetOptions& options) {
  std::vector<DeviceName> filters;
  for (const std::string& filter : options.device_filters) {
    HR_ASSIGN_OR_RETURN(filters.emplace_back(), DeviceName::Parse(filter));
  }
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Client> client,
                      Client::Open({.timeout = options.timeout, .target = target}));
  Stop stop(options.timeout, nullptr, nullptr, nullptr);
  HR_ASSIGN_OR_RETURN(const Client::Members* members, client->FindMembers(stop));
  Requests requests;
  for (int number = 0; const Task& task : members->tasks) {
    const auto accepts = [&](const DeviceName& filter) {
      return filter.Accepts({task.job, 0, task.index, filter.type, filter.index});
    };
    if (filters.empty() || std::ranges::any_of(filters, accepts)) {
      wire::Reset& reset = *requests.emplace_back(number).message.header.mutable_reset();
      reset.mutable_containers()->Assign(options.containers.begin(), options.containers.end());
    }
    ++number;
  }
  HR_RETURN_IF_ERROR(client->Connect(requests, stop));
  return client->Exchange(requests, stop);
}

}  // namespace hr::distributed
