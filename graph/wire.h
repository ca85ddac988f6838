// Parses a binary model straight from its file. Protocol Buffers would need the file in memory beside the result, or
// would grow each large string by doubling; here a large tensor is read once, into the memory that it keeps.
#pragma once

#include "core/io/file_bytes.h"
#include "headrace/proto/saved_model.pb.h"

namespace hr {

// False if the file is not such a message, or cannot be read.
bool ParseFile(const FileBytes& file, headrace::GraphDef& graph);
bool ParseFile(const FileBytes& file, headrace::MetaGraphDef& meta);
bool ParseFile(const FileBytes& file, headrace::SavedModel& model);

}  // namespace hr
