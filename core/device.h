// What a back end supplies for each of its GPUs: memory, and streams that perform commands in order.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/status.h"

namespace hr {

// Every tensor on a device starts at a multiple of this many bytes.
inline constexpr int64_t kDeviceAlignment = 16;

// Work that a device has prepared, and that only its own streams can run. Immutable.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // If this is not 0, each launch gets one more argument: so much device memory, for that launch alone.
  virtual int64_t scratch_bytes() const { return 0; }
};

struct Command {
  // A copy has two arguments: from, and to. If its host memory is not pinned it may block, and is never recorded.
  enum Kind : uint8_t { kLaunch, kUpload, kDownload, kCopy };

  Kind kind = kLaunch;
  absl::InlinedVector<void*, 6> args;  // those of a launch are in device memory, or null
  int64_t bytes = 0;                   // of a copy
  std::shared_ptr<const Launcher> launcher;

  bool operator==(const Command&) const = default;
  template <class H>
  friend H AbslHashValue(H hash, const Command& command) {
    return H::combine(std::move(hash), command.kind, command.args, command.bytes, command.launcher.get());
  }
};

// Commands that can be started again by one call, such as a CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
};

// Each Submit or Replay starts a batch, and batches are numbered from 1. Neither waits for the device. The caller keeps
// the commands and the recording alive until their batch has finished. Any thread may call, but one at a time.
class Stream {
 public:
  // Waits for whatever is under way.
  virtual ~Stream() = default;

  virtual absl::Status Submit(absl::Span<const Command> commands) = 0;
  // Performs nothing. After a failure the stream is still usable.
  virtual absl::StatusOr<std::shared_ptr<const Recording>> Record(absl::Span<const Command> commands) = 0;
  virtual absl::Status Replay(const Recording& recording) = 0;
  // Whether this batch, and so all before it, have been performed. It does not block.
  virtual absl::StatusOr<bool> HasFinished(int64_t batch) = 0;
};

// Thread-safe, and never destroyed.
class Device {
 public:
  struct Properties {
    int ordinal = 0;          // among the devices of its back end
    std::string description;  // such as the card's name
    int64_t memory_bytes = 0;
    int compute_capability = 0;  // 90 for sm_90; 0 for a virtual device
    bool is_virtual = false;
  };

  enum class Memory : uint8_t {
    kOwn,
    kPinned,  // the host's, fit for asynchronous copies
  };

  virtual ~Device() = default;

  virtual const Properties& properties() const = 0;

  // Aligned to 256 bytes. If there is not enough, the error is kResourceExhausted and the device stays usable.
  virtual absl::StatusOr<void*> Allocate(Memory memory, int64_t bytes) = 0;
  // No command that is under way may use the block.
  virtual void Free(Memory memory, void* block) = 0;
  // Of its own memory, how much no process has taken.
  virtual int64_t FreeBytes() = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
  // Waits for the default stream, which is where other libraries leave their work on the tensors that they share.
  virtual absl::Status AwaitOthers() = 0;
};

}  // namespace hr
