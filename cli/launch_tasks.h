// Runs the processes of a local cluster to their end.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "cli/launch_output.h"

namespace hr::cli {

struct Task {
  enum class Role {
    kWorker,
    kServer,  // is ended when the workers are done
    kMpirun,  // its children are the workers
  };

  std::string name;
  Role role;
  std::string script;  // for sh
};

struct Outcome {
  int status = 0;
  std::string cause;  // of a failure
};

// Those that are passed on to the workers, and SIGCHLD.
sigset_t WatchedSignals();

// Starts the tasks, and returns the first failure. They are asked to end when one fails, and when `launcher` is no
// longer this process's parent; those that do not are left to KillChildren. WatchedSignals() must be blocked.
Outcome RunTasks(const std::vector<Task>& tasks, LabelledOutput& output, pid_t launcher);

// Kills and reaps all children. In a subreaper, that is every descendant, even one that has made itself a daemon.
void KillChildren();

// As a shell would give it, from what waitpid did.
int ExitStatus(int waited);

}  // namespace hr::cli
