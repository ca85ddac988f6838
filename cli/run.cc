// headrace run
#include <iostream>

#include "cli/commands.h"
#include "cli/request.h"
#include "core/io/npz.h"

namespace hr::cli {

absl::Status Run(const RunArguments& arguments) {
  HR_ASSIGN_OR_RETURN(const auto model, OpenFor(arguments.request));
  HR_ASSIGN_OR_RETURN(const Request request, Request::Resolve(*model, arguments.request));
  HR_RETURN_IF_ERROR(request.Restore());
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, request.Run({.check_numerics = arguments.check_numerics}));
  std::vector<std::pair<std::string, Tensor>> results(tensors.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = {request.names[i], tensors[i]};

  // Saving comes first: a closed pipe on stdout ends the program.
  if (!arguments.out.empty()) HR_RETURN_IF_ERROR(WriteNpz(arguments.out, results));
  for (const auto& [name, tensor] : results) {
    std::cout << absl::StrCat(name, "  ", tensor.dtype(), "  ", tensor.shape(), "  ", tensor.Preview(), "\n");
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
