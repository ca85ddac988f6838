// Interprets a Map, a stretch of a row at a time, with the functions that a generated kernel calls.
#include <algorithm>
#include <cstring>

#include "ops/gpu/on_host.h"

namespace hr::gpu {
namespace {

using Instruction = PointwiseProgram::Instruction;
using Loop = void (*)(void* out, const void* x, const void* y, const void* z, int64_t count);

constexpr int64_t kStretch = 128;

template <class T, class F>
Loop Each(F) {
  if constexpr (std::is_invocable_v<F, T, T>) {
    return [](void* out, const void* x, const void* y, const void*, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        static_cast<std::invoke_result_t<F, T, T>*>(out)[i] =
            F()(static_cast<const T*>(x)[i], static_cast<const T*>(y)[i]);
    };
  } else if constexpr (std::is_invocable_v<F, T>) {
    return [](void* out, const void* x, const void*, const void*, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        static_cast<std::invoke_result_t<F, T>*>(out)[i] = F()(static_cast<const T*>(x)[i]);
    };
  } else {
    return nullptr;
  }
}

// `T` is the type of the last argument.
template <class T>
Loop FindLoop(const Instruction& instruction) {
  Loop loop = nullptr;
  switch (instruction.fn) {
#define HR_CASE(name) \
  case Fn::k##name:   \
    return Each<T>([](auto... x) -> decltype(scalar::name(x...)) { return scalar::name(x...); });
    HR_GPU_UNARY_FUNCTIONS(HR_CASE)
    HR_GPU_BINARY_FUNCTIONS(HR_CASE)
#undef HR_CASE
    case Fn::kSelect:
      return [](void* out, const void* test, const void* x, const void* y, int64_t count) {
        for (int64_t i = 0; i < count; ++i)
          static_cast<T*>(out)[i] = static_cast<const T*>(static_cast<const bool*>(test)[i] ? x : y)[i];
      };
    case Fn::kCast:
    case Fn::kNumber:
      Elements::Choose(instruction.dtype, [&]<class To>() { loop = Each<T>([](T x) { return Convert<To>(x); }); });
      return loop;
    default:
      return nullptr;
  }
}

class Interpreter {
 public:
  absl::Status Bind(const Map& map) {
    map_ = map;
    for (const Instruction& instruction : map.program.code) {
      const int last = *std::ranges::find_if(instruction.args.rbegin(), instruction.args.rend() - 1,
                                             [](int arg) { return arg >= 0; });
      const DType dtype = last < 0 ? kDouble : map.program.code[last].dtype;
      Loop& loop = loops_.emplace_back();
      Loop& refusal = refusals_.emplace_back();
      Elements::Choose(dtype, [&]<class T>() {
        loop = FindLoop<T>(instruction);
        if constexpr (Integer<T>) {
          if (instruction.fn == Fn::kPow) refusal = Each<T>([](T y) { return scalar::IsRefused(y, true); });
          if (instruction.fn >= Fn::kDiv && instruction.fn < Fn::kPow)
            refusal = Each<T>([](T y) { return scalar::IsRefused(y, false); });
        }
      });
      if (loop == nullptr && instruction.fn != Fn::kOperand)
        return absl::UnimplementedError(absl::StrCat("it is not defined for ", dtype));
    }
    return absl::OkStatus();
  }

  void operator()(absl::Span<void* const> args) const {
    const size_t count = map_.buffers.size();
    auto* fault = static_cast<DeviceFault*>(args[count]);
    if (map_.guarded && HasFailed(fault)) return;
    std::vector<uint64_t> registers(loops_.size() * kStretch);
    std::vector<char*> rows(count);
    const int64_t width = map_.sizes.back();
    for (int64_t row = 0; row < Shape(map_.sizes).num_elements() / width; ++row) {
      const int64_t key = map_.rows >= 0 ? static_cast<const int64_t*>(args[count + 1])[row] : row;
      if (key == map_.rows) continue;
      for (size_t i = 0; i < count; ++i) {
        const Map::Buffer& buffer = map_.buffers[i];
        const int64_t own =
            buffer.place == Map::Buffer::kUpdates ? static_cast<const int64_t*>(args[count + 2])[row] : key;
        const int64_t start = buffer.place == Map::Buffer::kPlain ? StartOfRow(buffer, row) : own * width;
        rows[i] = args[i] != nullptr ? static_cast<char*>(args[i]) + start * SizeOf(buffer.dtype) : nullptr;
      }
      for (int64_t first = 0; first < width; first += kStretch)
        Run(rows, first, std::min(kStretch, width - first), registers.data(), fault);
    }
  }

 private:
  int64_t StartOfRow(const Map::Buffer& buffer, int64_t row) const {
    int64_t start = 0, stride = buffer.spans.back() ? map_.sizes.back() : 1;
    for (size_t axis = map_.sizes.size() - 1; axis-- > 0; row /= map_.sizes[axis]) {
      if (!buffer.spans[axis]) continue;
      start += row % map_.sizes[axis] * stride;
      stride *= map_.sizes[axis];
    }
    return start;
  }

  void Run(absl::Span<char* const> rows, int64_t first, int64_t count, uint64_t* registers, DeviceFault* fault) const {
    const auto at = [&](int i) { return reinterpret_cast<char*>(registers + std::max(i, 0) * kStretch); };
    const auto spread = [&](const void* element, int i) {
      const int size = SizeOf(map_.program.code[i].dtype);
      for (int64_t k = 0; k < count; ++k) std::memmove(at(i) + k * size, element, size);
    };
    for (int i = 0; i < loops_.size(); ++i) {
      const auto& [fn, dtype, args, operand, number] = map_.program.code[i];
      if (fn == Fn::kNumber) {
        loops_[i](at(i), &number, nullptr, nullptr, 1);
        spread(at(i), i);
      } else if (fn != Fn::kOperand) {
        bool refused[kStretch] = {};
        if (refusals_[i] != nullptr) refusals_[i](refused, at(args[1]), nullptr, nullptr, count);
        if (refusals_[i] != nullptr && std::ranges::count(refused, true) > 0)
          return Report(fault, {map_.node, fn == Fn::kPow ? FaultKind::kPower : FaultKind::kDivision});
        loops_[i](at(i), at(args[0]), at(args[1]), at(args[2]), count);
      } else if (map_.buffers[operand].spans.back()) {
        std::memcpy(at(i), rows[operand] + first * SizeOf(dtype), count * SizeOf(dtype));
      } else {
        spread(rows[operand], i);
      }
    }
    for (const auto [buffer, instruction] : map_.stores) {
      const int size = SizeOf(map_.buffers[buffer].dtype);
      std::memcpy(rows[buffer] + first * size, at(instruction), count * size);
    }
  }

  Map map_;
  std::vector<Loop> loops_, refusals_;  // by instruction
};

}  // namespace

absl::StatusOr<HostTask> CompileMapForHost(const Map& map) {
  Interpreter interpreter;
  HR_RETURN_IF_ERROR(interpreter.Bind(map));
  return interpreter;
}

}  // namespace hr::gpu
