// headrace worker
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace hr::cli {

struct WorkerArguments {
  std::vector<std::string> jobs;   // NAME=HOST:PORT,...
  std::vector<std::string> sizes;  // NAME=COUNT, for the ranks of srun or mpirun
  std::vector<std::string> hosts;
  int port_base = 8888;
  std::string job;
  int task = -1;
  int threads = 0;
  bool insecure = false;
  std::string stop;  // a target
};

// Returns once the task has been told to stop, by a client or by a signal.
absl::Status Work(const WorkerArguments& arguments);

}  // namespace hr::cli
