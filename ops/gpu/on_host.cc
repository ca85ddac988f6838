#include "ops/gpu/on_host.h"

#include <algorithm>
#include <numeric>

namespace hr::gpu {
namespace {

absl::StatusOr<HostTask> Compile(const Map& map) { return CompileMapForHost(map); }

absl::StatusOr<HostTask> Compile(const Sort& sort) {
  return [sort](absl::Span<void* const> args) {
    const auto* keys = static_cast<const uint64_t*>(args[0]);
    const auto key = [&](int64_t i) { return keys[i] & ~uint64_t{0} >> (64 - sort.bits); };
    std::vector<int64_t> order(sort.rows * sort.width);
    std::iota(order.begin(), order.end(), 0);
    for (auto row = order.begin(); row != order.end(); row += sort.width)
      std::stable_sort(row, row + sort.width, [&](int64_t a, int64_t b) { return key(a) < key(b); });
    for (size_t i = 0; i < order.size(); ++i) {
      static_cast<uint64_t*>(args[2])[i] = keys[order[i]];
      static_cast<int64_t*>(args[3])[i] = static_cast<const int64_t*>(args[1])[order[i]];
    }
  };
}

template <class Kernel>
absl::StatusOr<HostTask> Compile(const Kernel& kernel) {
  HostTask task;
  Kernel::Types::Choose(kernel.dtype, [&]<class T>() {
    task = [kernel](absl::Span<void* const> pointers) {
      Args args = {};
      std::ranges::copy(pointers, args.pointers);
      for (int64_t item = 0, count = kernel.count(); item < count; ++item) {
        if constexpr (ForTeams<Kernel>) {
          kernel.template Run<T>(args, item, Alone());
        } else {
          kernel.template Run<T>(args, item);
        }
      }
    };
  });
  if (!task) return absl::InternalError(absl::StrCat("a GPU kernel was asked for that does not take ", kernel.dtype));
  return task;
}

}  // namespace

absl::StatusOr<HostTask> CompileForHost(const Job& job) {
  return std::visit([](const auto& one) { return Compile(one); }, job);
}

}  // namespace hr::gpu
