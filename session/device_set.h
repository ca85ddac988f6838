// The devices of one session.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/device_name.h"
#include "core/queue.h"
#include "session/session.h"

namespace hr {

// Throughout the session's code, a device is its Queue, and null stands for the host. Thread-safe.
class DeviceSet {
 public:
  // Reads the environment, but touches no GPU.
  explicit DeviceSet(const SessionOptions& options);

  // Finds the GPUs, once. The methods below need it to have succeeded.
  absl::Status Open();

  absl::Span<const std::unique_ptr<Queue>> gpus() const { return gpus_; }
  // For the nodes that ask for no device.
  Queue* preferred() const { return preferred_; }
  // Whether those are dealt out over all devices instead: see HEADRACE_SPREAD.
  bool spreads() const { return spreads_; }

  // The devices that meet a request, the GPUs first.
  std::vector<Queue*> Matching(const DeviceName& request) const;
  std::vector<DeviceInfo> List() const;
  // For an error: the devices that there are, and why there is no GPU.
  std::string Describe() const;
  static std::string FullName(const Queue* queue);
  static std::string ShortName(const Queue* queue) { return queue != nullptr ? queue->options().name : "CPU:0"; }

  void Close();

 private:
  absl::Status FindGpus();

  SessionOptions options_;
  std::string virtual_count_, precision_;  // as the environment gives them
  bool spreads_;

  std::once_flag opened_;
  absl::Status status_;
  std::vector<std::unique_ptr<Queue>> gpus_;
  Queue* preferred_ = nullptr;
};

}  // namespace hr
