// One session's use of one GPU: its memory, and the one order in which all its runs' commands are performed.
//
// Since there is one order, the host may treat a command as done once it is pushed. It may give a block back, or let go
// of a variable, and whatever uses that next comes later on the device too. Only the host's own reading must wait.
// Commands collect until then, so that all the work between two waits can be replayed by one call.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "core/batches.h"
#include "core/block_pool.h"
#include "core/precision.h"
#include "core/stop.h"

namespace hr {

// Thread-safe. It touches the device only once it is used. If the device fails, every later call gives that error.
class Queue {
 public:
  struct Options {
    std::string name = "the GPU";
    double memory_fraction = 1;
    Precision precision = Precision::kFloat32;
    std::function<void(const std::string&)> log;  // if set, it is told of each batch
  };

  Queue(Device& device, Options options);
  Queue(const Queue&) = delete;
  ~Queue() { Close(); }

  Device& device() const { return device_; }
  const Options& options() const { return options_; }

  // If memory is short, the error says who holds it.
  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes, Purpose purpose);
  absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape, Purpose purpose);

  absl::Status Push(Command command);
  // `fill` writes the bytes to the host memory that it is given, before this returns.
  absl::Status Upload(void* to, int64_t bytes, absl::FunctionRef<void(char*)> fill);
  absl::Status Upload(const void* from, void* to, int64_t bytes);
  // Returns host memory, which holds the bytes after the next Wait.
  absl::StatusOr<std::shared_ptr<void>> StartDownload(const void* from, int64_t bytes);
  // Of a tensor on this device.
  absl::StatusOr<Tensor> Clone(const Tensor& tensor, Purpose purpose);

  // Until all that has been pushed is done. After a stop, the device goes on with it.
  absl::Status Wait(Stop& stop);

  // These wait, and need no staging memory: they are for weights.
  absl::StatusOr<Tensor> CopyIn(const Tensor& tensor, Purpose purpose);
  absl::StatusOr<Tensor> CopyOut(const Tensor& tensor);

  // Frees all memory that is not in use, and the rest as it comes back. Later calls fail.
  void Close();

 private:
  // A copy to or from the host, whose memory `keep` keeps alive.
  absl::Status Transfer(Command command, std::shared_ptr<const void> keep, bool pinned);
  absl::StatusOr<std::shared_ptr<void>> Stage(int64_t bytes, bool& pinned);

  // These need the lock.
  absl::Status Add(Command command);
  absl::Status Flush();
  absl::StatusOr<bool> HasFinished(int64_t batch);
  absl::Status Drain(int64_t batches_left = 0);

  Device& device_;
  const Options options_;
  const std::shared_ptr<BlockPool> memory_, staging_;

  std::mutex mutex_;
  absl::Status status_;
  Batch pending_;
  int64_t staged_bytes_ = 0;  // of the pending batch
  std::unique_ptr<Batches> batches_;
  pid_t process_ = 0;  // in which the stream was made
};

}  // namespace hr
