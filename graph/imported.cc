#include "graph/imported.h"

#include "graph/editor.h"
#include "graph/op_record.h"

namespace hr {
namespace {

absl::Status ForwardResults(ShapeContext& c) {
  HR_REQUIRE(c.num_inputs() == c.num_outputs(), "it has ", c.num_outputs(), " outputs for ", c.num_inputs(),
             " results");
  for (int i = 0; i < c.num_inputs(); ++i) c.Forward(i, i);
  return absl::OkStatus();
}

Op Call(std::string_view name) {
  Op op(name, "args: Tin... -> output: Tout...");
  OpRecord::Of(op).is_call = true;
  return op.Required<internal::Attachment>("imported")
      .With(TakesHandles)
      .Stateful()
      .ShapesRule(ForwardResults)
      .Gradient([](const GradContext& g) {
        Grads grads(g.num_inputs());
        for (int i = 0; i < g.num_inputs(); ++i) grads[i] = g.grad(i);
        return grads;
      });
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
