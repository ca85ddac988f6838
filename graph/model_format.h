#pragma once

#include <cstdint>

namespace hr {

// The message that a file holds: a GraphDef, a MetaGraphDef or a SavedModel.
enum class ModelFormat : uint8_t { kGraph, kMetaGraph, kSavedModel };

}  // namespace hr
