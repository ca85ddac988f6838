#include "serving/messages.h"

#include <set>

#include "core/elements.h"
#include "graph/attr_proto.h"
#include "serving/metrics.h"
#include "session/meta_proto.h"
#include "session/open_model.h"

namespace hr::serving {
namespace {

constexpr std::string_view kPredict = "tensorflow/serving/predict";
constexpr std::string_view kClassify = "tensorflow/serving/classify";
constexpr std::string_view kRegress = "tensorflow/serving/regress";

// The values in the lists that hold these types.
int64_t ListedValues(const headrace::TensorProto& proto, DTypeSet dtypes) {
  const std::pair<DType, int> lists[] = {{kFloat, proto.float_val_size()},
                                         {kDouble, proto.double_val_size()},
                                         {kInt32, proto.int_val_size()},
                                         {kInt64, proto.int64_val_size()},
                                         {kUint32, proto.uint32_val_size()},
                                         {kUint64, proto.uint64_val_size()},
                                         {kString, proto.string_val_size()},
                                         {kBool, proto.bool_val_size()},
                                         {kHalf, proto.half_val_size()},
                                         {kComplex64, proto.scomplex_val_size() / 2},
                                         {kComplex128, proto.dcomplex_val_size() / 2}};
  int64_t count = 0;
  for (const auto& [dtype, size] : lists) count += dtypes.contains(dtype) ? size : 0;
  return count;
}

// The type after which the list for `dtype` is named.
DType ListOf(DType dtype) {
  if (dtype == kBfloat16) return kHalf;
  return kQuantized.contains(dtype) || (kIntegers.contains(dtype) && SizeOf(dtype) < 4) ? kInt32 : dtype;
}

// A short list repeats its last value, so a few bytes can ask for terabytes. `room` is what may still be asked for.
absl::StatusOr<Tensor> TakeInput(headrace::TensorProto& proto, const Options& options, int64_t& room) {
  const auto dtype = static_cast<DType>(proto.dtype());
  HR_REQUIRE(SizeOf(dtype) > 0, "its type is ", dtype);
  HR_ASSIGN_OR_RETURN(const Shape shape, ShapeFromProto(proto.tensor_shape()));
  HR_REQUIRE(shape.known(), "its shape ", shape, " is incomplete");
  Dim extent = 1;  // an empty tensor has strides too
  for (const int64_t size : shape.sizes()) extent = extent * std::max<int64_t>(size, 1);
  HR_REQUIRE(extent.size() >> 48 == 0, "its shape ", shape, " is too large");
  if (const int64_t listed = ListedValues(proto, kAllTypes); proto.tensor_content().empty()) {
    HR_REQUIRE(listed <= shape.num_elements(), "it has ", listed, " values, but its shape is ", shape);
    const size_t repeated = dtype == kString && proto.string_val_size() > 0 ? proto.string_val().rbegin()->size() : 0;
    const int64_t bytes = (Dim(shape.num_elements() - listed) * static_cast<int64_t>(SizeOf(dtype) + repeated)).size();
    HR_REQUIRE(bytes <= room, "it has ", listed, " values, and repeating the last to fill its shape ", shape,
               " would exceed the limit of ", options.max_request_bytes, " bytes (--max_request_bytes)");
    room -= bytes;
    HR_REQUIRE(ListedValues(proto, {ListOf(dtype)}) == listed, "its type is ", dtype,
               ", but it lists values of another");
  }
  HR_ASSIGN_OR_RETURN(const Attr attr, TakeTensor(proto));
  return WholeTensor(attr);
}

void WriteTensor(const Tensor& tensor, bool as_content, headrace::TensorProto& proto) {
  proto.set_dtype(static_cast<headrace::DataType>(tensor.dtype()));
  ShapeToProto(tensor.shape(), *proto.mutable_tensor_shape());
  if (!as_content || tensor.dtype() == kString) return ListValues(tensor, proto);
  proto.set_tensor_content(static_cast<const char*>(tensor.raw()), tensor.num_bytes());
}

void Echo(const Query& query, pb::ModelSpec& spec) {
  spec.set_name(query.servable->name);
  spec.mutable_version()->set_value(query.servable->version);
  spec.set_signature_name(query.signature->first);
}

absl::StatusOr<Tensor> SerializeExamples(const pb::Input& input) {
  const pb::ExampleListWithContext& shared = input.example_list_with_context();
  const auto& examples = input.has_example_list() ? input.example_list().examples() : shared.examples();
  HR_REQUIRE(!examples.empty(), "The request has no examples");
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(kString, {examples.size()}));
  // Messages that are joined are merged, and of two features with one name the later counts.
  const std::string context = shared.context().SerializeAsString();
  for (std::string* record = tensor.data<std::string>(); const headrace::Example& example : examples) {
    *record = context;
    example.AppendToString(record++);
  }
  return tensor;
}

absl::StatusOr<Query> ExamplesQuery(SharedServable servable, const pb::ModelSpec& spec, const pb::Input& input,
                                    std::string_view method) {
  HR_ASSIGN_OR_RETURN(const NamedSignature* signature, servable->FindSignature(spec.signature_name()));
  const auto& [name, specs] = *signature;
  HR_REQUIRE(!servable->options.enable_signature_method_name_check || specs.method == method, "Signature '", name,
             "' has the method '", specs.method, "', and not '", method, "'");
  HR_REQUIRE(specs.inputs.size() == 1 && specs.inputs.begin()->second.dtype == kString, "Signature '", name,
             "' does not take tf.Examples, which would be its only input, of strings. Use Predict.");
  Query query = {std::move(servable), signature};
  for (const char* output : {"classes", "scores", "outputs"}) {
    if (specs.outputs.contains(output) && (output == std::string_view("outputs")) == (method == kRegress))
      query.outputs.emplace_back(output);
  }
  HR_REQUIRE(!query.outputs.empty(), "Signature '", name, "' has no output called ",
             method == kRegress ? "'outputs'" : "'classes' or 'scores'", ", so it is not for ", method);
  const pb::ExampleListWithContext& shared = input.example_list_with_context();
  HR_REQUIRE(static_cast<int64_t>(shared.context().ByteSizeLong()) * shared.examples_size() <=
                 query.servable->options.max_request_bytes,
             "With their context, the examples exceed the limit of ", query.servable->options.max_request_bytes,
             " bytes (--max_request_bytes)");
  HR_ASSIGN_OR_RETURN(const Tensor examples, SerializeExamples(input));
  CountExamples(query.servable->metrics, examples.num_elements());
  query.inputs.emplace(specs.inputs.begin()->first, examples);
  return query;
}

int64_t CountOfExamples(const Query& query) { return query.inputs.begin()->second.num_elements(); }

absl::Status FillResult(const Query& query, const NamedTensors& results, pb::ClassificationResult& result) {
  const int64_t count = CountOfExamples(query);
  const Shape& shape = results.begin()->second.shape();
  for (const auto& [name, tensor] : results) {
    const DType dtype = name == "classes" ? kString : kFloat;
    HR_REQUIRE(tensor.dtype() == dtype && tensor.shape().CouldBe({count, Dim()}) && tensor.shape() == shape,
               "The output '", name, "' is ", tensor.dtype(), tensor.shape(), ", but must be ", dtype, "[", count,
               ", classes]");
  }
  const auto labels = results.find("classes"), scores = results.find("scores");
  for (int64_t row = 0, i = 0; row < count; ++row) {
    pb::Classifications& classes = *result.add_classifications();
    for (int64_t column = 0; column < shape[1]; ++column, ++i) {
      pb::Class& one = *classes.add_classes();
      if (labels != results.end()) one.set_label(labels->second.data<std::string>()[i]);
      if (scores != results.end()) one.set_score(scores->second.data<float>()[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status FillResult(const Query& query, const NamedTensors& results, pb::RegressionResult& result) {
  const int64_t count = CountOfExamples(query);
  const Tensor& values = results.begin()->second;
  HR_REQUIRE(values.dtype() == kFloat && (values.shape() == Shape({count}) || values.shape() == Shape({count, 1})),
             "The output 'outputs' is ", values.dtype(), values.shape(), ", but must be one float32 for each of the ",
             count, " examples");
  for (const float value : values.values<float>()) result.add_regressions()->set_value(value);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Query> QueryOf(SharedServable servable, pb::PredictRequest& request) {
  const auto signature = servable->FindSignature(request.model_spec().signature_name());
  if (!signature.ok()) return absl::FailedPreconditionError(signature.status().message());
  const Options& options = servable->options;
  const std::string& method = (*signature)->second.method;
  if (options.enable_signature_method_name_check && method != kPredict && method != kClassify && method != kRegress)
    return absl::InternalError(absl::StrCat("Signature '", (*signature)->first, "' has the method '", method, "'"));
  Query query = {std::move(servable), *signature};
  HR_RETURN_IF_ERROR(FilterOutputs({request.output_filter().begin(), request.output_filter().end()}, query));
  int64_t room = options.max_request_bytes;
  for (auto& [name, proto] : *request.mutable_inputs()) {
    if (!query.signature->second.inputs.contains(name)) return NotInSignature(*query.signature, "input", name);
    absl::StatusOr<Tensor> tensor = TakeInput(proto, options, room);
    if (!tensor.ok()) return Annotate(tensor.status(), absl::StrCat("Input '", name, "'"));
    query.inputs.emplace(name, *std::move(tensor));
  }
  return query;
}

absl::StatusOr<Query> QueryOf(SharedServable servable, const pb::ClassificationRequest& request) {
  return ExamplesQuery(std::move(servable), request.model_spec(), request.input(), kClassify);
}

absl::StatusOr<Query> QueryOf(SharedServable servable, const pb::RegressionRequest& request) {
  return ExamplesQuery(std::move(servable), request.model_spec(), request.input(), kRegress);
}

absl::Status Fill(const Query& query, const NamedTensors& results, pb::PredictResponse& response) {
  Echo(query, *response.mutable_model_spec());
  int64_t bytes = 0;
  for (const auto& [name, tensor] : results) {
    bytes += tensor.num_bytes();
    if (bytes >> 31 != 0) return absl::ResourceExhaustedError("The outputs exceed the 2 GiB that a message can hold");
    WriteTensor(tensor, query.servable->options.enable_serialization_as_tensor_content,
                (*response.mutable_outputs())[name]);
  }
  return absl::OkStatus();
}

absl::Status Fill(const Query& query, const NamedTensors& results, pb::ClassificationResponse& response) {
  Echo(query, *response.mutable_model_spec());
  return FillResult(query, results, *response.mutable_result());
}

absl::Status Fill(const Query& query, const NamedTensors& results, pb::RegressionResponse& response) {
  Echo(query, *response.mutable_model_spec());
  return FillResult(query, results, *response.mutable_result());
}

absl::StatusOr<pb::ModelSpec> ModelOf(const pb::MultiInferenceRequest& request) {
  HR_REQUIRE(!request.tasks().empty(), "The request has no tasks");
  const pb::ModelSpec& first = request.tasks(0).model_spec();
  for (const pb::InferenceTask& task : request.tasks()) {
    HR_REQUIRE(task.model_spec().name() == first.name(), "All tasks must name one model, but they name '", first.name(),
               "' and '", task.model_spec().name(), "'");
  }
  return first;
}

absl::Status RunTasks(const SharedServable& servable, const pb::MultiInferenceRequest& request, const Caller& caller,
                      pb::MultiInferenceResponse& response) {
  std::set<const NamedSignature*> seen;
  for (const pb::InferenceTask& task : request.tasks()) {
    const std::string& method = task.method_name();
    if (method != kClassify && method != kRegress) {
      return absl::UnimplementedError(
          absl::StrCat("A task's method_name is '", method, "', but must be ", kClassify, " or ", kRegress));
    }
    HR_ASSIGN_OR_RETURN(const Query query, ExamplesQuery(servable, task.model_spec(), request.input(), method));
    HR_REQUIRE(seen.insert(query.signature).second, "Two tasks name the signature '", query.signature->first, "'");
    HR_ASSIGN_OR_RETURN(const NamedTensors results, query.Run(caller));
    pb::InferenceResult& result = *response.add_results();
    Echo(query, *result.mutable_model_spec());
    HR_RETURN_IF_ERROR(method == kClassify ? FillResult(query, results, *result.mutable_classification_result())
                                           : FillResult(query, results, *result.mutable_regression_result()));
  }
  return absl::OkStatus();
}

void FillMetadata(const Servable& servable, pb::GetModelMetadataResponse& response) {
  response.mutable_model_spec()->set_name(servable.name);
  response.mutable_model_spec()->mutable_version()->set_value(servable.version);
  pb::SignatureDefMap signatures;
  auto& defs = *signatures.mutable_signature_def() = OpenModel::Of(servable.model).stored.meta->signature_def();
  for (const auto& [name, signature] : servable.model.signatures()) {
    if (!defs.contains(name)) SignatureToProto(signature, defs[name]);
  }
  (*response.mutable_metadata())["signature_def"].PackFrom(signatures);
}

}  // namespace hr::serving
