#include "graph/imported.h"

#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/passing.h"

namespace hr {
namespace {

Op Call(std::string_view name) {
  Op op(name, "args: Tin... -> output: Tout...");
  OpRecord::Of(op).is_call = true;
  return op.Required<internal::Attachment>("imported")
      .With(TakesHandles)
      .Stateful()
      .ShapesRule(ForwardAll)
      .Gradient(PassBack);
}

const RegisteredOp kCalls[] = {Call("PartitionedCall"), Call("StatefulPartitionedCall"), Call("Case"),
                               Call("StatelessCase")};

}  // namespace

const Imported* ImportedOf(const Node& node) {
  const auto* attachment = std::get_if<internal::Attachment>(node.FindAttr("imported"));
  return attachment != nullptr ? static_cast<const Imported*>(attachment->object.get()) : nullptr;
}

bool IsCall(const Node& node) { return OpOf(node) != nullptr && OpOf(node)->is_call && ImportedOf(node) != nullptr; }

}  // namespace hr
