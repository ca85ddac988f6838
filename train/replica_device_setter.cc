#include "train/replica_device_setter.h"

#include <vector>

#include "core/device_name.h"
#include "graph/build_state.h"
#include "graph/op_record.h"

namespace hr {

class ReplicaDeviceSetter::Placer final : public Amender {
 public:
  Placer(std::string worker, std::string job, std::vector<int> tasks)
      : worker_(std::move(worker)), job_(std::move(job)), tasks_(std::move(tasks)) {}

  // A name that cannot be parsed is left for the session to report.
  void Amend(NodeSpec& spec) override {
    const absl::StatusOr<DeviceName> asked = DeviceName::Parse(spec.device), worker = DeviceName::Parse(worker_);
    if (!asked.ok() || asked->task >= 0) return;
    const OpRecord* op = FindOp(spec.op);
    if (op != nullptr && op->declares_variable && (asked->job.empty() || asked->job == job_)) {
      spec.device = Spelled({.job = job_, .task = tasks_[turn_++ % tasks_.size()]}, *asked);
    } else if (asked->job.empty()) {
      spec.device = worker.ok() ? Spelled(*worker, asked->type.empty() ? *worker : *asked) : worker_;
    }
  }

 private:
  static std::string Spelled(const DeviceName& task, const DeviceName& device) {
    std::string name = task.job.empty() ? "" : "/job:" + task.job;
    if (task.task >= 0) absl::StrAppend(&name, "/task:", task.task);
    if (device.type.empty()) return name;
    return absl::StrCat(name, "/device:", device.type, ":", device.index < 0 ? "*" : absl::StrCat(device.index));
  }

  std::string worker_, job_;
  std::vector<int> tasks_;
  size_t turn_ = 0;
};

ReplicaDeviceSetter::ReplicaDeviceSetter(Graph& graph, const ClusterSpec& cluster, std::string worker_device,
                                         const std::string& ps_job) {
  BuildState state = StateOf(graph);
  if (const auto job = cluster.find(ps_job); job != cluster.end() && !job->second.empty()) {
    std::vector<int> tasks;
    for (const auto& [task, address] : job->second) tasks.push_back(task);
    placer_ = std::make_unique<Placer>(std::move(worker_device), ps_job, std::move(tasks));
    state.amender = placer_.get();
  }
  PushState(std::move(state));
}

ReplicaDeviceSetter::~ReplicaDeviceSetter() { PopState(); }

}  // namespace hr
