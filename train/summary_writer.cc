#include "train/summary_writer.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/io/disk.h"
#include "core/io/summary.h"
#include "core/io/tfrecord.h"
#include "graph/graph_def.h"
#include "headrace/proto/event.pb.h"

namespace hr {
namespace {

headrace::Event NewEvent(int64_t step = 0) {
  headrace::Event event;
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  event.set_step(step);
  return event;
}

// TensorBoard reads a folder's files in the order of their names, so those of one second are numbered.
std::string FileName(int number) {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  return absl::StrFormat("events.out.tfevents.%010d.%s.%03d", absl::ToUnixSeconds(absl::Now()), host.data(), number);
}

}  // namespace

struct SummaryWriter::File {
  std::string path;
  std::mutex mutex;
  std::unique_ptr<RecordWriter> records;
};

absl::StatusOr<SummaryWriter> SummaryWriter::Create(const std::string& folder, std::string_view suffix) {
  HR_RETURN_IF_ERROR(CheckPath(folder));
  HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), folder));
  SummaryWriter writer;
  writer.file_ = std::make_shared<File>();
  for (int number = 0; writer.file_->records == nullptr; ++number) {
    writer.file_->path = std::filesystem::path(folder) / absl::StrCat(FileName(number), suffix);
    auto records = RecordWriter::Create(writer.file_->path);
    if (absl::IsAlreadyExists(records.status())) continue;
    HR_ASSIGN_OR_RETURN(writer.file_->records, std::move(records));
  }
  headrace::Event first = NewEvent();
  first.set_file_version("brain.Event:2");
  HR_RETURN_IF_ERROR(writer.AddEvent(first.SerializeAsString()));
  return writer;
}

const std::string& SummaryWriter::path() const { return file_->path; }

absl::Status SummaryWriter::AddScalar(const std::string& tag, float value, int64_t step) const {
  HR_ASSIGN_OR_RETURN(const std::string summary, ScalarSummary({tag}, {value}));
  return AddSummary(summary, step);
}

absl::Status SummaryWriter::AddSummary(std::string_view summary, int64_t step) const {
  headrace::Event event = NewEvent(step);
  HR_REQUIRE(event.mutable_summary()->ParseFromString(summary), "AddSummary takes a serialised Summary");
  return AddEvent(event.SerializeAsString());
}

absl::Status SummaryWriter::AddGraph(const Graph& graph) const {
  headrace::Event event = NewEvent();
  HR_ASSIGN_OR_RETURN(*event.mutable_graph_def(), ExportGraphDef(graph, GraphFormat::kBinary));
  return AddEvent(event.SerializeAsString());
}

absl::Status SummaryWriter::AddEvent(std::string_view event) const {
  const std::lock_guard lock(file_->mutex);
  return file_->records->Write(event);
}

}  // namespace hr
