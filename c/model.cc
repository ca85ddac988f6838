#include <algorithm>
#include <memory>
#include <vector>

#include "c/handles.h"
#include "graph/plugin.h"

// These two point into the model's own signatures.
struct hr_spec {
  const char* name;
  const hr::TensorSpec* spec;
};

struct hr_signature {
  const char* name;
  std::vector<hr_spec> inputs;
  std::vector<hr_spec> outputs;
};

struct hr_model {
  hr::Model model;
  std::vector<hr_signature> signatures;
};

namespace hr::c {
namespace {

std::vector<hr_spec> List(const TensorSpecs& specs) {
  std::vector<hr_spec> list;
  for (const auto& [name, spec] : specs) list.push_back({name.c_str(), &spec});
  return list;
}

template <class T>
const T* At(const std::vector<T>& list, size_t index) {
  return index < list.size() ? &list[index] : nullptr;
}

// `role` is what one of them is called, such as "input".
template <class Name>
absl::StatusOr<std::vector<Name>> Names(std::string_view role, const char* const* names, size_t count) {
  HR_REQUIRE(names != nullptr || count == 0, "`", role, "_names` is NULL");
  for (size_t i = 0; i < count; ++i) HR_REQUIRE(names[i] != nullptr, "The name of ", role, " ", i, " is NULL");
  return std::vector<Name>(names, names + count);
}

absl::StatusOr<NamedTensors> Given(std::string_view role, const char* const* names, hr_tensor* const* tensors,
                                   size_t count) {
  HR_ASSIGN_OR_RETURN(const auto keys, Names<std::string_view>(role, names, count));
  HR_REQUIRE(tensors != nullptr || count == 0, "`", role, "s` is NULL");
  NamedTensors given;
  for (size_t i = 0; i < count; ++i) {
    HR_REQUIRE(tensors[i] != nullptr, "The tensor of ", role, " '", keys[i], "' is NULL");
    const Tensor& tensor = tensors[i]->tensor;
    // Kernels count on it, and borrowed elements may have changed since the tensor was made.
    const absl::Span<const uint8_t> bools(static_cast<uint8_t*>(tensor.raw()),
                                          tensor.dtype() == kBool ? tensor.num_elements() : 0);
    HR_REQUIRE(std::ranges::all_of(bools, [](uint8_t byte) { return byte <= 1; }), "The ", role, " '", keys[i],
               "' has a bool that is neither 0 nor 1");
    HR_REQUIRE(given.emplace(keys[i], tensor).second, "The ", role, " '", keys[i], "' is given twice");
  }
  return given;
}

absl::StatusOr<RunOptions> ForCall(const hr_options* options) {
  if (options == nullptr) return RunOptions();
  HR_REQUIRE(options->only_for_loading.empty(), "The option '", options->only_for_loading,
             "' is for hr_model_load, and not for a call");
  return RunOptions{.timeout = options->load.session.timeout};
}

// Gives the caller all the tensors that `compute` returns, or none. `out` is called `name` in the header. It is written
// last, since it may be the array of the inputs.
hr_error* HandOver(std::string_view name, hr_tensor** out, size_t count,
                   absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>()> compute) {
  std::vector<std::unique_ptr<hr_tensor>> handles;
  hr_error* error = Guard([&]() -> absl::Status {
    HR_REQUIRE(out != nullptr || count == 0, "`", name, "` is NULL");
    HR_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, compute());
    for (Tensor& tensor : tensors) handles.push_back(tensor ? std::make_unique<hr_tensor>(std::move(tensor)) : nullptr);
    return absl::OkStatus();
  });
  for (size_t i = 0; out != nullptr && i < count; ++i) out[i] = error == nullptr ? handles[i].release() : nullptr;
  return error;
}

}  // namespace
}  // namespace hr::c

hr_error* hr_load_op_library(const char* path) {
  return hr::c::Guard([&]() -> absl::Status {
    HR_REQUIRE_POINTER(path);
    return hr::LoadPlugin(path);
  });
}

hr_error* hr_model_load(const char* path, const hr_options* options, hr_model** model) {
  return hr::c::Make("model", model, [&]() -> absl::StatusOr<hr_model> {
    HR_REQUIRE_POINTER(path);
    HR_ASSIGN_OR_RETURN(hr::Model loaded,
                        hr::Model::Load(path, options != nullptr ? options->load : hr::LoadOptions()));
    hr_model made = {std::move(loaded)};
    for (const auto& [name, signature] : made.model.signatures())
      made.signatures.push_back({name.c_str(), hr::c::List(signature.inputs), hr::c::List(signature.outputs)});
    return made;
  });
}

void hr_model_free(hr_model* model) { delete model; }

hr_error* hr_model_call(hr_model* model, const char* signature, const hr_options* options,
                        const char* const* input_names, hr_tensor* const* inputs, size_t input_count,
                        const char* const* output_names, hr_tensor** outputs, size_t output_count) {
  return hr::c::HandOver("outputs", outputs, output_count, [&]() -> absl::StatusOr<std::vector<hr::Tensor>> {
    HR_REQUIRE_POINTER(model);
    HR_ASSIGN_OR_RETURN(const hr::RunOptions run, hr::c::ForCall(options));
    HR_ASSIGN_OR_RETURN(const hr::NamedTensors given, hr::c::Given("input", input_names, inputs, input_count));
    HR_ASSIGN_OR_RETURN(const auto names, hr::c::Names<std::string>("output", output_names, output_count));
    HR_ASSIGN_OR_RETURN(hr::NamedTensors named,
                        model->model.Call(signature != nullptr ? signature : "", given, names, run));
    std::vector<hr::Tensor> results(names.size());
    std::ranges::transform(names, results.begin(), [&](const std::string& name) { return named[name]; });
    return results;
  });
}

hr_error* hr_model_run(hr_model* model, const hr_options* options, const char* const* feed_names,
                       hr_tensor* const* feeds, size_t feed_count, const char* const* fetch_names, hr_tensor** results,
                       size_t fetch_count, const char* const* target_names, size_t target_count) {
  return hr::c::HandOver("results", results, fetch_count, [&]() -> absl::StatusOr<std::vector<hr::Tensor>> {
    HR_REQUIRE_POINTER(model);
    HR_ASSIGN_OR_RETURN(const hr::RunOptions run, hr::c::ForCall(options));
    HR_ASSIGN_OR_RETURN(const hr::NamedTensors given, hr::c::Given("feed", feed_names, feeds, feed_count));
    HR_ASSIGN_OR_RETURN(const auto fetches, hr::c::Names<hr::ValueRef>("fetch", fetch_names, fetch_count));
    HR_ASSIGN_OR_RETURN(const auto targets, hr::c::Names<hr::NodeRef>("target", target_names, target_count));
    std::vector<hr::Feed> fed;
    for (const auto& [name, tensor] : given) fed.push_back({name, tensor});
    return model->model.session().Run(fed, fetches, targets, run);
  });
}

const hr_signature* hr_model_signature(const hr_model* model, size_t index) {
  return model != nullptr ? hr::c::At(model->signatures, index) : nullptr;
}

const char* hr_signature_name(const hr_signature* signature) {
  return signature != nullptr ? signature->name : nullptr;
}

const hr_spec* hr_signature_input(const hr_signature* signature, size_t index) {
  return signature != nullptr ? hr::c::At(signature->inputs, index) : nullptr;
}

const hr_spec* hr_signature_output(const hr_signature* signature, size_t index) {
  return signature != nullptr ? hr::c::At(signature->outputs, index) : nullptr;
}

const char* hr_spec_name(const hr_spec* spec) { return spec != nullptr ? spec->name : nullptr; }

const char* hr_spec_tensor_name(const hr_spec* spec) { return spec != nullptr ? spec->spec->tensor.c_str() : nullptr; }

int hr_spec_dtype(const hr_spec* spec) { return spec != nullptr ? spec->spec->dtype : 0; }

int hr_spec_rank(const hr_spec* spec) { return spec != nullptr ? spec->spec->shape.rank() : 0; }

const int64_t* hr_spec_shape(const hr_spec* spec) {
  return spec != nullptr ? spec->spec->shape.sizes().data() : nullptr;
}
