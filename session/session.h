// Runs parts of a graph.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "core/cancellation.h"
#include "core/precision.h"
#include "graph/graph.h"
#include "session/devices.h"

namespace hr {

class Call;
struct Profile;
struct SessionState;

struct SessionOptions {
  // How many threads one step may use; 0 means every core that the process may use.
  int threads = 0;
  // Run a node elsewhere if the device that it asks for is absent, or has no kernel for it. Otherwise that is an error.
  bool allow_soft_placement = false;
  // Print each node's device on stderr.
  bool log_device_placement = false;
  // For the runs that set none of their own.
  absl::Duration timeout = absl::InfiniteDuration();
  // False takes the plain path, as HEADRACE_OPTIMIZE=0 does: one node at a time, nothing folded, fused or planned.
  bool optimize = true;
  // For a graph that comes from a stranger. If this names a folder, ops write no file, and read none outside it.
  std::string confine_to;

  // For the nodes that ask for no device, such as "/cpu:0" or "/gpu:1". Those that it has no kernel for use the CPU.
  // By default it is the first GPU, if there is one.
  std::string device;
  // The machine's GPUs that the session calls GPU:0, GPU:1, ..., by their ordinals. By default it has them all.
  std::optional<std::vector<int>> gpus;
  // How much of each GPU's memory the session may take. It takes only what it needs.
  double gpu_memory_fraction = 1;
  // If this is not set, HEADRACE_GPU_PRECISION decides, and by default it is kFloat32.
  std::optional<Precision> gpu_precision;

  // Such as "grpc://host:2222": a task of a cluster, which runs the nodes that ask for no other. See session/server.h.
  // The tasks have their own threads and devices, so of the other options only the two for placement and the timeout
  // count. By default the session runs in this process.
  std::string target;
};

// Where a callable leaves its results.
enum class Results : uint8_t {
  kOnHost,
  kWhereComputed,  // see session/devices.h
};

struct RunOptions {
  // A run that takes longer fails with kDeadlineExceeded.
  absl::Duration timeout = absl::InfiniteDuration();
  // Once it is cancelled, the run fails with kCancelled.
  const Cancellation* cancellation = nullptr;
  // Asked about every 50 ms on the calling thread. True cancels the run.
  std::function<bool()> interrupted;

  // With either of the next two, the run takes the plain path: one node at a time, as they were declared.
  // It fails at the first node that makes a NaN of inputs without any, or an infinity of finite inputs.
  bool check_numerics = false;
  // Called on the calling thread after each node, in each iteration, with its outputs. Those that are handles or lists
  // hold nothing, and the others are valid only during the call. An error ends the run. Not for sessions with a target.
  std::function<absl::Status(const Node&, absl::Span<const Tensor>)> watch;

  // The run's steps are added to it. See session/profile.h.
  Profile* profile = nullptr;
};

// A tensor or a node, by name or by handle. Like a string_view, it is for passing and not for keeping.
template <class Handle>
struct Ref {
  Ref(Handle handle) : handle(handle) {}
  Ref(std::string_view name) : name(name) {}
  Ref(const std::string& name) : name(name) {}
  Ref(const char* name) : name(name) {}

  Handle handle = {};
  std::string_view name;
};
using ValueRef = Ref<Value>;
using NodeRef = Ref<const Node*>;

struct Feed {
  ValueRef where;
  Tensor tensor;
};

// A Run whose names have been looked up. Thread-safe, and cheap to copy.
class Callable {
 public:
  // Takes the feeds in the order in which they were named.
  absl::StatusOr<std::vector<Tensor>> operator()(absl::Span<const Tensor> feeds, const RunOptions& options = {}) const;

 private:
  friend class Session;
  explicit Callable(std::shared_ptr<Call> call) : call_(std::move(call)) {}

  std::shared_ptr<Call> call_;
};

// Thread-safe. An error ends only the run in which it happens.
class Session {
 public:
  // The graph must outlive the session and its callables. It may go on growing.
  explicit Session(const Graph& graph, const SessionOptions& options = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Computes the fetches and runs the targets, and does nothing that they do not need. Any tensor may be fed.
  // The feeds are only read, and no result shares memory with anything else.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Feed> feeds, absl::Span<const ValueRef> fetches,
                                          absl::Span<const NodeRef> targets = {}, const RunOptions& options = {});

  absl::StatusOr<Callable> MakeCallable(absl::Span<const ValueRef> feeds, absl::Span<const ValueRef> fetches,
                                        absl::Span<const NodeRef> targets = {});
  absl::StatusOr<Callable> MakeCallable(absl::Span<const ValueRef> feeds, absl::Span<const ValueRef> fetches,
                                        absl::Span<const NodeRef> targets, Results results);

  // Says what that run would prune, fold and fuse, what it would not and why, where each step would run, and how much
  // memory it would take. It runs nothing. The text is for people, and may change.
  absl::StatusOr<std::string> Explain(absl::Span<const Feed> feeds, absl::Span<const ValueRef> fetches,
                                      absl::Span<const NodeRef> targets = {});

  // The CPU and then the GPUs, under the names that this session knows them by.
  absl::StatusOr<std::vector<DeviceInfo>> ListDevices() const;

  // Cancels the runs under way and frees the caches. Later runs fail, those of callables too.
  void Close();

 private:
  class Calls;

  const Graph& graph_;
  std::shared_ptr<SessionState> state_;
  std::unique_ptr<Calls> calls_;
};

}  // namespace hr
