// Where the user's nodes ask to run, by their device strings and their colocation.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "graph/subgraph.h"
#include "session/device_set.h"

namespace hr {

struct Wish {
  enum Kind : uint8_t { kNone, kHost, kGpu };

  Kind kind = kNone;
  Queue* gpu = nullptr;         // null if any will do
  const Node* asker = nullptr;  // the user's node whose device string this is
  const Node* group = nullptr;  // one node that stands for all that are colocated; null if it is alone
};

class Wishes {
 public:
  // `graph` has been pruned from `whole`. Unless `soft`, it is an error to ask for a device that is absent, or for
  // different devices within a group.
  static absl::StatusOr<Wishes> Find(const Subgraph& graph, const Graph& whole, const DeviceSet& devices, bool soft);

  // That of the user's node which this one stands for.
  Wish Of(const Node& node) const;

 private:
  absl::flat_hash_map<const Node*, Wish> wishes_;
};

}  // namespace hr
