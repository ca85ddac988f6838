#include "graph/provenance.h"

#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/caller.h"
#include "graph/editor.h"

namespace hr {
namespace {

constexpr std::string_view kHasInputs = "headrace/has_inputs", kRequest = "headrace/requested_device";

thread_local const DeclaredAt* innermost = nullptr;

// The text is there if the program runs where it was compiled.
std::string Quote(const FileLine& place) {
  if (place.file.empty()) return "";
  std::ifstream file(place.file);
  std::string text;
  for (int line = 0; line < place.line; ++line) {
    if (!std::getline(file, text)) return absl::StrCat(place.file, ":", place.line);
  }
  return absl::StrCat(place.file, ":", place.line, ": ", absl::StripAsciiWhitespace(text));
}

const SharedSource& SourceOf(const Node& node) { return GraphEditor::SourceOf(GraphEditor::Origin(node)); }

}  // namespace

SharedSource SourceAt(std::string line, int order) {
  return std::make_shared<Source>([line = std::move(line)] { return line; }, order);
}

SharedSource SourceOfGradient(const Node& forward) {
  const SharedSource& source = SourceOf(forward);
  return source != nullptr ? std::make_shared<Source>(source->line, source->order + 1) : nullptr;
}

DeclaredAt::DeclaredAt(SharedSource source) : source_(std::move(source)), outer_(std::exchange(innermost, this)) {}

DeclaredAt::~DeclaredAt() { innermost = outer_; }

SharedSource DeclaredAt::Current() {
  if (innermost != nullptr) return innermost->source_;
  return std::make_shared<Source>([find = NoteCaller()] { return Quote(find()); });
}

SharedSource DeclaredAt::Given() { return innermost != nullptr ? innermost->source_ : nullptr; }

std::string Node::declared_at() const { return SourceOf(*this) != nullptr ? SourceOf(*this)->line() : ""; }

int OrderOf(const Node& node) { return SourceOf(node) != nullptr ? SourceOf(node)->order : 0; }

std::string Provenance(const Node& node) {
  const std::string line = node.declared_at();
  if (line.empty()) return "";
  const int order = OrderOf(node);
  if (order <= 0) return "declared at " + line;
  return absl::StrCat(order > 1 ? absl::StrCat("order-", order, " ") : "", "gradient of the node declared at ", line);
}

std::string Listed(absl::Span<const TensorInfo* const> tensors) {
  constexpr size_t kMost = 12;
  const auto write = [](std::string* text, const TensorInfo* info) { absl::StrAppend(text, info->dtype, info->shape); };
  return absl::StrCat(absl::StrJoin(tensors.subspan(0, kMost), ", ", write),
                      tensors.size() > kMost ? absl::StrCat(" and ", tensors.size() - kMost, " more") : "");
}

absl::Status WithInputs(const absl::Status& status, absl::Span<const TensorInfo* const> inputs,
                        std::string_view device) {
  if (status.ok() || status.GetPayload(kHasInputs)) return status;
  return WithDevice(BeforePlacing(status, inputs, ""), device);
}

absl::Status WithoutInputs(absl::Status status) {
  status.SetPayload(kHasInputs, {});
  return status;
}

absl::Status BeforePlacing(const absl::Status& status, absl::Span<const TensorInfo* const> inputs,
                           std::string_view request) {
  if (status.ok() || status.GetPayload(kHasInputs)) return status;
  absl::Status noted = WithoutInputs(
      AddLine(status, inputs.empty() ? "without inputs"
                                     : absl::StrCat("with input", inputs.size() > 1 ? "s " : " ", Listed(inputs))));
  noted.SetPayload(kRequest, absl::Cord(request));
  return noted;
}

std::optional<std::string> AwaitedDevice(const absl::Status& status) {
  const auto request = status.GetPayload(kRequest);
  return request ? std::optional(std::string(*request)) : std::nullopt;
}

absl::Status WithDevice(const absl::Status& status, std::string_view device) {
  if (!status.GetPayload(kRequest)) return status;
  absl::Status placed = internal::Reworded(status, absl::StrCat(status.message(), ", on ", device));
  placed.ErasePayload(kRequest);
  return placed;
}

absl::Status Turn::Note(const absl::Status& status) const {
  return AddLine(status, repeats
                             ? absl::StrCat("in iteration ", number, " of ", Label(*flow))
                             : absl::StrCat("in the ", number != 0 ? "true" : "false", " branch of ", Label(*flow)));
}

}  // namespace hr
