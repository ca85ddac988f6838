// Opens a model that TensorFlow or Headrace saved, and calls it by the names of its inputs and outputs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "session/session.h"

namespace hr {

// One input or output of a signature. A sparse tensor `x` is three of these: `x_indices`, `x_values` and
// `x_dense_shape`. A ragged one is `x_component_0`, which holds its values, `x_component_1`, and so on.
struct TensorSpec {
  std::string tensor;  // its name in the graph
  DType dtype = kUnknownType;
  Shape shape = Shape::Unknown();
  std::string part_of;   // the name of the sparse or ragged tensor, if it is part of one
  Tensor default_value;  // for an input that may be left out; otherwise nothing
};
using TensorSpecs = std::map<std::string, TensorSpec, std::less<>>;

struct Signature {
  TensorSpecs inputs;
  TensorSpecs outputs;
  std::string method;  // such as "tensorflow/serving/predict"
};
using Signatures = std::map<std::string, Signature, std::less<>>;

inline constexpr std::string_view kDefaultSignature = "serving_default";

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

struct LoadOptions {
  // Which of a SavedModel's MetaGraphs to take. None means the one tagged "serve", or else the only one.
  std::vector<std::string> tags;
  // False is for a model from a stranger. Its ops then write no file, and read none outside its own folder.
  bool trusted = true;
  // A model that has signatures gets only the variables that they use, unless this is set.
  bool all_variables = false;
  // Its timeout also limits each step of loading that runs ops.
  SessionOptions session;
};

// Thread-safe, and cheap to copy. Copies share their graph and their variables.
class Model {
 public:
  // `path` is one of these. Devices that the files name are ignored.
  //   a SavedModel's folder, or its saved_model.pb or .pbtxt
  //   a folder of numbered versions, of which the highest is taken
  //   a checkpoint with a MetaGraph: its prefix, one of its files, or its folder, whose latest checkpoint is taken
  //   a frozen graph, binary or text
  static absl::StatusOr<Model> Load(const std::string& path, const LoadOptions& options = {});

  // A TensorFlow 1 model that was saved without any has one, kDefaultSignature: the tensors that nothing reads, and
  // the placeholders that they need.
  const Signatures& signatures() const;

  // An empty `signature` means kDefaultSignature, or else the only one. Only the named `outputs` are computed, or all
  // if none is named. Inputs that they do not need may be left out.
  absl::StatusOr<NamedTensors> Call(std::string_view signature, const NamedTensors& inputs,
                                    absl::Span<const std::string> outputs = {}, const RunOptions& options = {}) const;
  absl::StatusOr<NamedTensors> operator()(const NamedTensors& inputs) const { return Call("", inputs); }

  // For tensors that no signature names. Both live as long as some copy of the model does.
  Graph& graph() const;
  Session& session() const;

 private:
  friend struct OpenModel;
  struct State;

  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hr
