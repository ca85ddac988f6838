#include "ops/gpu/launches.h"

#include <algorithm>

#include "graph/device_work.h"

namespace hr::gpu {
namespace {

int64_t ItemsOf(const Map& map) { return Shape(map.sizes).num_elements(); }
int64_t ItemsOf(const Sort& sort) { return sort.rows * sort.width; }
int64_t ItemsOf(const auto& kernel) { return kernel.count(); }

}  // namespace

absl::Status LaunchList::operator()(RunContext& run, absl::Span<void* const> given) const {
  const internal::RunState& state = Preparation::StateOf(run);
  DeviceWork& work = *state.devices;
  for (const auto& [launcher, args] : launches_) {
    Command command = {.launcher = launcher};
    for (const auto [kind, index] : args) {
      void*& pointer = command.args.emplace_back(nullptr);
      if (kind == Arg::kInput) pointer = const_cast<void*>(run.input(static_cast<int>(index)));
      if (kind == Arg::kOutput) pointer = run.output(static_cast<int>(index));
      if (kind == Arg::kScratch) pointer = run.scratch(index);
      if (kind == Arg::kConstant) pointer = constants_[index].raw();
      if (kind == Arg::kGiven) pointer = given[index];
      if (kind == Arg::kGuard) pointer = work.Guard(*queue_);
      if (kind == Arg::kFault) {
        HR_ASSIGN_OR_RETURN(pointer, work.Fault(*queue_, inputs_, *state.stop));
      }
    }
    HR_RETURN_IF_ERROR(queue_->Push(std::move(command)));
  }
  return absl::OkStatus();
}

Arg Launches::Constant(absl::StatusOr<Tensor> tensor) {
  status_.Update(tensor.status());
  list_.constants_.push_back(std::move(tensor).value_or(Tensor()));
  return {Arg::kConstant, std::ssize(list_.constants_) - 1};
}

Launches& Launches::Add(const Job& job, std::vector<Arg> args) {
  if (!status_.ok() || std::visit([](const auto& one) { return ItemsOf(one); }, job) == 0) return *this;
  absl::StatusOr<std::shared_ptr<const Launcher>> launcher = static_cast<Gpu&>(list_.queue_->device()).Compile(job);
  status_ = launcher.status();
  if (!status_.ok()) return *this;
  if (const int64_t bytes = (*launcher)->scratch_bytes(); bytes > 0) args.push_back(Scratch(bytes, kUint8));
  if (std::ranges::count(args, Arg::kFault, &Arg::kind) > 0) {
    std::vector<TensorInfo> inputs;
    inputs.reserve(c_.num_inputs());
    for (int i = 0; i < c_.num_inputs(); ++i) inputs.push_back({c_.input_type(i), c_.input(i)});
    list_.inputs_ = std::make_shared<const std::vector<TensorInfo>>(std::move(inputs));
  }
  list_.launches_.push_back({*std::move(launcher), std::move(args)});
  return *this;
}

absl::StatusOr<LaunchList> Launches::Build() {
  HR_RETURN_IF_ERROR(status_);
  return std::move(list_);
}

absl::StatusOr<Kernel> Launches::Finish() {
  HR_ASSIGN_OR_RETURN(LaunchList list, Build());
  return Kernel(std::move(list));
}

}  // namespace hr::gpu
