// Stands in for libnccl.so.2 on virtual devices, as a communicator that does not block. The ranks exchange files in the
// folder "nccl", and each logs its calls there. STAND_IN_NCCL_FAULT makes rank 1 fail "at connecting", or fail or
// freeze ("fails", "freezes") in its second call. No call completes while there is a file "held".
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "distributed/collectives/nccl_calls.h"

using Calls = hr::collectives::NcclCalls;

namespace {

constexpr auto kRemoteError = static_cast<Calls::Result>(6), kInvalidUsage = static_cast<Calls::Result>(5);

struct Call {
  const void* from;
  void* to;
  size_t count;
  Calls::Type type;
  int op;  // negative for a broadcast

  size_t bytes() const {
    return count * (type == Calls::kUint8 ? 1 : type == Calls::kInt32 || type == Calls::kFloat ? 4 : 8);
  }
};

struct Communicator {
  std::string id;
  int ranks, rank;
  int round = 0;  // connecting is the first
  bool is_waiting = true;
  Call call = {.type = Calls::kUint8};

  std::string Path(int of) const { return "nccl/" + id + "." + std::to_string(round) + "." + std::to_string(of); }
  void Log(const char* what) const { std::ofstream("nccl/log." + std::to_string(rank), std::ios::app) << what << "\n"; }
  bool Has(const std::string& fault) const {
    const char* chosen = std::getenv("STAND_IN_NCCL_FAULT");
    return rank == 1 && chosen != nullptr && chosen == fault;
  }

  void Post() const {
    std::ofstream file(Path(rank) + ".part", std::ios::binary);
    file.write(static_cast<const char*>(call.from), static_cast<int64_t>(call.bytes()));
    file.close();
    std::filesystem::rename(Path(rank) + ".part", Path(rank));
  }
};

template <class T>
void Combine(const Call& call, std::vector<std::ifstream>& files) {
  T* to = static_cast<T*>(call.to);
  std::vector<T> values(call.count);
  for (std::ifstream& file : files) {
    file.read(reinterpret_cast<char*>(values.data()), static_cast<int64_t>(call.bytes()));
    for (size_t i = 0; i < call.count; ++i) {
      const T value = call.op == Calls::kMean ? values[i] / static_cast<T>(files.size()) : values[i];
      to[i] = &file == files.data()    ? value
              : call.op < 0            ? to[i]
              : call.op == Calls::kMin ? std::min(to[i], value)
              : call.op == Calls::kMax ? std::max(to[i], value)
                                       : static_cast<T>(to[i] + value);
    }
  }
}

Calls::Result Add(void* handle, const Call& call) {
  Communicator& comm = *static_cast<Communicator*>(handle);
  if (comm.is_waiting) return kInvalidUsage;
  comm.call = call;
  comm.is_waiting = true;
  comm.Log(call.op < 0 ? "broadcast" : "all-reduce");
  const bool is_second = ++comm.round == 2;
  if (is_second && comm.Has("freezes")) raise(SIGSTOP);
  if (!is_second || !comm.Has("fails")) comm.Post();
  return Calls::kInProgress;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Calls::Result ncclGetVersion(int* version) { return *version = Calls::kOldestVersion, Calls::kSuccess; }
const char* ncclGetErrorString(Calls::Result result) { return result == kRemoteError ? "remote error" : "misuse"; }
const char* ncclGetLastError(void*) { return "of the stand-in"; }

Calls::Result ncclGetUniqueId(Calls::Id* id) {
  static int count = 0;
  std::filesystem::create_directory("nccl");
  *id = {};
  std::ranges::copy(std::to_string(getpid()) + "-" + std::to_string(count++), id->bytes.data());
  return Calls::kSuccess;
}

Calls::Result ncclCommInitRankConfig(void** handle, int ranks, Calls::Id id, int rank, Calls::Config* config) {
  if (config->blocking != 0) return kInvalidUsage;
  auto* comm = new Communicator{id.bytes.data(), ranks, rank};
  *handle = comm;
  comm->Log("connect");
  if (comm->Has("at connecting")) return kRemoteError;
  comm->Post();
  return Calls::kInProgress;
}

Calls::Result ncclCommGetAsyncError(void* handle, Calls::Result* state) {
  Communicator& comm = *static_cast<Communicator*>(handle);
  *state = comm.round == 2 && comm.Has("fails") ? kRemoteError : Calls::kSuccess;
  if (!comm.is_waiting || *state != Calls::kSuccess) return Calls::kSuccess;
  if (comm.round > 0 && std::filesystem::exists("held")) return *state = Calls::kInProgress, Calls::kSuccess;
  std::vector<std::ifstream> files;
  for (int rank = 0; rank < comm.ranks; ++rank) {
    if (!files.emplace_back(comm.Path(rank), std::ios::binary)) return *state = Calls::kInProgress, Calls::kSuccess;
  }
  const Calls::Type type = comm.call.type;
  (type == Calls::kUint8   ? Combine<uint8_t>
   : type == Calls::kInt32 ? Combine<int32_t>
   : type == Calls::kInt64 ? Combine<int64_t>
   : type == Calls::kFloat ? Combine<float>
                           : Combine<double>)(comm.call, files);
  comm.is_waiting = false;
  return Calls::kSuccess;
}

Calls::Result ncclCommAbort(void* handle) {
  static_cast<Communicator*>(handle)->Log("abort");
  delete static_cast<Communicator*>(handle);
  return Calls::kSuccess;
}

Calls::Result ncclAllReduce(const void* from, void* to, size_t count, Calls::Type type, Calls::Reduction op, void* comm,
                            void*) {
  return Add(comm, {from, to, count, type, op});
}

Calls::Result ncclBroadcast(const void* from, void* to, size_t count, Calls::Type type, int root, void* comm, void*) {
  return root == 0 ? Add(comm, {from, to, count, type, -1}) : kInvalidUsage;
}
}
// NOLINTEND(readability-identifier-naming)
