#include "distributed/message.h"

#include <algorithm>
#include <cstring>

#include "core/elements.h"
#include "graph/held.h"
#include "graph/tensor_bytes.h"

namespace hr::distributed {
namespace {

// Smaller tensors are copied behind the header, which costs less than keeping them alive.
constexpr int64_t kWorthSharing = 4 << 10;

class Framer {
 public:
  void Copy(std::string_view bytes) {
    copied_ += bytes;
    if (size_ + copied_.size() >= kFrameBytes) EndFrame();
  }

  void Share(const Tensor& tensor) {
    for (int64_t at = 0, count = 0; at < tensor.num_bytes(); at += count) {
      EndCopied();
      count = std::min<int64_t>(tensor.num_bytes() - at, kFrameBytes - size_);
      const auto release = [](void* share) { delete static_cast<std::shared_ptr<void>*>(share); };
      slices_.emplace_back(static_cast<char*>(tensor.raw()) + at, count, release, new std::shared_ptr(tensor.buffer()));
      size_ += count;
      if (size_ == kFrameBytes) EndFrame();
    }
  }

  std::vector<grpc::ByteBuffer> Finish() && {
    if (size_ > 0 || !copied_.empty()) EndFrame();
    return std::move(frames_);
  }

 private:
  void EndCopied() {
    size_ += std::ssize(copied_);
    if (!copied_.empty()) slices_.emplace_back(std::exchange(copied_, {}));
  }

  void EndFrame() {
    EndCopied();
    frames_.emplace_back(slices_.data(), slices_.size());
    slices_.clear();
    size_ = 0;
  }

  std::vector<grpc::ByteBuffer> frames_;
  std::vector<grpc::Slice> slices_;
  int64_t size_ = 0;
  std::string copied_;
};

// Takes `count` bytes off the front of the slices.
bool TakeBytes(std::vector<std::string_view>& slices, size_t count, std::string& bytes) {
  bytes.clear();
  for (std::string_view& slice : slices) {
    const std::string_view taken = slice.substr(0, count - bytes.size());
    bytes += taken;
    slice.remove_prefix(taken.size());
  }
  return bytes.size() == count;
}

}  // namespace

absl::StatusOr<std::vector<grpc::ByteBuffer>> ToFrames(Message message) {
  for (Tensor& tensor : message.tensors) {
    HR_REQUIRE(tensor.dtype() != kResource && tensor.dtype() != kVariant, "A handle or a list cannot leave its task");
    wire::Header::Tensor& head = *message.header.add_tensors();
    head.set_dtype(tensor.dtype());
    head.mutable_sizes()->Assign(tensor.shape().sizes().begin(), tensor.shape().sizes().end());
    if (tensor.dtype() == kString) {
      HR_ASSIGN_OR_RETURN(std::string packed, SerializeTensorProto(tensor));
      const auto bytes = std::make_shared<std::string>(std::move(packed));
      tensor = Tensor::Borrow(kUint8, {std::ssize(*bytes)}, bytes->data(), bytes);
      head.set_string_bytes(tensor.num_bytes());
    } else if (tensor.num_bytes() >= kWorthSharing) {
      HR_ASSIGN_OR_RETURN(tensor, Keep(tensor));
    }
  }
  const auto length = static_cast<uint32_t>(message.header.ByteSizeLong());
  HR_REQUIRE(length < kFrameBytes, "A message has too many tensors");
  std::string head(reinterpret_cast<const char*>(&length), sizeof length);
  message.header.AppendToString(&head);
  Framer framer;
  framer.Copy(head);
  for (const Tensor& tensor : message.tensors) {
    tensor.num_bytes() >= kWorthSharing
        ? framer.Share(tensor)
        : framer.Copy({static_cast<const char*>(tensor.raw()), static_cast<size_t>(tensor.num_bytes())});
  }
  return std::move(framer).Finish();
}

absl::StatusOr<std::optional<Message>> Assembler::Add(const grpc::ByteBuffer& frame, bool is_trusted) {
  std::vector<grpc::Slice> owners;
  HR_REQUIRE(frame.Dump(&owners).ok(), "A frame cannot be read");
  std::vector<std::string_view> slices;
  slices.reserve(owners.size());
  for (const grpc::Slice& slice : owners)
    slices.emplace_back(reinterpret_cast<const char*>(slice.begin()), slice.size());
  if (std::string bytes; !message_) {
    uint32_t length = 0;
    HR_REQUIRE(TakeBytes(slices, sizeof length, bytes), "A message is malformed: it has no header");
    std::memcpy(&length, bytes.data(), sizeof length);
    HR_REQUIRE(TakeBytes(slices, length, bytes), "A message is malformed: its header is cut short");
    HR_RETURN_IF_ERROR(Begin(bytes, is_trusted));
  }
  for (const std::string_view slice : slices) HR_RETURN_IF_ERROR(Fill(slice));
  HR_RETURN_IF_ERROR(Fill(""));
  if (tensor_ < message_->tensors.size()) return std::nullopt;  // NOLINT(bugprone-unchecked-optional-access)
  return Finish();
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): Begin sets the message, and Finish takes it.
absl::Status Assembler::Begin(std::string_view header, bool is_trusted) {
  Message& message = message_.emplace();
  tensor_ = filled_ = 0;
  HR_REQUIRE(message.header.ParseFromString(header), "A message is malformed: its header cannot be parsed");
  HR_REQUIRE(is_trusted || message.header.tensors().empty(), "A message is malformed: the first must be a greeting");
  for (const wire::Header::Tensor& head : message.header.tensors()) {
    const auto dtype = static_cast<DType>(head.dtype());
    const Ints sizes = dtype == kString ? Ints{head.string_bytes()} : Ints(head.sizes().begin(), head.sizes().end());
    Dim extent = 1;
    for (const int64_t size : sizes) extent = extent * (size == 0 ? 1 : size);
    HR_REQUIRE((kAllTypes | kQuantized).contains(dtype) && sizes.size() <= Shape::kMaxRank && extent.known() &&
                   extent.size() >> 48 == 0,
               "A message is malformed: no tensor has its type and shape");
    HR_ASSIGN_OR_RETURN(message.tensors.emplace_back(),
                        Tensor::Allocate(dtype == kString ? kUint8 : dtype, Shape(sizes)));
  }
  return absl::OkStatus();
}

absl::Status Assembler::Fill(std::string_view bytes) {
  for (; tensor_ < message_->tensors.size(); ++tensor_, filled_ = 0) {
    const Tensor& tensor = message_->tensors[tensor_];
    const size_t count = bytes.copy(static_cast<char*>(tensor.raw()) + filled_, tensor.num_bytes() - filled_);
    bytes.remove_prefix(count);
    filled_ += static_cast<int64_t>(count);
    if (filled_ < tensor.num_bytes()) break;
  }
  HR_REQUIRE(bytes.empty(), "A message is malformed: it is longer than its header says");
  return absl::OkStatus();
}

absl::StatusOr<Message> Assembler::Finish() {
  Message message = *std::exchange(message_, std::nullopt);
  for (int i = 0; Tensor& tensor : message.tensors) {
    if (message.header.tensors(i++).dtype() == kString) {
      const std::string_view bytes(static_cast<const char*>(tensor.raw()), tensor.num_bytes());
      HR_ASSIGN_OR_RETURN(tensor, ParseTensorProto(bytes));
    }
    NormalizeBools(tensor);
  }
  return message;
}
// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace hr::distributed
