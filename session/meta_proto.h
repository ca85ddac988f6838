// A MetaGraph's signatures and collections, and the names that have a meaning in a SavedModel.
#pragma once

#include <string_view>

#include "headrace/proto/meta_graph.pb.h"
#include "session/model.h"

namespace hr {

inline constexpr std::string_view kServeTag = "serve";
inline constexpr std::string_view kAssetsFolder = "assets";
inline constexpr std::string_view kVariablesPrefix = "variables/variables";
inline constexpr std::string_view kAssetsCollection = "saved_model_assets";
inline constexpr std::string_view kMainOpCollection = "saved_model_main_op";
inline constexpr std::string_view kInitOpSignature = "__saved_model_init_op";

// An empty one if there is none.
const headrace::CollectionDef& Collection(const headrace::MetaGraphDef& meta, std::string_view key);

absl::StatusOr<Signature> SignatureFromProto(const headrace::SignatureDef& proto);
// The parts of a sparse tensor become one again. Those of a ragged one stay apart.
void SignatureToProto(const Signature& signature, headrace::SignatureDef& proto);

}  // namespace hr
