// headrace run
#include <iostream>

#include "absl/container/flat_hash_set.h"
#include "cli/commands.h"
#include "cli/feeds.h"
#include "cli/random_feeds.h"
#include "core/io/npz.h"
#include "graph/editor.h"
#include "graph/graph_def.h"

namespace hr::cli {
namespace {

struct Wanted {
  std::vector<std::string> names;  // of the fetches, as the user gave them
  Values fetches;
  std::vector<const Node*> targets;
};

// The outputs of the nodes that nothing reads. Stray constants and placeholders count only if there is nothing else.
absl::StatusOr<Wanted> GraphOutputs(const Graph& graph) {
  absl::flat_hash_set<const Node*> read;
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs()) read.insert(input.node);
    // A node that only a NoOp waits for may still be an output.
    if (node->num_outputs() > 0) read.insert(node->control_inputs().begin(), node->control_inputs().end());
  }
  for (const bool take_sources : {false, true}) {
    Wanted wanted;
    for (const Node* node : graph.nodes()) {
      if (read.contains(node) || (node->inputs().empty() && OpOf(*node) != nullptr && !take_sources)) continue;
      for (int i = 0; i < node->num_outputs(); ++i) {
        wanted.fetches.push_back(node->output(i));
        wanted.names.push_back(node->output(i).name());
      }
    }
    if (!wanted.fetches.empty()) return wanted;
  }
  return Invalid("The graph has no outputs; say what to compute with --fetch");
}

absl::StatusOr<Wanted> FindWanted(const Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return GraphOutputs(graph);
  Wanted wanted;
  for (const std::string& name : names) {
    if (const Node* node = GraphEditor::Lookup(graph, name); node != nullptr && node->num_outputs() == 0) {
      wanted.targets.push_back(node);
    } else if (std::ranges::count(wanted.names, name) == 0) {
      HR_ASSIGN_OR_RETURN(wanted.fetches.emplace_back(), graph.FindValue(name));
      wanted.names.push_back(name);
    }
  }
  return wanted;
}

}  // namespace

absl::Status Run(const RunArguments& arguments) {
  Graph graph;
  HR_RETURN_IF_ERROR(ReadGraph(graph, arguments.model).status());
  HR_ASSIGN_OR_RETURN(const Wanted wanted, FindWanted(graph, arguments.fetches));
  std::vector<Feed> feeds;
  for (const std::string& argument : arguments.feeds) {
    HR_ASSIGN_OR_RETURN(Feed feed, ParseFeed(graph, argument));
    feeds.push_back(std::move(feed));
  }
  if (arguments.random_feeds) HR_RETURN_IF_ERROR(AddRandomFeeds(wanted.fetches, wanted.targets, feeds));

  // The devices in a file are those of the machine on which it was trained.
  Session session(graph,
                  {.threads = arguments.threads,
                   .allow_soft_placement = true,
                   .timeout = arguments.timeout > 0 ? absl::Seconds(arguments.timeout) : absl::InfiniteDuration()});
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                      session.Run(feeds, std::vector<ValueRef>(wanted.fetches.begin(), wanted.fetches.end()),
                                  std::vector<NodeRef>(wanted.targets.begin(), wanted.targets.end())));

  std::vector<std::pair<std::string, Tensor>> named;
  named.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) named.emplace_back(wanted.names[i], results[i]);
  // Saving comes first: a closed pipe on stdout ends the program.
  if (!arguments.out.empty()) HR_RETURN_IF_ERROR(WriteNpz(arguments.out, named));
  for (const auto& [name, tensor] : named) {
    std::cout << absl::StrCat(name, "  ", tensor.dtype(), "  ", tensor.shape(), "  ", tensor.Preview(), "\n");
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
