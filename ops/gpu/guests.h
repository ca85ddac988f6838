// Lets a library that the back end knows nothing of, such as NCCL, work on a GPU.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/device.h"

namespace hr::gpu {

// The Device of each back end is one of these too. Thread-safe.
class GuestHost {
 public:
  // It gets the cudaStream_t to start its work on, and a command's arguments. A virtual device calls it on its stream's
  // thread when its turn has come, with no stream and with addresses that the host can use.
  using Work = std::function<void(void* stream, absl::Span<void* const> args)>;

  virtual ~GuestHost() = default;

  // Such a command is never recorded, so `work` is called each time.
  virtual std::shared_ptr<const Launcher> Admit(Work work) = 0;
  // Calls `fn` with this GPU as the thread's current one.
  virtual absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> fn) = 0;
  // The same in all processes for one GPU, whatever its ordinal there.
  virtual absl::StatusOr<std::string> Identity() = 0;
};

}  // namespace hr::gpu
