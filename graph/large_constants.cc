#include "graph/large_constants.h"

#include <atomic>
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

}  // namespace

void LargeConstants::TakeFrom(headrace::GraphDef& graph) {
  constexpr int64_t kLarge = 1024;  // bytes. A smaller tensor takes little more than its node does.
  ForEachAttr(graph, [&](AttrValue& attr) {
    const auto size = static_cast<int64_t>(attr.has_tensor() ? attr.tensor().ByteSizeLong() : 0);
    if (size < kLarge) return;
    const bool listed = attr.tensor().tensor_content().empty();
    absl::StatusOr<Attr> value = TakeAttr(attr);
    if (!value.ok()) return;
    attr.set_placeholder(NewPlaceholder());
    constants_[attr.placeholder()] = {*std::move(value), listed};
    num_bytes_ += size;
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

}  // namespace hr
