// Event files, which TensorBoard reads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace hr {

// Thread-safe, and cheap to copy; the file closes with the last copy. Each event goes to the operating system at once,
// so there is nothing to flush, and a process that dies loses none.
class SummaryWriter {
 public:
  // Starts a new file in `folder`, which is made if need be. Its name ends in `suffix`.
  static absl::StatusOr<SummaryWriter> Create(const std::string& folder, std::string_view suffix = "");

  const std::string& path() const;

  absl::Status AddScalar(const std::string& tag, float value, int64_t step) const;
  // Takes a serialised Summary, such as the output of the op HistogramSummary or MergeSummary.
  absl::Status AddSummary(std::string_view summary, int64_t step) const;
  absl::Status AddGraph(const Graph& graph) const;
  // Takes a serialised Event, and writes it as it is.
  absl::Status AddEvent(std::string_view event) const;

 private:
  struct File;

  SummaryWriter() = default;

  std::shared_ptr<File> file_;
};

}  // namespace hr
