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
  bool has_feeds() const { return !feeds.empty() || random_feeds; }

  ModelArguments model;
  std::vector<std::string> feeds;  // NAME=VALUE
  std::vector<std::string> fetches;
  bool random_feeds = false;
  int threads = 0;
  double timeout = 0;  // in seconds; 0 for none
  std::string device;  // empty, or a name such as "/gpu:1"
  std::optional<Precision> precision;
  std::string target;  // empty, or grpc://HOST:PORT
};

struct RunArguments {
  RequestArguments request;
  std::string out;
  bool check_numerics = false;
};

absl::Status Run(const RunArguments& arguments);

absl::Status Explain(const RequestArguments& arguments);

struct ProfileArguments {
  RequestArguments request;
  int runs = 0;  // 0 leaves it to the time that they take
  int rows = 20;
  std::string trace;
};

absl::Status ProfileModel(const ProfileArguments& arguments);

struct CheckArguments {
  RequestArguments request;
  std::string against;  // a device; empty for the plain path
  double tolerance = 1e-4;
};

absl::Status Check(const CheckArguments& arguments);

struct InspectArguments {
  RequestArguments request;
  bool json = false;
};

absl::Status Inspect(const InspectArguments& arguments);

struct ViewArguments {
  RequestArguments request;
  std::string out;
};

absl::Status View(const ViewArguments& arguments);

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
