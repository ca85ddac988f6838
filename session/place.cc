#include "session/place.h"

#include "core/device_name.h"
#include "graph/op_record.h"
#include "session/environment.h"

namespace hr {

absl::Status Place(const Subgraph& graph, const SessionOptions& options) {
  constexpr std::string_view kCpuName = "/job:localhost/replica:0/task:0/device:CPU:0";
  const DeviceName cpu = DeviceName::Parse(kCpuName).value();
  for (const auto& node : graph.nodes) {
    if (OpOf(*node)->must_be_fed) continue;
    const absl::StatusOr<DeviceName> wanted = DeviceName::Parse(node->device());
    HR_RETURN_IF_ERROR(Blame(*node, wanted.status()));
    HR_REQUIRE(wanted->Accepts(cpu) || options.allow_soft_placement, Label(*node),
               ": cannot assign a device: it asks for '", node->device(), "', and there is only '", kCpuName,
               "'. Set allow_soft_placement to run it there.");
    if (options.log_device_placement) Log(absl::StrCat(node->name(), ": (", node->op_name(), "): ", kCpuName));
  }
  return absl::OkStatus();
}

}  // namespace hr
