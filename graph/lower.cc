#include "graph/build_state.h"
#include "graph/op_record.h"
#include "graph/sources.h"
#include "graph/subgraph.h"

namespace hr {
namespace {

// Rewrites one node. It recurses through the ops that a lowering uses, and never along the graph.
class Rewriter final : public Rewrite {
 public:
  Rewriter(const Node& node, Subgraph& graph, bool simplify, absl::Status& status, int depth = 0)
      : node_(node), graph_(graph), simplify_(simplify), status_(status), depth_(depth) {}

  // What stands for the node's outputs.
  Values Run() {
    status_.Update(node_.status());
    if (depth_ > kMaxDepth) status_.Update(Blame(node_, absl::InternalError("its lowering never ends")));
    if (!status_.ok()) return Placeholders();

    absl::Status refusal;
    const UseState building({.rewrite = this, .first_error = &refusal});
    Values outputs;
    if (const Lowering* lowering = FindLowering(node_)) {
      outputs = (*lowering)(*this);
    } else {
      if (simplify_ && OpOf(node_)->simplify) outputs = OpOf(node_)->simplify(*this);
      if (outputs.empty()) return OutputsOf(node_);
    }
    if (!refusal.ok()) status_ = Blame(node_, refusal);
    if (status_.ok() && !Fits(outputs)) status_ = Blame(node_, absl::InternalError("its lowering gives other outputs"));
    return status_.ok() ? outputs : Placeholders();
  }

  const Node& node() const override { return node_; }

  Values AddAll(std::string op, Values inputs, Attrs attrs) override {
    if (!status_.ok()) return Placeholders();
    const Node& added =
        graph_.Add({.op = std::move(op), .inputs = std::move(inputs), .attrs = std::move(attrs)}, node_);
    return Rewriter(added, graph_, simplify_, status_, depth_ + 1).Run();
  }

 private:
  static constexpr int kMaxDepth = 64;

  // After an error, lets the lowerings under way run to their end.
  Values Placeholders() {
    constexpr int kAmple = 16;
    const Value dummy = graph_.Add(PlaceholderSpec(kFloat, Shape::Unknown()), node_).output();
    return Values(node_.num_outputs() + kAmple, dummy);
  }

  bool Fits(const Values& outputs) const {
    return node_.num_outputs() == 0 || std::ranges::equal(outputs, OutputsOf(node_), [](Value made, Value wanted) {
             return made.dtype() == wanted.dtype() && made.shape().CouldBe(wanted.shape());
           });
  }

  const Node& node_;
  Subgraph& graph_;
  bool simplify_;
  absl::Status& status_;  // the first error
  int depth_;
};

}  // namespace

absl::StatusOr<Subgraph> Lower(const Subgraph& from, bool simplify) {
  return Transform(from, [&](const Node& node, Values inputs, Subgraph& to) -> absl::StatusOr<Values> {
    absl::Status status;
    Values outputs = Rewriter(to.Add(CopySpec(node, std::move(inputs)), node), to, simplify, status).Run();
    HR_RETURN_IF_ERROR(status);
    return outputs;
  });
}

}  // namespace hr
