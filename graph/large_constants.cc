#include "graph/large_constants.h"

#include <atomic>
#include <cstring>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "graph/attr_proto.h"
#include "headrace/proto/graph.pb.h"

namespace hr {
namespace {

using headrace::AttrValue;

void ForEachAttr(headrace::GraphDef& graph, absl::FunctionRef<void(AttrValue&)> visit) {
  const auto visit_all = [&](auto& nodes) {
    for (headrace::NodeDef& node : nodes) {
      for (auto& [name, attr] : *node.mutable_attr()) visit(attr);
    }
  };
  visit_all(*graph.mutable_node());
  if (!graph.has_library()) return;
  for (headrace::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    visit_all(*function.mutable_node_def());
  }
}

std::string NewPlaceholder() {
  static std::atomic<int64_t> count = 0;
  return absl::StrCat("headrace:constant:", count++);
}

// Whether the Tensor that is made of it has the very bytes of its tensor_content.
bool KeepsContent(const headrace::TensorProto& tensor) {
  const auto dtype = static_cast<DType>(tensor.dtype());
  return !tensor.tensor_content().empty() && SizeOf(dtype) > 0 && dtype != kString && dtype != kBool;
}

LargeConstants::Original OriginalOf(AttrValue& attr) {
  std::string content;
  if (KeepsContent(attr.tensor())) attr.mutable_tensor()->mutable_tensor_content()->swap(content);
  LargeConstants::Original original = {.attr = attr.SerializeAsString(), .content_bytes = std::ssize(content)};
  if (!content.empty()) attr.mutable_tensor()->set_tensor_content(std::move(content));
  return original;
}

}  // namespace

void LargeConstants::TakeFrom(headrace::GraphDef& graph, std::vector<Original>* originals) {
  constexpr int64_t kLarge = 1024;  // bytes. A smaller tensor takes little more than its node does.
  ForEachAttr(graph, [&](AttrValue& attr) {
    const auto size = static_cast<int64_t>(attr.has_tensor() ? attr.tensor().ByteSizeLong() : 0);
    if (size < kLarge) return;
    const bool listed = attr.tensor().tensor_content().empty();
    Original original = originals != nullptr ? OriginalOf(attr) : Original();
    absl::StatusOr<Attr> value = TakeAttr(attr);
    if (!value.ok()) return;
    original.placeholder = NewPlaceholder();
    attr.set_placeholder(original.placeholder);
    constants_[attr.placeholder()] = {*std::move(value), listed};
    num_bytes_ += size;
    if (originals != nullptr) originals->push_back(std::move(original));
  });
}

void LargeConstants::PutBack(headrace::GraphDef& graph) const {
  ForEachAttr(graph, [&](AttrValue& attr) {
    const auto found = constants_.find(attr.placeholder());
    if (found == constants_.end()) return;
    const auto& [value, listed] = found->second;
    const Tensor* tensor = listed ? std::get_if<Tensor>(&value) : nullptr;
    // A ShortTensor is written as a list, even if it has every value.
    AttrToProto(tensor != nullptr ? internal::ShortTensor{tensor->shape(), *tensor} : value, attr);
  });
}

const Attr* LargeConstants::Find(const AttrValue& attr) const {
  const auto found = attr.has_placeholder() ? constants_.find(attr.placeholder()) : constants_.end();
  return found != constants_.end() ? &found->second.value : nullptr;
}

void LargeConstants::SetAside(absl::Span<const std::string> placeholders) {
  std::vector<Tensor*> tensors;
  for (const std::string& placeholder : placeholders) {
    const auto found = constants_.find(placeholder);
    Tensor* tensor = found != constants_.end() ? std::get_if<Tensor>(&found->second.value) : nullptr;
    if (tensor != nullptr && tensor->dtype() != kString) tensors.push_back(tensor);
  }
  spill_ = Spill::Move(tensors);
}

void LargeConstants::ReadContent(const Original& original, char* to) const {
  if (original.content_bytes == 0) return;
  const auto& tensor = std::get<Tensor>(constants_.at(original.placeholder).value);
  if (spill_ != nullptr && spill_->Holds(tensor)) return spill_->Read(tensor, to);
  std::memcpy(to, tensor.raw(), original.content_bytes);
}

}  // namespace hr
