// headrace check
//
// Fetching a tensor keeps it from being fused away, which may hide the fault. So the first node that differs is found
// by bisection, with runs that fetch only what crosses one cut through the graph, and stop there.
#include <iostream>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "cli/difference.h"
#include "cli/request.h"
#include "graph/provenance.h"
#include "graph/subgraph.h"
#include "session/node_roles.h"

namespace hr::cli {
namespace {

// The model, opened in one of the two ways.
class Side {
 public:
  Side(RequestArguments arguments, bool optimize) : arguments_(std::move(arguments)), optimize_(optimize) {}

  // Runs a part of `whole`, whose values are those of another opening. A run that changes something uses its opening
  // up.
  absl::StatusOr<std::vector<Tensor>> Run(const Request& whole, const Values& fetches) {
    if (model_ == nullptr) {
      HR_ASSIGN_OR_RETURN(model_, OpenFor(arguments_, optimize_));
      HR_RETURN_IF_ERROR(Own(whole, whole.fetches).Restore());
    }
    const Request request = Own(whole, fetches);
    absl::StatusOr<std::vector<Tensor>> results = request.Run();
    const auto has_effect = [](const Node* node) { return HasEffect(*node); };
    if (std::ranges::any_of(NeededNodes(FedValues(request.feeds), request.fetches, {}), has_effect)) model_ = nullptr;
    return results;
  }

 private:
  Request Own(const Request& other, const Values& fetches) const {
    const std::vector<const Node*> nodes = model_->graph.nodes();
    const auto own = [&](Value value) { return nodes[IdOf(*value.node)]->output(value.index); };
    Request request = {.model = model_.get()};
    for (const Feed& feed : other.feeds) request.feeds.push_back({own(feed.where.handle), feed.tensor});
    std::ranges::transform(fetches, std::back_inserter(request.fetches), own);
    return request;
  }

  RequestArguments arguments_;
  bool optimize_;
  std::unique_ptr<OpenModel> model_;
};

// A tensor that can be fetched, with the places in the order of its node and of the last one that reads it.
struct Edge {
  Value value;
  int from, to;
};

// Pruning tells which nodes are outside all loops and branches, the old ones too.
absl::StatusOr<std::vector<Edge>> ListEdges(const std::vector<Feed>& feeds, const Values& fetches) {
  std::vector<FeedSpec> specs;
  specs.reserve(feeds.size());
  for (const Feed& feed : feeds) specs.push_back({feed.where.handle, feed.tensor.dtype(), feed.tensor.shape()});
  HR_ASSIGN_OR_RETURN(const Subgraph graph, Prune(specs, fetches, {}));
  const auto is_exact = [](const Node& node) {
    const Node& origin = GraphEditor::Origin(node);
    return origin.op_name() == node.op_name() && origin.inputs().size() == node.inputs().size() &&
           RegionOf(origin) == nullptr;
  };
  std::vector<Edge> edges;
  absl::flat_hash_map<Value, size_t> places;
  const auto add = [&](Value copy, Value value, int reader) {
    const bool is_state = copy.dtype() == kResource || copy.dtype() == kVariant || FindVariable(copy) != nullptr;
    if (is_state || (copy.node->inputs().empty() && BodiesOf(*copy.node) == nullptr) ||
        RegionOf(*value.node) != nullptr)
      return;
    const auto [entry, is_new] = places.try_emplace(value, edges.size());
    if (is_new) edges.push_back({value, IdOf(*copy.node)});
    edges[entry->second].to = reader;
  };
  for (const Node* node : graph.LiveNodes()) {
    for (size_t i = 0; const Value input : node->inputs()) {
      if (is_exact(*input.node)) {
        add(input, GraphEditor::Origin(*input.node).output(input.index), IdOf(*node));
      } else if (is_exact(*node)) {
        add(input, GraphEditor::Origin(*node).inputs()[i], IdOf(*node));
      }
      ++i;
    }
  }
  for (size_t i = 0; i < fetches.size(); ++i) add(graph.fetches[i], fetches[i], std::ssize(graph.nodes));
  std::ranges::stable_sort(edges, {}, &Edge::from);
  return edges;
}

class Checker {
 public:
  Checker(const CheckArguments& arguments, Request request)
      : tolerance_(arguments.tolerance),
        request_(std::move(request)),
        tested_(arguments.request, true),
        reference_(ReferenceOf(arguments), !arguments.against.empty()) {}

  absl::Status Run() {
    const Request& request = request_;
    HR_REQUIRE(request.targets.empty(), "'", request.targets[0]->name(), "' has no output to compare");
    HR_RETURN_IF_ERROR(PinDraws(request.fetches));
    HR_ASSIGN_OR_RETURN(const std::vector<Difference> results, Differences(request.fetches));
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [size, text] = results[i];
      std::cout << request.names[i]
                << (size > tolerance_ ? "  differs: " + text
                    : size == 0       ? "  the same"
                                      : absl::StrFormat("  agrees, within %.2g of the largest", size))
                << "\n";
    }
    const auto differing =
        std::ranges::find_if(results, [&](const Difference& each) { return each.size > tolerance_; });
    if (differing == results.end()) return absl::OkStatus();
    HR_ASSIGN_OR_RETURN(const Finding first,
                        Bisect(request.fetches, {request.fetches[differing - results.begin()], differing->text}));
    const absl::Status found = absl::InternalError(
        absl::StrCat("The first node that differs is ", Label(*first.value.node), ": ", first.text));
    return AddLine(found, Provenance(*first.value.node));
  }

 private:
  struct Finding {
    Value value;
    std::string text;
  };

  static RequestArguments ReferenceOf(const CheckArguments& arguments) {
    RequestArguments reference = arguments.request;
    if (arguments.against.empty()) return reference;
    reference.device = arguments.against;
    reference.precision = Precision::kFloat32;
    return reference;
  }

  // Both sides are fed the reference's random numbers.
  absl::Status PinDraws(const Values& fetches) {
    HR_ASSIGN_OR_RETURN(const std::vector<Edge> edges, ListEdges(request_.feeds, fetches));
    Values draws;
    for (const Edge& edge : edges) {
      if (IsDraw(*edge.value.node) && OpOf(*edge.value.node)->has_no_effect) draws.push_back(edge.value);
    }
    if (draws.empty()) return absl::OkStatus();
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> values, reference_.Run(request_, draws));
    for (size_t i = 0; i < draws.size(); ++i) request_.feeds.push_back({draws[i], values[i]});
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Difference>> Differences(const Values& values) {
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> expected, reference_.Run(request_, values));
    const absl::StatusOr<std::vector<Tensor>> got = tested_.Run(request_, values);
    HR_RETURN_IF_ERROR(Annotate(got.status(), "The reference runs, but the other side fails"));
    std::vector<Difference> differences(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      HR_ASSIGN_OR_RETURN(differences[i], Compare((*got)[i], expected[i]));
    }
    return differences;
  }

  absl::StatusOr<Finding> Bisect(const Values& fetches, Finding first) {
    HR_ASSIGN_OR_RETURN(const std::vector<Edge> edges, ListEdges(request_.feeds, fetches));
    // All is well after the node at `good`, and not after that at `bad`.
    for (int good = -1, bad = edges.empty() ? 0 : edges.back().from + 1; bad - good > 1;) {
      const int middle = good + (bad - good) / 2;
      std::vector<Edge> cut;
      std::ranges::copy_if(edges, std::back_inserter(cut),
                           [&](const Edge& e) { return e.from <= middle && e.to > middle; });
      Values values(cut.size());
      std::ranges::transform(cut, values.begin(), &Edge::value);
      HR_ASSIGN_OR_RETURN(const std::vector<Difference> found, Differences(values));
      const auto differing =
          std::ranges::find_if(found, [&](const Difference& each) { return each.size > tolerance_; });
      if (differing == found.end()) {
        good = middle;
        continue;
      }
      const Edge& edge = cut[differing - found.begin()];
      first = {edge.value, differing->text};
      bad = edge.from;
    }
    return first;
  }

  double tolerance_;
  Request request_;  // its model never runs
  Side tested_, reference_;
};

}  // namespace

absl::Status Check(const CheckArguments& arguments) {
  HR_ASSIGN_OR_RETURN(const auto model, OpenFor(arguments.request));
  HR_ASSIGN_OR_RETURN(Request request, Request::Resolve(*model, arguments.request));
  return Checker(arguments, std::move(request)).Run();
}

}  // namespace hr::cli
