// The subcommands. Only main.cc includes the option parser, which is slow to compile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/precision.h"

namespace hr::cli {

struct ModelArguments {
  std::string path;
  std::vector<std::string> tags;
  std::string signature;
  bool trust = false;
};

// The flags of each subcommand that runs a model, or looks at how it would run: see cli/request.h.
struct RequestArguments {
  ModelArguments model;
  std::vector<std::string> feeds;  // NAME=VALUE
  std::vector<std::string> fetches;
  bool random_feeds = false;
  int threads = 0;
  double timeout = 0;  // in seconds; 0 for none
  std::string device;  // empty, or a name such as "/gpu:1"
  std::optional<Precision> precision;
};

struct RunArguments {
  RequestArguments request;
  std::string out;
};

absl::Status Run(const RunArguments& arguments);

struct ExportArguments {
  ModelArguments model;
  std::string out;
  std::vector<std::string> inputs;  // NAME=TENSOR
  std::vector<std::string> outputs;
  bool frozen = false;
};

absl::Status Export(const ExportArguments& arguments);

// With `markdown`, it prints docs/ops.md.
absl::Status ListOps(bool markdown);

absl::Status PrintDevices();

}  // namespace hr::cli
