// headrace inspect
#include <iostream>

#include "cli/commands.h"
#include "cli/reports.h"
#include "session/find_model.h"

namespace hr::cli {

absl::Status Inspect(const InspectArguments& arguments) {
  const RequestArguments& asked = arguments.request;
  const auto print = [&](const auto&... found) {
    std::cout << (arguments.json ? JsonReport(found...).text() + "\n" : TextReport(found...));
  };
  HR_ASSIGN_OR_RETURN(const ModelPaths paths, FindModel(asked.model.path, asked.model.trust, /*or_weights=*/true));
  if (paths.file.empty()) {
    print(CheckpointContents::Read(paths.checkpoint, asked.model.trust ? FileAccess() : FileAccess(paths.folder)));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(const auto model, OpenFor(asked, /*optimize=*/false));
  HR_ASSIGN_OR_RETURN(const Request request, Request::ResolveIfAny(*model, asked));
  print(request, Inspection::Of(request, /*may_run=*/asked.has_feeds()));
  return absl::OkStatus();
}

}  // namespace hr::cli
