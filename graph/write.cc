#include "graph/write.h"

#include <limits>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace hr {

absl::StatusOr<std::string> Serialize(const google::protobuf::Message& message, GraphFormat format) {
  HR_REQUIRE(message.ByteSizeLong() <= std::numeric_limits<int>::max(), "a ", message.GetDescriptor()->name(),
             " cannot be larger than 2 GiB");
  std::string bytes;
  if (format == GraphFormat::kText) {
    google::protobuf::TextFormat::Printer printer;
    printer.SetHideUnknownFields(true);  // no parser could read them back
    HR_CHECK(printer.PrintToString(message, &bytes));
    return bytes;
  }
  bytes.resize(message.GetCachedSize());
  google::protobuf::io::ArrayOutputStream stream(bytes.data(), message.GetCachedSize());
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&coded);
  coded.Trim();
  return bytes;
}

}  // namespace hr
