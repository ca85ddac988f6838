// Changes inputs. A part that holds a message is changed field by field, so that its mutants get past the parser.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tests/fuzz/target.h"

namespace hr::fuzz {

// `mutate_bytes` is for what has no structure. The seed decides the rest.
std::string Mutant(const Target& target, std::string_view input, unsigned seed,
                   absl::FunctionRef<void(std::string&)> mutate_bytes);

}  // namespace hr::fuzz
