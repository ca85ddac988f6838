// Runs a version before it goes live, so that no client waits for its plans, and a broken one is found out.
#pragma once

#include <memory>
#include <string>

#include "serving/servable.h"

namespace hr::serving {

// Replays its warm-up file, all of whose requests must succeed. Without one, each signature that changes no state is
// run on made-up inputs, and only a fault that no input could avoid counts. `base_path` labels the metrics.
absl::Status WarmUp(const std::shared_ptr<Servable>& servable, const std::string& base_path);

}  // namespace hr::serving
