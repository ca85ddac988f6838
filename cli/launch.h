// `headrace launch`: a cluster on this machine.
#pragma once

#include <string>
#include <vector>

namespace hr::cli {

inline constexpr int kMostTasks = 1024;

struct LaunchArguments {
  int workers = 1;
  int ps = -1;  // negative if mpirun is to start the workers
  std::vector<std::string> command;
};

// Removes the first "--" and all after it from the program's arguments, and returns the latter just as they are.
std::vector<std::string> TakeCommand(std::vector<const char*>& arguments);

// Returns the program's exit status, once no process that it started is left. The process must have one thread.
int Launch(const LaunchArguments& arguments);

}  // namespace hr::cli
