// The tasks of a cluster, and which of them each node runs on.
#pragma once

#include <string>
#include <vector>

#include "graph/subgraph.h"

namespace hr::distributed {

struct Task {
  std::string job;
  int index = 0;
  std::string address;

  // Such as "/job:ps/task:0".
  std::string name() const { return absl::StrCat("/job:", job, "/task:", index); }
  std::string Describe() const { return job.empty() ? address : absl::StrCat(name(), " at ", address); }
};

struct Endpoint {
  std::string host;  // an IPv6 address keeps its brackets
  int port = 0;
};
absl::StatusOr<Endpoint> ParseAddress(std::string_view address);

// By node: a place in the list of tasks.
using Assignment = std::vector<int>;

// For a feed, which the client sends to each task that reads it.
inline constexpr int kAnyTask = -1;

class TaskChooser {
 public:
  TaskChooser(const std::vector<Task>& tasks, const Graph& whole, bool soft);

  // Nodes that ask for no task get `home`. `feeds` gives the task of each feed.
  absl::StatusOr<Assignment> Assign(const Subgraph& graph, int home, const std::vector<int>& feeds) const;
  // Where the feeds of a loop's or a branch's bodies are. Handles stay where they are, and the rest is with the node.
  static std::vector<int> FeedsOfBodies(const Node& flow, const Assignment& assignment);

 private:
  absl::StatusOr<int> Choose(const Node& node, int home, const Assignment& assignment) const;
  absl::StatusOr<int> Asked(const Node& origin, int home) const;
  int Dealt(const Node& node, int home) const;

  const std::vector<Task>& tasks_;
  const Graph& whole_;
  bool soft_;
  bool spreads_;
};

// Handles and lists mean something only in the process that made them.
inline bool CanTravel(Value value) { return value.dtype() != kResource && value.dtype() != kVariant; }

bool MayHaveEffect(const Node& node);

// A branch's first input is its condition, and no feed.
int FirstFeed(const Node& flow);

}  // namespace hr::distributed
