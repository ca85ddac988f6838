// headrace explain
#include <iostream>

#include "cli/commands.h"
#include "cli/request.h"

namespace hr::cli {

absl::Status Explain(const RequestArguments& arguments) {
  HR_ASSIGN_OR_RETURN(const auto model, OpenFor(arguments));
  HR_ASSIGN_OR_RETURN(const Request request, Request::Resolve(*model, arguments));
  const absl::StatusOr<std::string> text =
      model->session->Explain(request.feeds, std::vector<ValueRef>(request.fetches.begin(), request.fetches.end()),
                              std::vector<NodeRef>(request.targets.begin(), request.targets.end()));
  if (!text.ok()) return request.Explain(text.status());
  std::cout << *text;
  return absl::OkStatus();
}

}  // namespace hr::cli
