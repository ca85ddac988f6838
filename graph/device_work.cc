#include "graph/device_work.h"

#include <algorithm>

#include "graph/editor.h"

namespace hr {
namespace {

// In the words of the CPU's kernels.
absl::Status Describe(const DeviceFault& fault) {
  const auto& [node, kind, position, value, limit, mark] = fault;
  switch (kind) {
    case FaultKind::kIndex:
      return Invalid("index ", value, " is out of range: indices[", position, "] is not in [0, ", limit, ")");
    case FaultKind::kLabel:
      return Invalid("labels[", position, "] is ", value, ", which is not in [0, ", limit, ")");
    case FaultKind::kSegment:
      return Invalid("segment_ids[", position, "] = ", value, " is out of range [0, ", limit, ")");
    case FaultKind::kDivision:
      return Invalid("integer division by zero");
    case FaultKind::kPower:
      break;
  }
  return Invalid("an integer cannot be raised to a negative power");
}

}  // namespace

DeviceWork::Lane& DeviceWork::Find(Queue& queue) {
  const auto found = std::ranges::find(lanes_, &queue, &Lane::queue);
  return found != lanes_.end() ? *found : lanes_.emplace_back(Lane{&queue});
}

absl::StatusOr<void*> DeviceWork::Fault(Queue& queue, Inputs inputs, Stop& stop) {
  Lane& lane = Find(queue);
  if (lane.fault == nullptr) {
    HR_ASSIGN_OR_RETURN(const std::shared_ptr<void> block, queue.Allocate(2 * kFaultSpan, Purpose::kTensor));
    char* record = static_cast<char*>(block.get()) + -reinterpret_cast<uintptr_t>(block.get()) % kFaultSpan;
    const DeviceFault none;
    HR_RETURN_IF_ERROR(queue.Upload(&none, record, sizeof none));
    lane.fault = {block, record};
  }
  if (lane.unchecked.size() == kFaultSpan / kMarkStep) HR_RETURN_IF_ERROR(Await(lane, stop));
  void* marked = static_cast<char*>(lane.fault.get()) + lane.unchecked.size() * kMarkStep;
  Launch& launch = lane.unchecked.emplace_back(std::move(inputs));
  for (const Inside* inside = inside_; inside != nullptr; inside = inside->outer_)
    launch.turns.push_back(inside->turn_);
  return marked;
}

absl::StatusOr<std::shared_ptr<void>> DeviceWork::StartDownload(Queue& queue, const void* from, int64_t bytes) {
  Find(queue).downloading = true;
  return queue.StartDownload(from, bytes);
}

absl::Status DeviceWork::AwaitDownloads(Queue& queue, Stop& stop) {
  Lane& lane = Find(queue);
  return lane.downloading ? Await(lane, stop) : absl::OkStatus();
}

absl::Status DeviceWork::Await(Lane& lane, Stop& stop) {
  std::shared_ptr<void> report;
  if (!lane.unchecked.empty()) {
    HR_ASSIGN_OR_RETURN(report, lane.queue->StartDownload(lane.fault.get(), sizeof(DeviceFault)));
  }
  HR_RETURN_IF_ERROR(lane.queue->Wait(stop));
  if (const auto* fault = static_cast<const DeviceFault*>(report.get()); fault && fault->node != 0 && fault_.ok()) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a device has atomics only for integers
    const Node& node = *reinterpret_cast<const Node*>(fault->node);
    const Launch& launch = lane.unchecked.at(fault->mark);
    std::vector<const TensorInfo*> inputs;
    for (const TensorInfo& input : *launch.inputs) inputs.push_back(&input);
    fault_ = WithInputs(Blame(node, Describe(*fault)), inputs, lane.queue->options().name);
    for (const Turn& turn : launch.turns) fault_ = Blame(*turn.flow, turn.Note(fault_));
  }
  lane.unchecked.clear();
  lane.downloading = false;
  return fault_;
}

absl::Status DeviceWork::Check(Stop& stop) {
  for (Lane& lane : lanes_) {
    if (!lane.unchecked.empty()) HR_RETURN_IF_ERROR(Await(lane, stop));
  }
  return absl::OkStatus();
}

absl::Status DeviceWork::FinishLanes(const absl::Status& outcome, Stop& stop) {
  absl::Status status = outcome;
  for (Lane& lane : lanes_) status.Update(Await(lane, stop));
  return fault_.ok() ? status : fault_;
}

absl::StatusOr<Tensor> AllocateOn(Queue* queue, DType dtype, Shape shape, Purpose purpose) {
  return queue != nullptr ? queue->Allocate(dtype, std::move(shape), purpose)
                          : Tensor::Allocate(dtype, std::move(shape));
}

absl::StatusOr<Tensor> CloneOn(Queue* queue, const Tensor& tensor, Purpose purpose) {
  return queue != nullptr ? queue->Clone(tensor, purpose) : tensor.Clone();
}

absl::StatusOr<Tensor> ConstantOn(Queue* queue, const Tensor& value, ConstantCache& constants) {
  if (queue == nullptr) return value;
  // Views of one constant share its address.
  const std::string layout = absl::StrCat(value.dtype(), value.shape(), queue->options().name);
  return constants.Layout(value, layout, [&] { return queue->CopyIn(value, Purpose::kConstant); });
}

}  // namespace hr
