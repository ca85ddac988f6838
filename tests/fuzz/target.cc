#include "tests/fuzz/target.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/container/flat_hash_set.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "session/made_up_feeds.h"

namespace hr::fuzz {
namespace {

absl::Status RunOne(const Node& end, Session& session) {
  const auto is_plain = [](Value value) { return value.dtype() != kResource && value.dtype() != kVariant; };
  Values fetches;
  for (int i = 0; i < end.num_outputs(); ++i) {
    if (is_plain(end.output(i))) fetches.push_back(end.output(i));
  }
  std::vector<FeedSpec> specs;
  for (const Node* node : NeededNodes({}, fetches, {&end})) {
    if (OpOf(*node) != nullptr && OpOf(*node)->must_be_fed && node->status().ok())
      specs.push_back({node->output(), node->output().dtype(), node->output().shape()});
  }
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> values, MakeUpFeeds(specs, 0, fetches, {&end}));
  std::vector<Feed> feeds;
  feeds.reserve(specs.size());
  for (size_t i = 0; i < specs.size(); ++i) feeds.push_back({specs[i].value, values[i]});
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                      session.Run(feeds, std::vector<ValueRef>(fetches.begin(), fetches.end()), {&end}));
  for (const Tensor& result : results) static_cast<void>(result.Preview());
  return absl::OkStatus();
}

}  // namespace

std::map<std::string, Target>& Targets() {
  static auto* targets = new std::map<std::string, Target>;
  return *targets;
}

std::string Fixture(std::string_view name) {
  const char* folder = std::getenv("HEADRACE_FUZZ_FOLDER");
  HR_CHECK(folder != nullptr);
  return absl::StrCat(folder, "/", name);
}

const std::string& Scratch() {
  static const std::string folder = [] {
    std::string path = Fixture(absl::StrCat("scratch/", getpid()));
    std::filesystem::remove_all(path);
    std::filesystem::create_directories(path + "/variables");
    return path;
  }();
  return folder;
}

std::string WriteScratch(std::string_view name, std::string_view bytes) {
  std::string path = absl::StrCat(Scratch(), "/", name);
  std::filesystem::remove(path);  // to empty a file would wait for the disk
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

SessionOptions Guarded() {
  return {.threads = 1, .allow_soft_placement = true, .timeout = absl::Milliseconds(200), .confine_to = Scratch()};
}

absl::Status RunEnds(const Graph& graph, Session& session) {
  absl::flat_hash_set<const Node*> read;
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs()) read.insert(input.node);
    read.insert(node->control_inputs().begin(), node->control_inputs().end());
  }
  absl::Status status;
  for (int left = 6; const Node* node : graph.nodes()) {
    if (!read.contains(node) && RegionOf(*node) == nullptr && left-- > 0) status.Update(RunOne(*node, session));
  }
  return status;
}

}  // namespace hr::fuzz
