#include "ops/copies.h"

#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

const void* ZeroOf(DType dtype) {
  static const auto* empty = new std::string;
  alignas(16) static constexpr char kZeros[16] = {};
  return dtype == kString ? static_cast<const void*>(empty) : kZeros;
}

}  // namespace

Copies& Copies::Add(int input, int output, const Ints& sizes, const Strided& from, const Strided& to) {
  if (Shape(sizes).num_elements() == 0) return *this;
  entries_.push_back({input, output, cpu::StridedCopy(c_.output_type(output), sizes, from, to)});
  if (QueueOf(c_) != nullptr) layouts_.push_back({sizes, from, to});
  return *this;
}

Copies& Copies::Gather(int input, int output, const Ints& sizes, const Strided& from) {
  ++gathered_;
  return Add(input, output, sizes, from, {Strides(Shape(sizes))});
}

absl::StatusOr<Kernel> Copies::Finish() {
  const bool on_gpu = QueueOf(c_) != nullptr;
  const auto is_view = [&](const Entry& entry) {
    return entry.input >= 0 && entry.copy.contiguous() &&
           (!on_gpu || entry.copy.offset() * SizeOf(c_.output_type()) % kDeviceAlignment == 0);
  };
  if (gathered_ == c_.num_outputs() && gathered_ == entries_.size() && std::ranges::all_of(entries_, is_view)) {
    for (const Entry& entry : entries_) c_.View(entry.output, entry.input, entry.copy.offset());
    return Kernel();
  }
  if (on_gpu) return FinishForGpu();
  return [entries = std::move(entries_), zero = ZeroOf(c_.output_type())](RunContext& run) {
    for (const auto& [input, output, copy] : entries) {
      const void* from = input == kZero ? zero : input == kOwnOutput ? run.output(output) : run.input(input);
      copy.Run(run, from, run.output(output));
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> Copies::FinishForGpu() {
  gpu::Launches launches(c_);
  for (size_t i = 0; const auto& [input, output, copy] : entries_) {
    const auto& [sizes, from, to] = layouts_[i++];
    const gpu::Arg source = input == kZero ? gpu::kNull : input == kOwnOutput ? gpu::Out(output) : gpu::In(input);
    gpu::AddCopy(launches, c_.output_type(output), sizes, source, from, gpu::Out(output), to);
  }
  return launches.Finish();
}

}  // namespace hr::ops
