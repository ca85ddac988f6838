// Messages, and the frames that carry them. A message is
//
//   uint32 length of the header, little-endian | a wire::Header | the elements of each tensor that the header lists
//
// cut into frames of a few MiB, each of which is one gRPC message. Its first frame holds the whole header. Numbers are
// sent from where they lie, and are copied once, into their new tensor.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <optional>
#include <vector>

#include "core/tensor.h"
#include "headrace/proto/worker.pb.h"

namespace hr::distributed {

namespace wire = headrace::wire;

inline constexpr int kFrameBytes = 2 << 20;

struct Message {
  wire::Header header;  // its list of tensors is for this file alone
  std::vector<Tensor> tensors;
};

// The frames share the tensors' elements, which must not change afterwards. Those that are only lent are copied.
absl::StatusOr<std::vector<grpc::ByteBuffer>> ToFrames(Message message);

class Assembler {
 public:
  // Gives a message if this frame completes it. Until a peer is trusted, it cannot make us allocate tensors.
  absl::StatusOr<std::optional<Message>> Add(const grpc::ByteBuffer& frame, bool is_trusted);

 private:
  absl::Status Begin(std::string_view header, bool is_trusted);
  absl::Status Fill(std::string_view bytes);
  absl::StatusOr<Message> Finish();

  std::optional<Message> message_;  // strings are still bytes
  size_t tensor_ = 0;               // which is being filled
  int64_t filled_ = 0;
};

}  // namespace hr::distributed
