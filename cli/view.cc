// headrace view
#include <filesystem>
#include <iostream>

#include "cli/commands.h"
#include "cli/outline.h"
#include "core/io/file.h"
#include "session/view/page.h"

namespace hr::cli {
namespace {

// The last two parts of the path, as a file's own name is often saved_model.pb or a version's number.
std::string TitleOf(const std::string& given) {
  std::filesystem::path path = std::filesystem::absolute(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.parent_path().filename() / path.filename();
}

absl::Status Time(const Request& request, Profile& profile) {
  HR_RETURN_IF_ERROR(request.Restore());
  HR_RETURN_IF_ERROR(request.Run().status());  // the first run also packs weights
  return request.Run({.profile = &profile}).status();
}

}  // namespace

absl::Status View(const ViewArguments& arguments) {
  const RequestArguments& asked = arguments.request;
  const bool runs = asked.has_feeds();
  HR_ASSIGN_OR_RETURN(
      const auto model,
      runs ? OpenFor(asked) : OpenModel::Open(asked.model.path, OptionsFor(asked), /*keep_devices=*/true));
  HR_ASSIGN_OR_RETURN(const Request request, Request::ResolveIfAny(*model, asked));
  PageOptions page = {.title = TitleOf(asked.model.path),
                      .most_nodes = model->graph.nodes().size(),  // restoring adds some
                      .feeds = FedValues(request.feeds),
                      .fetches = request.fetches,
                      .targets = request.targets};
  if (runs) {
    page.shapes = Outline::Of(request, /*assume=*/false).Shapes();
    if (const absl::Status status = Time(request, page.profile); !status.ok()) {
      page.profile = {};
      page.note = absl::StrCat("The page has no times, as the run failed: ", status.message());
      std::cerr << "headrace: " << page.note << "\n";
    }
  }
  return WriteFile(arguments.out, GraphPage(model->graph, page));
}

}  // namespace hr::cli
