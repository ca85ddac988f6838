#include <map>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "graph/op_record.h"
#include "graph/sources.h"
#include "graph/subgraph.h"

namespace hr {
namespace {

// Finds the needed nodes depth first, which puts a tensor's readers soon after its writer.
class Walk {
 public:
  Walk(absl::flat_hash_set<Value> fed, absl::Span<const Value> fetches, absl::Span<const Node* const> given_targets)
      : fed_(std::move(fed)) {
    for (const Node* target : given_targets) {
      if (IsReplaced(*target)) continue;
      targets.push_back(target);
      Visit(target);
    }
    for (const Value fetch : fetches) {
      if (!fed_.contains(fetch)) Visit(fetch.node);
    }
  }

  std::vector<const Node*> order;    // inputs first
  std::vector<const Node*> targets;  // the given ones, and the sources of control edges

 private:
  // A node whose every output is fed has nothing left to do.
  bool IsReplaced(const Node& node) const {
    return node.num_outputs() > 0 && std::ranges::all_of(OutputsOf(node), [&](Value v) { return fed_.contains(v); });
  }

  void Visit(const Node* root) {
    std::vector<std::pair<const Node*, size_t>> stack;  // a node, and its next edge
    const auto enter = [&](const Node* node) {
      if (seen_.insert(node).second) stack.emplace_back(node, 0);
    };
    for (enter(root); !stack.empty();) {
      const Node* node = stack.back().first;
      const size_t edge = stack.back().second++;
      const std::vector<const Node*>& controls = node->control_inputs();
      if (edge < controls.size()) {
        if (IsReplaced(*controls[edge])) continue;
        targets.push_back(controls[edge]);
        enter(controls[edge]);
      } else if (edge < controls.size() + node->inputs().size()) {
        const Value input = node->inputs()[edge - controls.size()];
        if (!fed_.contains(input)) enter(input.node);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }

  absl::flat_hash_set<Value> fed_;
  absl::flat_hash_set<const Node*> seen_;
};

absl::Status CheckSupported(absl::Span<const Node* const> nodes) {
  std::map<std::string_view, std::vector<const Node*>> unknown;
  for (const Node* node : nodes) {
    // A plugin may have brought the op since the node was added.
    if (OpOf(*node) == nullptr && (node->op_name().starts_with('_') || FindOp(node->op_name()) == nullptr)) {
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
  std::vector<std::string> missing;
  for (const Node* node : nodes) {
    if (OpOf(*node) == nullptr || !OpOf(*node)->must_be_fed) continue;
    HR_RETURN_IF_ERROR(node->status());
    missing.push_back(absl::StrCat("'", node->name(), "' (", node->output().dtype(), node->output().shape(), ")"));
  }
  HR_REQUIRE(missing.empty(), "Missing feed: you must feed a value for ",
             missing.size() > 1 ? "placeholders " : "placeholder ", absl::StrJoin(missing, ", "));
  return absl::OkStatus();
}

}  // namespace

std::vector<const Node*> NeededNodes(absl::Span<const Value> feeds, absl::Span<const Value> fetches,
                                     absl::Span<const Node* const> targets) {
  return Walk({feeds.begin(), feeds.end()}, fetches, targets).order;
}

absl::StatusOr<Subgraph> Prune(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                               absl::Span<const Node* const> targets) {
  Subgraph to;
  absl::flat_hash_map<Value, Value> fed;
  for (const auto& [value, dtype, shape] : feeds) {
    const Node& placeholder = to.Add(PlaceholderSpec(dtype, Merge(value.shape(), shape).value_or(shape)), *value.node);
    HR_RETURN_IF_ERROR(placeholder.status());
    HR_REQUIRE(fed.try_emplace(value, placeholder.output()).second, "'", value.name(), "' is fed twice");
    to.feeds.push_back(placeholder.output());
  }

  const auto fed_values = std::views::keys(fed);
  const Walk walk({fed_values.begin(), fed_values.end()}, fetches, targets);
  HR_RETURN_IF_ERROR(CheckSupported(walk.order));
  HR_RETURN_IF_ERROR(CheckFed(walk.order));

  absl::flat_hash_map<const Node*, const Node*> copies;
  const auto copied = [&](absl::Span<const Value> values) -> absl::StatusOr<Values> {
    Values result;
    for (const Value value : values) {
      if (const auto feed = fed.find(value); feed != fed.end()) {
        result.push_back(feed->second);
        continue;
      }
      const auto copy = copies.find(value.node);
      HR_REQUIRE(copy != copies.end(), Label(*value.node), " is in a loop");
      HR_REQUIRE(value.index < copy->second->num_outputs(), Label(*value.node), " has no output ", value.index);
      result.push_back(copy->second->output(value.index));
    }
    return result;
  };
  for (const Node* node : walk.order) {
    HR_ASSIGN_OR_RETURN(Values inputs, copied(node->inputs()));
    const Node& copy = to.Add(CopySpec(*node, std::move(inputs)), *node);
    HR_RETURN_IF_ERROR(copy.status());
    copies[node] = &copy;
  }
  HR_ASSIGN_OR_RETURN(to.fetches, copied(fetches));
  for (const Node* target : walk.targets) to.targets.push_back(copies[target]);
  return to;
}

}  // namespace hr
