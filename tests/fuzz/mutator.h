// Changes a message field by field, so that mutants get past the parser and reach what interprets them.
#pragma once

#include <random>
#include <string>

#include "absl/functional/function_ref.h"
#include "google/protobuf/message.h"

namespace hr::fuzz {

// Makes one change. `mutate_bytes` is for strings that are not replaced whole.
void Mutate(google::protobuf::Message& root, std::mt19937& random, absl::FunctionRef<void(std::string&)> mutate_bytes);

}  // namespace hr::fuzz
