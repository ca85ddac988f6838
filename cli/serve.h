// headrace serve
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "serving/options.h"

namespace CLI {
class App;
}  // namespace CLI

namespace hr::cli {

struct ServeArguments {
  serving::Options options;
  std::vector<std::string> ignored;  // TF Serving's flags that have no meaning here
  bool wants_alts = false;
  bool wants_version = false;
};

// All but the flags that it shares with other subcommands.
CLI::App* AddServe(CLI::App& app, ServeArguments& arguments);

// Once the server has been loaded, it does not return.
absl::Status Serve(const ServeArguments& arguments, const std::vector<std::string>& unknown);

}  // namespace hr::cli
