// A task, and what its clients and peers may send it. No socket is opened, and the task is told of no peer to dial.
#include "distributed/worker.h"

#include "core/io/coding.h"
#include "distributed/part_proto.h"
#include "distributed/profile_proto.h"
#include "graph/graph_def.h"
#include "tests/fuzz/target.h"

namespace hr::fuzz {
namespace {

using distributed::Message;
namespace wire = headrace::wire;

// The task's end of a link. A write waits until Reply is asked for it.
class Line final : public distributed::Link {
 public:
  explicit Line(const Listener& listener) : Link({}), task_(listener) {}

  absl::Status Say(Message message) {
    if (message.header.has_register_part()) message.header.mutable_register_part()->clear_peers();
    return task_.on_message(*this, std::move(message));
  }
  void HangUp() const { task_.on_closed(absl::OkStatus()); }

  absl::Status Reply() {
    std::unique_lock lock(mutex_);
    if (!written_.wait_for(lock, absl::ToChronoMilliseconds(Guarded().timeout), [&] { return frame_.Valid(); }))
      return absl::DeadlineExceededError("there is no reply");
    grpc::ByteBuffer frame;
    frame.Swap(&frame_);
    lock.unlock();
    OnWritten(true);
    HR_ASSIGN_OR_RETURN(const std::optional<Message> reply, distributed::Assembler().Add(frame, /*is_trusted=*/true));
    HR_REQUIRE(!reply || reply->header.done().code() == 0, reply->header.done().message());
    return absl::OkStatus();
  }

 private:
  void Read(grpc::ByteBuffer&) override {}
  void Write(const grpc::ByteBuffer& frame) override {
    const std::lock_guard lock(mutex_);
    frame_ = frame;
    written_.notify_one();
  }
  void Interrupt() override {}
  void End(const absl::Status&) override {}

  Listener task_;
  std::mutex mutex_;
  std::condition_variable written_;
  grpc::ByteBuffer frame_;
};

absl::Status Converse(Line& line, const Parts& parts) {
  Message hello, part, run;
  hello.header.mutable_hello()->set_version(distributed::kWireVersion);
  part.header.mutable_register_part()->set_allow_soft_placement(true);
  part.tensors = {*Tensor::Borrow(kUint8, {std::ssize(parts[0])}, parts[0].data()).Clone()};
  run.header.mutable_run();
  absl::Status status;
  for (const Message& message : {hello, part, run}) {
    if (status.ok()) status = line.Say(message);
    if (status.ok()) status = line.Reply();
  }
  distributed::Assembler assembler;
  for (size_t i = 1; i < parts.size(); i += 2) {
    std::string frame;
    if (!parts[i].empty()) PutFixed<uint32_t>(parts[i].size(), frame);
    frame += parts[i] + (i + 1 < parts.size() ? parts[i + 1] : "");
    const grpc::Slice slice(frame);
    HR_ASSIGN_OR_RETURN(std::optional<Message> message, assembler.Add({&slice, 1}, /*is_trusted=*/true));
    if (message) HR_RETURN_IF_ERROR(line.Say(*std::move(message)));
  }
  return status;
}

// (a Part, which is registered and run; then for each further frame its header or nothing, and its other bytes)
absl::Status Serve(const Parts& parts) {
  distributed::ParseProfile(parts.back()).IgnoreError();
  const auto worker = std::make_shared<distributed::Worker>(Guarded(), distributed::Security());
  HR_CHECK(worker->Open(absl::OkStatus, {"worker", 0}, {}).ok());
  const auto line = std::make_shared<Line>(worker->NewListener());
  absl::Status status;
  try {
    status = Converse(*line, parts);
  } catch (const std::bad_alloc&) {  // as Link::OnRead does
    status = absl::ResourceExhaustedError("a message is too large");
  }
  line->HangUp();
  worker->Stop();
  return status;
}

const google::protobuf::Message* PartOfConversation(size_t part) {
  if (part == 0) return &wire::Part::default_instance();
  return part % 2 == 1 ? &wire::Header::default_instance() : nullptr;
}

const RegisteredTarget kWorker("worker", {Serve, PartOfConversation});

}  // namespace

absl::StatusOr<std::string> PartOf(const std::string& path) {
  Graph graph;
  HR_RETURN_IF_ERROR(ReadGraph(graph, path).status());
  const Node* last = graph.nodes().back();
  HR_ASSIGN_OR_RETURN(Subgraph needed, Prune({}, last->num_outputs() > 0 ? Values{last->output()} : Values(), {last}));
  HR_ASSIGN_OR_RETURN(const Subgraph sequenced, Sequence(std::move(needed)));
  return distributed::SerializePart(sequenced);
}

}  // namespace hr::fuzz
