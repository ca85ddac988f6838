// What accumulators and queues have in common: runs meet there, also those of a task's different clients, and one may
// wait for another.
#pragma once

#include <string>
#include <string_view>

#include "core/await.h"
#include "graph/containers.h"
#include "graph/objects.h"
#include "ops/lists.h"

namespace hr::ops {

inline Op MeetingOp(std::string_view name, std::string_view signature) {
  return Op(name, signature).Stateful().With(HoldsOutputs).NoGradient();
}

// For an op that gives the handle of one.
inline void DeclaresMeetingPlace(Op& op) {
  op.Optional("container", std::string()).Optional("shared_name", std::string()).With(HasNoEffect);
}

template <class T>
std::shared_ptr<T> FindMeetingPlace(PrepareContext& c, std::string_view kind) {
  const auto& shared_name = c.attr<std::string>("shared_name");
  const std::string key =
      shared_name.empty() ? absl::StrCat("private ", kind, ":", c.node().name()) : absl::StrCat(kind, ":", shared_name);
  return FindInContainer<T>(*Preparation::Of(c).resources, c.node(), key);
}

inline Stop& StopOf(const RunContext& run) { return *Preparation::StateOf(run).stop; }

}  // namespace hr::ops
