#include "distributed/steps.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "graph/any_type.h"
#include "graph/held.h"
#include "graph/op_record.h"
#include "session/remote.h"

namespace hr::distributed {
namespace {

constexpr absl::Duration kLongestUnclaimed = absl::Minutes(10);
constexpr size_t kMostFailuresKept = 256;

// A run's kernels are called on the thread that started it.
thread_local const RunningStep* running = nullptr;

absl::StatusOr<Kernel> PrepareSend(PrepareContext& c) {
  return [key = c.attr<int64_t>("key"), to = static_cast<int>(c.attr<int64_t>("to")), dtype = c.input_type(0),
          shape = c.input(0)](RunContext& run) -> absl::Status {
    HR_REQUIRE(running != nullptr && running->peers.contains(to), "there is no task to send it to");
    Message message = {.tensors = {Lend(run, 0, dtype, shape)}};
    message.header.set_step(running->id);
    message.header.mutable_data()->set_key(key);
    const Connection& peer = *running->peers.at(to);
    HR_RETURN_IF_ERROR(peer.Send(std::move(message)));
    return peer.status();
  };
}

absl::StatusOr<Kernel> PrepareRecv(PrepareContext& c) {
  return [key = c.attr<int64_t>("key"), dtype = c.output_type(), shape = c.output()](RunContext& run) -> absl::Status {
    HR_REQUIRE(running != nullptr, "there is no task to receive it from");
    HR_ASSIGN_OR_RETURN(Tensor tensor, running->step.Receive(key, *Preparation::StateOf(run).stop));
    HR_REQUIRE(tensor.dtype() == dtype && shape.CouldBe(tensor.shape()), "it is ", tensor.dtype(), tensor.shape(),
               " on its own task, but is used as ", dtype, shape);
    SetOutput(run, 0, std::move(tensor));
    return absl::OkStatus();
  };
}

// Both count as effects, so no pass changes their order.
const RegisteredOp kSend = Op("_Send", "tensor: T ->")
                               .With(TakesQuantized)
                               .Required<int64_t>("key")
                               .Required<int64_t>("to")
                               .Required<bool>(std::string(kKeepsInput))
                               .Stateful()
                               .Cpu(PrepareSend);

const RegisteredOp kRecv = Op("_Recv", "-> tensor: dtype")
                               .With(TakesQuantized)
                               .Required<int64_t>("key")
                               .Required<Shape>("shape")
                               .Stateful()
                               .With(HoldsOutputs)
                               .ShapeRule([](ShapeContext& c) { return c.attr<Shape>("shape"); })
                               .Cpu(PrepareRecv);

}  // namespace

void Step::Deliver(int64_t key, Tensor tensor) {
  std::unique_lock lock(mutex_);
  arrived_[key].push_back(std::move(tensor));
  lock.unlock();
  changed_.notify_one();
}

absl::StatusOr<Tensor> Step::Receive(int64_t key, Stop& stop) {
  std::unique_lock lock(mutex_);
  HR_RETURN_IF_ERROR(Await(changed_, lock, stop, [&] { return cancellation_.cancelled() || !arrived_[key].empty(); }));
  std::deque<Tensor>& tensors = arrived_[key];
  if (tensors.empty()) return absl::CancelledError("The step was aborted");
  Tensor tensor = std::move(tensors.front());
  tensors.pop_front();
  return tensor;
}

void Step::Abort() {
  const std::lock_guard lock(mutex_);
  cancellation_.Cancel();
  changed_.notify_one();
}

std::shared_ptr<Step> Steps::Begin(uint64_t id) {
  const std::lock_guard lock(mutex_);
  Sweep();
  Entry& entry = entries_[id];
  return std::exchange(entry.expiry, absl::InfiniteFuture()) != absl::InfiniteFuture() ? entry.step : nullptr;
}

void Steps::End(uint64_t id, bool has_failed) {
  const std::lock_guard lock(mutex_);
  entries_.erase(id);
  if (has_failed) failed_.push_back(id);
  if (failed_.size() > kMostFailuresKept) failed_.pop_front();
}

void Steps::Deliver(uint64_t id, int64_t key, Tensor tensor) {
  std::unique_lock lock(mutex_);
  if (!entries_.contains(id)) {
    if (std::ranges::find(failed_, id) != failed_.end()) return;
    Sweep();
    entries_[id].expiry = absl::Now() + kLongestUnclaimed;
  }
  const std::shared_ptr<Step> step = entries_[id].step;
  lock.unlock();
  step->Deliver(key, std::move(tensor));
}

void Steps::Abort(uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end()) found->second.step->Abort();
}

void Steps::AbortAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) entry.step->Abort();
}

void Steps::Sweep() {
  const absl::Time now = absl::Now();
  if (now - swept_ < absl::Seconds(1)) return;
  swept_ = now;
  absl::erase_if(entries_, [&](const auto& item) { return item.second.expiry < now; });
}

RunningStep::RunningStep(uint64_t id, Step& step, const Peers& peers) : id(id), step(step), peers(peers) {
  running = this;
}

RunningStep::~RunningStep() { running = nullptr; }

}  // namespace hr::distributed
