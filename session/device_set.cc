#include "session/device_set.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/str_join.h"
#include "core/machine.h"
#include "graph/gpus.h"
#include "session/environment.h"

namespace hr {
namespace {

absl::StatusOr<std::vector<Device*>> MachineGpus(const std::string& virtual_count) {
  constexpr int kMostVirtual = 8;
  int count = 0;
  HR_REQUIRE(virtual_count.empty() || (absl::SimpleAtoi(virtual_count, &count) && count >= 0 && count <= kMostVirtual),
             "HEADRACE_VIRTUAL_GPUS is '", virtual_count, "', but must be a number from 0 to ", kMostVirtual);
  if (count == 0) return RealGpus().value_or(std::vector<Device*>());
  std::vector<Device*> gpus(count);
  for (int i = 0; i < count; ++i) gpus[i] = VirtualGpu(i);
  return gpus;
}

absl::StatusOr<Precision> PrecisionNamed(const std::string& name) {
  constexpr std::array<std::string_view, 4> kNames = {"float32", "tf32", "float16", "bfloat16"};
  const auto* found = std::ranges::find(kNames, name.empty() ? kNames[0] : name);
  HR_REQUIRE(found != kNames.end(), "HEADRACE_GPU_PRECISION is '", name, "', but must be one of ",
             absl::StrJoin(kNames, ", "));
  return static_cast<Precision>(found - kNames.begin());
}

}  // namespace

DeviceSet::DeviceSet(const SessionOptions& options)
    : options_(options),
      virtual_count_(TextFromEnvironment("HEADRACE_VIRTUAL_GPUS")),
      precision_(TextFromEnvironment("HEADRACE_GPU_PRECISION")),
      spreads_(NumberFromEnvironment("HEADRACE_SPREAD", 0) != 0) {}

absl::Status DeviceSet::Open() {
  std::call_once(opened_, [&] { status_ = FindGpus(); });
  return status_;
}

absl::Status DeviceSet::FindGpus() {
  HR_REQUIRE(options_.gpu_memory_fraction > 0 && options_.gpu_memory_fraction <= 1,
             "The fraction of a GPU's memory is ", options_.gpu_memory_fraction, ", but must be in (0, 1]");
  HR_ASSIGN_OR_RETURN(const Precision precision, PrecisionNamed(precision_));
  std::vector<Device*> machine;
  if (!options_.gpus || !options_.gpus->empty()) {
    HR_ASSIGN_OR_RETURN(machine, MachineGpus(virtual_count_));
  }
  std::vector<int> all(machine.size());
  std::iota(all.begin(), all.end(), 0);
  // As in TensorFlow, a program that names its GPUs still runs on a machine that has none.
  const std::vector<int> ordinals = machine.empty() ? all : options_.gpus.value_or(all);
  for (const int ordinal : ordinals) {
    HR_REQUIRE(ordinal >= 0 && ordinal < std::ssize(machine), "The session is to use GPU ", ordinal,
               ", but the machine has ", machine.size());
    HR_REQUIRE(std::ranges::count(ordinals, ordinal) == 1, "The session's GPUs include ", ordinal, " twice");
    gpus_.push_back(std::make_unique<Queue>(
        *machine[ordinal],
        Queue::Options{absl::StrCat("GPU:", gpus_.size()), options_.gpu_memory_fraction,
                       options_.gpu_precision.value_or(precision), Debugging(Debug::kPlans) ? Log : nullptr}));
  }
  HR_ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(options_.device));
  std::vector<Queue*> matching = Matching(wanted);
  if (matching.empty() && options_.allow_soft_placement) matching = Matching({});
  HR_REQUIRE(!matching.empty(), "Cannot run on '", options_.device, "': ", Describe());
  preferred_ = matching[0];
  spreads_ &= options_.device.empty();
  return absl::OkStatus();
}

std::vector<Queue*> DeviceSet::Matching(const DeviceName& request) const {
  std::vector<Queue*> matching;
  for (int i = 0; i < gpus_.size(); ++i) {
    if (request.Accepts({"localhost", 0, 0, "GPU", i})) matching.push_back(gpus_[i].get());
  }
  if (request.Accepts({"localhost", 0, 0, "CPU", 0})) matching.push_back(nullptr);
  return matching;
}

std::vector<DeviceInfo> DeviceSet::List() const {
  std::vector<DeviceInfo> list = {{FullName(nullptr), "CPU", absl::StrCat(UsableCores(), " cores"), UsableMemory()}};
  for (const auto& queue : gpus_) {
    const Device::Properties& gpu = queue->device().properties();
    list.push_back(
        {FullName(queue.get()), "GPU", gpu.description, gpu.memory_bytes, gpu.compute_capability, gpu.is_virtual});
  }
  return list;
}

std::string DeviceSet::Describe() const {
  std::string text = absl::StrCat(gpus_.empty() ? "there is only '" : "there are only '", FullName(nullptr), "'");
  for (const auto& queue : gpus_) absl::StrAppend(&text, ", '", FullName(queue.get()), "'");
  if (gpus_.empty() && !options_.gpus && !RealGpus().ok())
    absl::StrAppend(&text, ", as ", RealGpus().status().message());
  return text;
}

std::string DeviceSet::FullName(const Queue* queue) {
  return "/job:localhost/replica:0/task:0/device:" + ShortName(queue);
}

void DeviceSet::Close() {
  std::call_once(opened_, [] {});
  for (const auto& queue : gpus_) queue->Close();
}

}  // namespace hr
