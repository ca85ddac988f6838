// What people hand over in place of a model or a checkpoint. Each answer says what a file is and what to do about it,
// in words that follow "it is".
#pragma once

#include <string_view>

#include "core/io/file_bytes.h"

namespace hr {

inline constexpr std::string_view kLfsPointer =
    "a Git LFS pointer, which only stands for the real file. Fetch that with 'git lfs pull'.";
inline constexpr std::string_view kV1Checkpoint =
    "a checkpoint in the V1 format, and only V2 is supported. To convert it, restore it with TensorFlow and save it "
    "again.";

// Empty unless the file stands for another that was never fetched.
std::string_view UnfetchedFile(const FileBytes& file);

// Whether it is a sorted table, as a V1 checkpoint and the index of a V2 one are.
bool IsTable(const FileBytes& file);

// Empty if the file may be a GraphDef, a MetaGraph or a SavedModel.
std::string_view ForeignFormat(const FileBytes& file);

}  // namespace hr
