#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "graph/closures.h"
#include "graph/copier.h"
#include "graph/imported.h"
#include "graph/old_flow.h"
#include "graph/op_record.h"
#include "graph/raise.h"
#include "graph/region.h"

namespace hr {
namespace {

absl::Status CheckSupported(absl::Span<const Node* const> nodes) {
  std::map<std::string_view, std::vector<const Node*>> unknown;
  for (const Node* node : nodes) {
    // Its functions could not be read.
    if (LacksLibrary(*node)) return node->status();
    const OpRecord* op = OpOf(*node);
    if (op == nullptr ? !absl::IsNotFound(node->status())
                      : (op->is_call && !IsCall(*node)) || (IsFlow(op->name) && FlowOf(*node) == nullptr)) {
      return node->status();
    }
    // A plugin may have brought the op since the node was added.
    if (op == nullptr && (node->op_name().starts_with('_') || FindOp(node->op_name()) == nullptr)) {
      unknown[node->op_name()].push_back(node);
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  std::string message = absl::StrCat("This run needs ", unknown.size(),
                                     unknown.size() == 1 ? " op that is" : " ops that are", " not supported:");
  for (const auto& [op, users] : unknown) {
    absl::StrAppend(&message, "\n  ", op, ", at '", users[0]->name(), "'");
    if (users.size() > 1) absl::StrAppend(&message, " and ", users.size() - 1, " more");
  }
  return absl::NotFoundError(message +
                             "\nFeed their outputs, fetch something that does not need them, or load a plugin.");
}

absl::Status CheckFed(absl::Span<const Node* const> nodes) {
  constexpr size_t kMostLines = 5;
  std::vector<std::string> missing;
  std::string lines;
  for (const Node* node : nodes) {
    if (OpOf(*node) == nullptr || !OpOf(*node)->must_be_fed) continue;
    HR_RETURN_IF_ERROR(node->status());
    missing.push_back(absl::StrCat("'", node->name(), "' (", node->output().dtype(), node->output().shape(), ")"));
    const std::string line = missing.size() <= kMostLines ? node->declared_at() : "";
    if (!line.empty()) absl::StrAppend(&lines, "\n  '", node->name(), "' is declared at ", line);
  }
  HR_REQUIRE(missing.empty(), "Missing feed: you must feed a value for ",
             missing.size() > 1 ? "placeholders " : "placeholder ", absl::StrJoin(missing, ", "), lines);
  return absl::OkStatus();
}

absl::Status CheckOutside(const Node& node, std::string_view verb) {
  HR_REQUIRE(RegionOf(node) == nullptr, "Cannot ", verb, " '", node.name(),
             "', which is inside a loop or a branch. Return it from there, and use the result.");
  return absl::OkStatus();
}

absl::Status CheckRequest(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                          absl::Span<const Node* const> targets) {
  for (const FeedSpec& feed : feeds) HR_RETURN_IF_ERROR(CheckOutside(*feed.value.node, "feed"));
  for (const Node* target : targets) HR_RETURN_IF_ERROR(CheckOutside(*target, "run"));
  for (const Value fetch : fetches) HR_RETURN_IF_ERROR(CheckOutside(*fetch.node, "fetch"));
  return absl::OkStatus();
}

}  // namespace

std::vector<const Node*> NeededNodes(absl::Span<const Value> feeds, absl::Span<const Value> fetches,
                                     absl::Span<const Node* const> targets) {
  return Demand(feeds, fetches, targets).nodes();
}

absl::StatusOr<Subgraph> Prune(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                               absl::Span<const Node* const> targets) {
  HR_RETURN_IF_ERROR(CheckRequest(feeds, fetches, targets));
  Values fed;
  for (const FeedSpec& feed : feeds) fed.push_back(feed.value);
  const Demand demand(fed, fetches, targets);
  HR_RETURN_IF_ERROR(CheckSupported(demand.nodes()));
  HR_RETURN_IF_ERROR(CheckFed(demand.nodes()));
  Subgraph graph;
  if (std::ranges::all_of(demand.nodes(), [](const Node* node) { return OldOpOf(*node) == OldOp::kNone; })) {
    HR_ASSIGN_OR_RETURN(graph, CopyNeeded(demand, feeds, fetches, targets));
  } else {
    HR_ASSIGN_OR_RETURN(const Raised raised, Raise(demand, fetches, targets));
    HR_ASSIGN_OR_RETURN(graph,
                        CopyNeeded(Demand(fed, raised.fetches, raised.targets), feeds, raised.fetches, raised.targets));
  }
  for (const Value fetch : graph.fetches) {
    HR_REQUIRE(fetch.dtype() != kResource && fetch.dtype() != kVariant, "Cannot fetch '", fetch.name(), "', which is ",
               fetch.dtype() == kResource ? "a handle: read the variable or the table" : "a list of tensors: stack it");
  }
  return graph;
}

}  // namespace hr
