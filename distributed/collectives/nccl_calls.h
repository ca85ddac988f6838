// The part of NCCL's binary interface that we call, which has been the same since version 2.14. So the build needs no
// nccl.h; where there is one, tests/distributed/nccl_header.cc checks this against it.
#pragma once

#include <array>
#include <cstddef>

namespace hr::collectives {

struct NcclCalls {
  static constexpr int kOldestVersion = 21400;

  enum Result : int { kSuccess = 0, kInProgress = 7 };                              // NOLINT(performance-enum-size)
  enum Type : int { kUint8 = 1, kInt32 = 2, kInt64 = 4, kFloat = 7, kDouble = 8 };  // NOLINT(performance-enum-size)
  enum Reduction : int { kSum = 0, kMax = 2, kMin = 3, kMean = 4 };                 // NOLINT(performance-enum-size)

  using Handle = void*;
  struct Id {
    std::array<char, 128> bytes;
  };
  // A later version gives its further fields their defaults.
  struct Config {
    size_t size = sizeof(Config);
    unsigned magic = 0xCAFEBEEF;
    unsigned version = kOldestVersion;
    int blocking = 0;
  };

  Result (*get_version)(int* version);
  const char* (*get_error_string)(Result result);
  const char* (*get_last_error)(Handle comm);
  Result (*get_unique_id)(Id* id);
  Result (*comm_init_rank_config)(Handle* comm, int ranks, Id id, int rank, Config* config);
  Result (*comm_get_async_error)(Handle comm, Result* state);
  Result (*comm_abort)(Handle comm);
  Result (*all_reduce)(const void* from, void* to, size_t count, Type type, Reduction op, Handle comm, void* stream);
  Result (*broadcast)(const void* from, void* to, size_t count, Type type, int root, Handle comm, void* stream);
};

}  // namespace hr::collectives
