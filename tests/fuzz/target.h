// What is fuzzed. An input is a list of parts, such as the files of a model, with kSeparator between them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "google/protobuf/message.h"
#include "session/session.h"

namespace hr::fuzz {

inline constexpr std::string_view kSeparator = "\n--part--\n";

using Parts = std::vector<std::string>;
inline Parts Split(std::string_view input) { return absl::StrSplit(input, kSeparator); }

struct Target {
  // It may refuse the input. Anything else that ends the process is a fault.
  absl::Status (*read)(const Parts& parts);
  // The kind of message that a part holds, if it holds one.
  const google::protobuf::Message* (*kind)(size_t part) = nullptr;
};

std::map<std::string, Target>& Targets();

struct RegisteredTarget {
  RegisteredTarget(const char* name, Target target) noexcept { Targets()[name] = target; }
};

template <class Message>
const google::protobuf::Message* FirstPartIs(size_t part) {
  return part == 0 ? &Message::default_instance() : nullptr;
}

// A file that seeds.py has written, in the folder HEADRACE_FUZZ_FOLDER.
std::string Fixture(std::string_view name);
// An empty folder of this process's own, and a new file there.
const std::string& Scratch();
std::string WriteScratch(std::string_view name, std::string_view bytes);

// For a stranger's graph, which may run for ever or write files.
SessionOptions Guarded();
// Runs all that nothing reads, on made-up feeds. Returns the first error.
absl::Status RunEnds(const Graph& graph, Session& session);

// For the seeds of "worker": what a client would send for the last node of a graph without feeds.
absl::StatusOr<std::string> PartOf(const std::string& path);

}  // namespace hr::fuzz
