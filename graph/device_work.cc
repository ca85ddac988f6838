#include "graph/device_work.h"

#include <algorithm>

#include "graph/editor.h"
#include "graph/provenance.h"

namespace hr {
namespace {

// In the words of the CPU's kernels.
absl::Status Describe(const DeviceFault& fault) {
  const auto& [node, kind, position, value, limit] = fault;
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

absl::StatusOr<DeviceFault*> DeviceWork::Fault(Queue& queue) {
  Lane& lane = Find(queue);
  if (lane.fault == nullptr) {
    HR_ASSIGN_OR_RETURN(std::shared_ptr<void> record, queue.Allocate(sizeof(DeviceFault), Purpose::kTensor));
    const DeviceFault none;
    HR_RETURN_IF_ERROR(queue.Upload(&none, record.get(), sizeof none));
    lane.fault = std::move(record);
  }
  lane.unchecked = true;
  return static_cast<DeviceFault*>(lane.fault.get());
}

DeviceFault* DeviceWork::Guard(Queue& queue) { return static_cast<DeviceFault*>(Find(queue).fault.get()); }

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
  if (lane.unchecked) {
    HR_ASSIGN_OR_RETURN(report, lane.queue->StartDownload(lane.fault.get(), sizeof(DeviceFault)));
  }
  HR_RETURN_IF_ERROR(lane.queue->Wait(stop));
  lane.unchecked = lane.downloading = false;
  if (const auto* fault = static_cast<const DeviceFault*>(report.get()); fault != nullptr && fault->node != 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a device has atomics only for integers
    const Node& node = *reinterpret_cast<const Node*>(fault->node);
    std::vector<const TensorInfo*> inputs;
    for (const Value input : node.inputs()) inputs.push_back(&InfoOf(input));
    fault_.Update(WithInputs(Blame(node, Describe(*fault)), inputs, lane.queue->options().name));
  }
  return fault_;
}

absl::Status DeviceWork::Check(Stop& stop) {
  for (Lane& lane : lanes_) {
    if (lane.unchecked) HR_RETURN_IF_ERROR(Await(lane, stop));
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
