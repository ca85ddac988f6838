#include "graph/region.h"

#include "absl/container/flat_hash_set.h"
#include "graph/editor.h"
#include "graph/walk.h"

namespace hr {

Flow* FlowOf(const Node& node) {
  const auto* attachment = std::get_if<internal::Attachment>(node.FindAttr("flow"));
  return attachment != nullptr ? static_cast<Flow*>(attachment->object.get()) : nullptr;
}

Region* RegionOf(const Node& node) { return GraphEditor::Home(node); }

std::optional<int> ArgIndex(const Node& node) {
  // A file may use the name too, but then the op counts as unknown.
  if (OpOf(node) == nullptr || node.op_name() != "_Arg") return std::nullopt;
  return static_cast<int>(node.attr<int64_t>("index"));
}

Shape Either(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return Shape::Unknown();
  Shape common = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis] || a.dim(axis).name() != b.dim(axis).name()) common.Set(axis, Dim());
  }
  return common;
}

bool Encloses(const Region* outer, const Region* inner) {
  while (inner != outer && inner != nullptr) inner = inner->parent;
  return inner == outer;
}

RegionContents ContentsOf(const Region& region) {
  RegionContents contents;
  absl::flat_hash_set<Value> captured;
  absl::flat_hash_set<const Node*> awaited;
  const auto use = [&](Value value, std::vector<const Node*>& inside) {
    if (RegionOf(*value.node) == &region) {
      inside.push_back(value.node);
    } else if (captured.insert(value).second) {
      contents.captures.push_back(value);
    }
  };
  std::vector<const Node*> roots;
  for (const Value result : region.results) use(result, roots);
  roots.insert(roots.end(), region.effects.begin(), region.effects.end());
  contents.nodes = PostOrder(roots, [&](const Node& node, std::vector<const Node*>& before) {
    for (const Node* control : node.control_inputs()) {
      if (RegionOf(*control) == &region) {
        before.push_back(control);
      } else if (awaited.insert(control).second) {
        contents.controls.push_back(control);
      }
    }
    for (const Value input : node.inputs()) use(input, before);
  });
  return contents;
}

}  // namespace hr
