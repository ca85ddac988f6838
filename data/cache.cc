// A dataset that remembers the first pass that reaches its end, in memory or in a file.
//
// The file is a TFRecord file with a serialized TensorProto for each component of each element. It is written under
// another name, and renamed when it is whole.
#include <unistd.h>

#include <mutex>
#include <random>

#include "core/io/tfrecord.h"
#include "data/dataset_op.h"
#include "graph/tensor_bytes.h"
#include "session/session_state.h"

namespace hr::data {
namespace {

struct Memory {
  std::mutex mutex;
  std::optional<Dataset> whole;
};

Reader InMemory(const Dataset& input, const std::shared_ptr<Memory>& memory) {
  if (const std::lock_guard lock(memory->mutex); memory->whole)
    return std::bind_front(&Stream::Next, memory->whole->Open());
  return [memory, stream = input.Open(), seen = std::vector<Element>()](Stop& stop) mutable {
    Item item = stream.Next(stop);
    if (item.ok()) seen.push_back(*item);
    if (IsEnd(item)) {
      const std::lock_guard lock(memory->mutex);
      memory->whole = DatasetOf(std::move(seen));
    }
    return item;
  };
}

struct CacheFile {
  std::string path;
  size_t components;
  FileAccess access;
};

Item ReadElement(const CacheFile& file, std::unique_ptr<RecordReader>& records) {
  if (records == nullptr) {
    HR_RETURN_IF_ERROR(file.access.CheckRead(file.path));
    HR_ASSIGN_OR_RETURN(records, RecordReader::Open(file.path));
  }
  Element element(file.components);
  for (Tensor& tensor : element) {
    HR_ASSIGN_OR_RETURN(const std::optional<std::string> record, records->Next());
    if (!record && &tensor == element.data()) return End();
    HR_REQUIRE(record, "'", file.path, "' is the cache of another dataset");
    HR_ASSIGN_OR_RETURN(tensor, ParseTensorProto(*record));
  }
  return element;
}

class Recorder {
 public:
  Recorder(CacheFile file, Stream input) : file_(std::move(file)), input_(std::move(input)) {}
  Recorder(Recorder&&) = default;
  ~Recorder() { Discard(); }

  // If the file cannot be written, that is reported once, and the pass goes on without it.
  Item operator()(Stop& stop) {
    Item item = input_.Next(stop);
    if (has_failed_ || (!item.ok() && !IsEnd(item))) return item;
    absl::Status status = Record(item);
    if (status.ok()) return item;
    has_failed_ = true;
    Discard();
    if (item.ok()) input_.PutBack(*std::move(item));
    return status;
  }

 private:
  absl::Status Record(const Item& item) {
    HR_REQUIRE(process_ == getpid(), "'", file_.path,
               "' is being written by the process that this one was forked from");
    if (records_ == nullptr) {
      HR_RETURN_IF_ERROR(file_.access.CheckWrite(file_.path));
      draft_ = absl::StrCat(file_.path, ".unfinished_", std::random_device()());
      HR_ASSIGN_OR_RETURN(records_, RecordWriter::Create(draft_));
    }
    if (IsEnd(item)) return MoveFile(Disk::Real(), draft_, file_.path);
    for (const Tensor& tensor : *item) {
      HR_REQUIRE(SizeOf(tensor.dtype()) > 0, "a file cannot hold a tensor of ", tensor.dtype());
      HR_ASSIGN_OR_RETURN(const std::string record, SerializeTensorProto(tensor));
      HR_RETURN_IF_ERROR(records_->Write(record));
    }
    return absl::OkStatus();
  }

  void Discard() {
    if (std::exchange(records_, nullptr) != nullptr && process_ == getpid()) unlink(draft_.c_str());
  }

  CacheFile file_;
  Stream input_;
  std::string draft_;
  std::unique_ptr<RecordWriter> records_;
  bool has_failed_ = false;
  pid_t process_ = getpid();
};

Reader InFile(const Dataset& input, const CacheFile& file) {
  if (!file.access.CheckRead(file.path).ok() || access(file.path.c_str(), F_OK) != 0)
    return Recorder(file, input.Open());
  return [file, records = std::unique_ptr<RecordReader>(), has_failed = false](Stop&) mutable {
    Item item = has_failed ? End() : ReadElement(file, records);
    has_failed = !item.ok();
    return item;
  };
}

Made Cache(const Arguments& given) {
  const std::string prefix = given.text("filename");
  if (prefix.empty()) return std::bind_front(InMemory, given.dataset(), std::make_shared<Memory>());
  const size_t components = given.node().attr<std::vector<DType>>("output_types").size();
  HR_REQUIRE(components > 0, "attr 'output_types' is empty");
  HR_RETURN_IF_ERROR(CheckPath(prefix));
  return std::bind_front(InFile, given.dataset(),
                         CacheFile{prefix + ".elements", components, given.patron().session().resources.files});
}

const RegisteredOp kCache = Transformation("CacheDataset", "filename: string", Cache);

}  // namespace
}  // namespace hr::data
