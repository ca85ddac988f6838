// Passes the output of tasks on in whole lines, each with its task's label.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace hr::cli {

class LabelledOutput {
 public:
  // Makes a named pipe, whose lines go to the descriptor `sink`. It stays open for as long as the process lives.
  absl::Status Add(const std::string& path, std::string label, int sink);

  // Moves what is ready, and waits at most a tenth of a second for that, or for `wake` to be readable. A sink that
  // takes nothing holds up the tasks, and never the caller.
  void Move(int wake);

  // Once all writers are gone: moves the rest, and waits for the sinks.
  void Finish();

  // Whether a sink could not be written to. Its lines are dropped.
  bool broken() const { return broken_; }

 private:
  struct Source {
    int pipe;
    int sink;
    std::string label;
    std::string unfinished;
  };

  bool Read(Source& source);
  void Queue(const Source& source, std::string_view line);
  void WriteSome();

  std::vector<Source> sources_;
  std::deque<std::pair<int, std::string>> pending_;  // by sink
  bool broken_ = false;
};

}  // namespace hr::cli
