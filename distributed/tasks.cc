#include "distributed/tasks.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/device_name.h"
#include "core/fingerprint.h"
#include "graph/op_record.h"
#include "graph/variables.h"
#include "session/environment.h"

namespace hr::distributed {
namespace {

// The node with which attr `_class` colocates this one; null if there is none.
const Node* Leader(const Node& node, const Graph& whole) {
  const auto* names = std::get_if<std::vector<std::string>>(node.FindAttr("_class"));
  for (size_t i = 0; names != nullptr && i < names->size(); ++i) {
    const std::string_view name = (*names)[i];
    const Node* other = name.starts_with("loc:@") ? GraphEditor::Lookup(whole, name.substr(5)) : nullptr;
    if (other != nullptr && other != &node) return other;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<Endpoint> ParseAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  Endpoint endpoint = {std::string(address.substr(0, colon))};
  HR_REQUIRE(colon != address.npos && colon > 0 && absl::SimpleAtoi(address.substr(colon + 1), &endpoint.port) &&
                 endpoint.port >= 0 && endpoint.port <= 65535 && endpoint.host.find('/') == std::string::npos,
             "The address '", address, "' is not HOST:PORT");
  return endpoint;
}

TaskChooser::TaskChooser(const std::vector<Task>& tasks, const Graph& whole, bool soft)
    : tasks_(tasks), whole_(whole), soft_(soft), spreads_(NumberFromEnvironment("HEADRACE_SPREAD", 0) != 0) {}

absl::StatusOr<Assignment> TaskChooser::Assign(const Subgraph& graph, int home, const std::vector<int>& feeds) const {
  Assignment assignment(graph.nodes.size(), home);
  for (size_t i = 0; i < feeds.size(); ++i) assignment[IdOf(*graph.feeds[i].node)] = feeds[i];
  for (const auto& node : graph.nodes) {
    if (OpOf(*node)->must_be_fed) continue;
    HR_ASSIGN_OR_RETURN(assignment[IdOf(*node)], Choose(*node, home, assignment));
  }
  return assignment;
}

std::vector<int> TaskChooser::FeedsOfBodies(const Node& flow, const Assignment& assignment) {
  std::vector<int> tasks;
  for (const Value input : absl::MakeSpan(flow.inputs()).subspan(FirstFeed(flow)))
    tasks.push_back(assignment[IdOf(input.dtype() == kResource ? *input.node : flow)]);
  return tasks;
}

// A node goes to its variable, table or list, whatever it asks for.
absl::StatusOr<int> TaskChooser::Choose(const Node& node, int home, const Assignment& assignment) const {
  const bool is_flow = BodiesOf(node) != nullptr;
  const Node* anchor = nullptr;
  for (int i = 0; i < node.inputs().size(); ++i) {
    const Value input = node.inputs()[i];
    const bool is_ref =
        !is_flow && (InputArg(node, i).is_ref || OpOf(node)->passes_refs) && FindVariable(input) != nullptr;
    const bool is_loop_variable = FirstFeed(node) == 0 && i < node.num_outputs();
    // The bodies reach a table where it is, but arrays and stacks, which are made from a size, move with the loop.
    const bool stays_behind =
        is_flow && input.dtype() == kResource && input.node->inputs().empty() && !is_loop_variable;
    if ((CanTravel(input) && !is_ref) || stays_behind) continue;
    if (anchor != nullptr && assignment[IdOf(*anchor)] != assignment[IdOf(*input.node)]) {
      return Invalid(Label(node), ": it needs both ", Label(*anchor), " on ", tasks_[assignment[IdOf(*anchor)]].name(),
                     " and ", Label(*input.node), " on ", tasks_[assignment[IdOf(*input.node)]].name(),
                     ", and neither can leave its task");
    }
    anchor = input.node;
  }
  if (anchor != nullptr) return assignment[IdOf(*anchor)];
  return Asked(GraphEditor::Origin(node), spreads_ ? Dealt(node, home) : home);
}

// State is kept together, since an update needs its slots.
int TaskChooser::Dealt(const Node& node, int home) const {
  if (OpOf(node)->declares_variable) return static_cast<int>(tasks_.size()) - 1;
  const bool makes_handles = node.num_outputs() > 0 && !std::ranges::all_of(OutputsOf(node), CanTravel);
  return makes_handles ? home : static_cast<int>(Fingerprint64(node.name()) % tasks_.size());
}

absl::StatusOr<int> TaskChooser::Asked(const Node& origin, int home) const {
  constexpr int kLongestChain = 64;  // the attrs of a file may form a ring
  const Node* asker = &origin;
  DeviceName wanted;
  for (auto [node, length] = std::pair(&origin, 0); node != nullptr && length < kLongestChain; ++length) {
    const absl::StatusOr<DeviceName> name = DeviceName::Parse(node->device());
    HR_RETURN_IF_ERROR(Blame(*node, name.status()));
    if (!name->job.empty() || name->task >= 0) std::tie(asker, wanted) = std::pair(node, *name);
    node = Leader(*node, whole_);
  }
  const std::string& job = wanted.job.empty() ? tasks_[home].job : wanted.job;
  const auto suits = [&](const Task& task) {
    return task.job == job && (wanted.task < 0 || task.index == wanted.task) && wanted.replica <= 0;
  };
  if (suits(tasks_[home])) return home;
  if (const auto found = std::ranges::find_if(tasks_, suits); found != tasks_.end()) return found - tasks_.begin();
  HR_REQUIRE(soft_, Label(*asker), ": cannot assign a device: it asks for '", asker->device(), "', and the tasks are ",
             absl::StrJoin(tasks_, ", ", [](std::string* text, const Task& task) { *text += task.name(); }),
             ". Set allow_soft_placement to run it on ", tasks_[home].name(), ".");
  return home;
}

bool MayHaveEffect(const Node& node) { return OpOf(node)->stateful && !OpOf(node)->has_no_effect; }

int FirstFeed(const Node& flow) { return flow.op_name() == "_Loop" ? 0 : 1; }

}  // namespace hr::distributed
