// An inlet is a node that brings data in from an input pipeline. If it leaves a size open, as that of a batch, no plan
// could prepare the steps behind it. So a call runs its inlets first, and feeds what they gave to the rest.
#pragma once

#include <optional>

#include "session/program.h"

namespace hr {

struct Halves {
  Request inlets;  // has the feeds of the whole
  Request rest;    // has those, and then the fetches of `inlets`
};

// Nothing if the request has no inlet that is worth it and can go first. The caller holds the graph's lock for reading.
std::optional<Halves> SplitAtInlets(const Request& whole);

}  // namespace hr
