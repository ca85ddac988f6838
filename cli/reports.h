// The two forms of `headrace inspect`'s answer, for a model and for a checkpoint without one. docs/cli.md has the keys.
#pragma once

#include <string>

#include "cli/inspection.h"
#include "core/io/json.h"

namespace hr::cli {

std::string TextReport(const Request& request, const Inspection& found);
std::string TextReport(const CheckpointContents& checkpoint);

Json JsonReport(const Request& request, const Inspection& found);
Json JsonReport(const CheckpointContents& checkpoint);

}  // namespace hr::cli
