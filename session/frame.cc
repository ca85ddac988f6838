#include "session/frame.h"

#include "graph/editions.h"
#include "graph/observer.h"
#include "graph/provenance.h"
#include "session/recorder.h"

namespace hr {

using Action = Plan::Action;

void Frame::Adopt(std::shared_ptr<const Plan> plan) {
  plan_ = std::move(plan);
  arena_ = nullptr;
  data_.resize(plan_->slots.size());
  tensors_.resize(plan_->slots.size());
  dynamic_.clear();
  dynamic_.resize(plan_->num_dynamic);
  gpu_arenas_.assign(plan_->gpus.size(), {});
  gpu_constants_.clear();
}

absl::StatusOr<std::vector<Tensor>> Frame::Run(FeedReader feed, char* arena, Stop& stop, DeviceWork& devices,
                                               Observer* observer) {
  if (stop.Poll()) return stop.status();
  Bind(feed, arena);
  absl::Status status = gpu_arenas_.empty() ? absl::OkStatus() : BindGpus(devices);
  const internal::RunState state = {.data = data_.data(),
                                    .tensors = tensors_.data(),
                                    .threads = plan_->services.threads,
                                    .stop = &stop,
                                    .devices = &devices,
                                    .observer = observer};
  const bool timed = observer != nullptr && observer->recorder != nullptr;
  if (status.ok()) status = timed ? PerformTimed(state) : Perform(plan_->actions, state);
  absl::StatusOr<std::vector<Tensor>> results = status.ok() ? HandOver() : status;
  if (!results.ok()) std::ranges::fill(tensors_, Tensor());
  for (GpuArena& gpu_arena : gpu_arenas_) gpu_arena.block = nullptr;
  return results;
}

void Frame::Bind(FeedReader feed, char* arena) {
  for (int slot = 0; slot < plan_->program->num_feeds(); ++slot) {
    data_[slot] = feed(slot).raw();
    if (nested_ && feed(slot).buffer().use_count() > 0) tensors_[slot] = feed(slot);
  }
  if (std::exchange(arena_, arena) == arena) return;
  for (int i = 0; const Plan::Slot& slot : plan_->slots) {
    if (slot.queue == nullptr && slot.home == Plan::Home::kConstant) data_[i] = slot.info.value.raw();
    if (slot.queue == nullptr && slot.home == Plan::Home::kArena) data_[i] = arena + slot.offset;
    ++i;
  }
}

absl::Status Frame::BindGpus(DeviceWork& devices) {
  if (gpu_constants_.empty()) {
    std::vector<Tensor> constants(plan_->slots.size());
    for (const int i : plan_->gpu_constants) {
      absl::StatusOr<Tensor> copy =
          ConstantOn(plan_->slots[i].queue, plan_->slots[i].info.value, *plan_->services.constants);
      if (!copy.ok()) return Blame(*plan_->program->slots[i].node, copy.status());
      constants[i] = *std::move(copy);
      data_[i] = constants[i].raw();
    }
    gpu_constants_ = std::move(constants);
  }
  for (int gpu = 0; const auto& [queue, bytes] : plan_->gpus) {
    devices.Use(*queue);
    GpuArena& arena = gpu_arenas_[gpu++];
    absl::StatusOr<std::shared_ptr<void>> block = queue->Allocate(bytes, Purpose::kArena);
    if (!block.ok()) return plan_->BlameLargest(block.status(), queue);
    arena.block = *std::move(block);
    if (std::exchange(arena.data, static_cast<char*>(arena.block.get())) == arena.block.get()) continue;
    for (int i = 0; const Plan::Slot& slot : plan_->slots) {
      if (slot.queue == queue && slot.home == Plan::Home::kArena) data_[i] = arena.data + slot.offset;
      ++i;
    }
  }
  return absl::OkStatus();
}

absl::Status Frame::Perform(absl::Span<const Action> actions, internal::RunState state) {
  Stop& stop = *state.stop;
  RunContext context(state);
  int weight = 0;
  for (const Action& action : actions) {
    state.inputs = action.inputs;
    state.outputs = action.inputs + action.num_inputs;
    if (action.kind == Action::kRun) [[likely]] {
      state.scratch = arena_ + action.scratch;
      if (absl::Status status = action.kernel(context); !status.ok()) [[unlikely]] {
        return Situate(*action.step, action.step->Blame(status), stop);
      }
    } else if (action.kind == Action::kView) {
      const Plan::Slot& slot = plan_->slots[action.index];
      data_[action.index] = static_cast<char*>(data_[slot.root]) + slot.offset;
    } else if (const absl::Status status = PerformRare(action, state); !status.ok()) {
      return Situate(*action.step, status, stop);
    }
    weight += action.weight;
    if (weight >= 255) {
      weight = 0;
      stop.Poll();
    }
    // A kernel that was stopped has left its output unfinished.
    if (!stop.status().ok()) [[unlikely]]
      return stop.status();
  }
  return absl::OkStatus();
}

absl::Status Frame::PerformRare(const Action& action, internal::RunState& state) {
  const Step& step = *action.step;
  if (action.kind == Action::kRunDynamic) return dynamic_[action.index].Run(*plan_, step, state);
  if (action.kind == Action::kCheck) return state.devices->Check(*state.stop);
  if (action.kind == Action::kRunOnGpu) {
    state.scratch = gpu_arenas_[action.index].data + action.scratch;
    RunContext context(state);
    return step.Blame(action.kernel(context));
  }
  Tensor& tensor = tensors_[action.index];
  if (action.kind == Action::kRelease) {
    tensor = Tensor();
    return absl::OkStatus();
  }
  const Plan::Slot& slot = plan_->slots[action.index];
  absl::StatusOr<Tensor> allocated = AllocateOn(slot.queue, slot.info.dtype, slot.info.shape, ResultPurpose());
  if (!allocated.ok()) return step.Blame(allocated.status());
  tensor = *std::move(allocated);
  data_[action.index] = tensor.raw();
  return absl::OkStatus();
}

absl::Status Frame::Situate(const Step& step, const absl::Status& status, const Stop& stop) const {
  if (!stop.status().ok()) return stop.status();
  const auto inputs = absl::MakeSpan(step.inputs).subspan(0, step.members[0].inputs.size());
  return WithInputs(status, Pointers(plan_->InfosOf(inputs, tensors_)), step.Device());
}

absl::Status Frame::PerformTimed(const internal::RunState& state) {
  for (const Action& action : plan_->actions) {
    const auto perform = [&] {
      HR_RETURN_IF_ERROR(Perform({&action, 1}, state));
      return action.runs() && action.step->queue != nullptr ? action.step->queue->Wait(*state.stop) : absl::OkStatus();
    };
    HR_RETURN_IF_ERROR(action.runs() ? state.observer->recorder->Time(plan_, *action.step, tensors_, perform)
                                     : perform());
  }
  return state.stop->Poll() ? state.stop->status() : absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Frame::HandOver() {
  std::vector<Tensor> results;
  results.reserve(plan_->fetches.size());
  for (const auto [index, takes_root] : plan_->fetches) {
    const Plan::Slot& slot = plan_->slots[index];
    const Shape& shape = slot.home == Plan::Home::kDynamic ? tensors_[index].shape() : slot.info.shape;
    const Plan::Slot& owner = plan_->slots[slot.root];
    const Tensor& root = owner.home != Plan::Home::kConstant ? tensors_[slot.root]
                         : owner.queue != nullptr            ? gpu_constants_[slot.root]
                                                             : owner.info.value;
    const bool may_leave = takes_root && (slot.queue == nullptr || owner.home == Plan::Home::kHeap);
    // What a step handed over, or made as a view, may be shared with others.
    if (nested_ ? root.buffer().use_count() > 0 : may_leave && IsUnshared(root) && !IsEdition(root)) {
      const int64_t bytes = static_cast<char*>(data_[index]) - static_cast<char*>(root.raw());
      results.push_back(slot.root == index ? root : root.View(shape, bytes / SizeOf(root.dtype())));
      continue;
    }
    absl::StatusOr<Tensor> copy =
        CloneOn(slot.queue, Tensor::Borrow(slot.info.dtype, shape, data_[index]), ResultPurpose());
    if (!copy.ok()) return Blame(*plan_->program->slots[index].node, copy.status());
    results.push_back(*std::move(copy));
  }
  for (const Plan::Fetch& fetch : plan_->fetches) tensors_[plan_->slots[fetch.slot].root] = Tensor();
  if (nested_) std::fill_n(tensors_.begin(), plan_->program->num_feeds(), Tensor());
  return results;
}

}  // namespace hr
