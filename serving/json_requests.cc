#include "serving/json_requests.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "serving/json_tensors.h"
#include "serving/text.h"
#include "session/open_model.h"

namespace hr::serving {
namespace {

using Object = boost::json::object;

absl::StatusOr<Json> ParseBody(std::string_view body) {
  HR_REQUIRE(!body.empty(), "The request has no body");
  HR_ASSIGN_OR_RETURN(Json json, ParseJson(absl::StripPrefix(body, "\xEF\xBB\xBF")));
  HR_REQUIRE(json.is_object(), "The body must be a JSON object, but is ", Describe(json));
  return json;
}

absl::StatusOr<std::string_view> SignatureName(const Object& body) {
  const Json* name = body.if_contains("signature_name");
  HR_REQUIRE(name == nullptr || name->is_string(), "'signature_name' must be a string, but is ", Describe(*name));
  return name != nullptr ? std::string_view(name->get_string()) : "";
}

absl::Status ReadFilter(const Json& filter, Query& query) {
  HR_REQUIRE(filter.is_array() && std::ranges::all_of(filter.get_array(), &Json::is_string),
             "'output_filter' must be a list of names, but is ", Describe(filter));
  std::vector<std::string> names;
  for (const Json& name : filter.get_array()) names.emplace_back(name.get_string());
  return FilterOutputs(std::move(names), query);
}

bool NamesInputs(const Json& json) { return json.is_object() && !IsBase64(json); }

absl::Status AddInput(std::string_view name, absl::Span<const Json* const> items, bool stacked, Query& query) {
  const auto spec = query.signature->second.inputs.find(name);
  if (spec == query.signature->second.inputs.end()) return NotInSignature(*query.signature, "input", name);
  absl::StatusOr<Tensor> tensor = TensorOf(items, stacked, spec->second.dtype);
  if (!tensor.ok()) return Annotate(tensor.status(), absl::StrCat("Input '", name, "' (", spec->second.dtype, ")"));
  query.inputs.emplace(name, *std::move(tensor));
  return absl::OkStatus();
}

// For values that come without a name.
absl::Status AddOnlyInput(absl::Span<const Json* const> items, bool stacked, Query& query) {
  const TensorSpecs& specs = query.signature->second.inputs;
  const auto is_needed = [&](const auto& spec) { return specs.size() == 1 || !spec.second.default_value; };
  HR_REQUIRE(std::ranges::count_if(specs, is_needed) == 1, "Signature '", query.signature->first, "' has ",
             specs.size(), " inputs, so they must be given by name, in an object");
  return AddInput(std::ranges::find_if(specs, is_needed)->first, items, stacked, query);
}

absl::Status ReadRows(const Json& instances, Query& query) {
  HR_REQUIRE(instances.is_array() && !instances.get_array().empty(), "'instances' must be a list that is not empty");
  const boost::json::array& rows = instances.get_array();
  std::vector<const Json*> items(rows.size());
  if (!NamesInputs(rows[0])) {
    std::ranges::transform(rows, items.begin(), [](const Json& row) { return &row; });
    return AddOnlyInput(items, /*stacked=*/true, query);
  }
  const Object& first = rows[0].get_object();
  for (const auto& input : first) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Object* row = rows[i].if_object();
      items[i] = row != nullptr && row->size() == first.size() ? row->if_contains(input.key()) : nullptr;
      HR_REQUIRE(items[i] != nullptr, "Instance ", i, " does not name the same inputs as the first one does");
    }
    HR_RETURN_IF_ERROR(AddInput(input.key(), items, /*stacked=*/true, query));
  }
  return absl::OkStatus();
}

absl::Status ReadColumns(const Json& inputs, Query& query) {
  if (!NamesInputs(inputs)) return AddOnlyInput({&inputs}, /*stacked=*/false, query);
  for (const auto& [name, spec] : query.signature->second.inputs) {
    if (const Json* column = inputs.get_object().if_contains(name))
      HR_RETURN_IF_ERROR(AddInput(name, {column}, /*stacked=*/false, query));
  }
  return absl::OkStatus();
}

absl::Status ReadExample(const Json& json, headrace::Example& example) {
  HR_REQUIRE(json.is_object(), "An example must be an object of features, but is ", Describe(json));
  for (const auto& feature : json.get_object()) {
    const std::string name(feature.key());
    HR_REQUIRE(IsUtf8(name), "The name of a feature is not UTF-8");
    const absl::Status status = ReadFeature(feature.value(), (*example.mutable_features()->mutable_feature())[name]);
    if (!status.ok()) return Annotate(status, absl::StrCat("Feature '", name, "'"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<JsonQuery> ReadPredictJson(SharedServable servable, std::string_view body) {
  HR_ASSIGN_OR_RETURN(const Json json, ParseBody(body));
  const Object& keys = json.get_object();
  HR_ASSIGN_OR_RETURN(const std::string_view name, SignatureName(keys));
  HR_ASSIGN_OR_RETURN(const NamedSignature* signature, servable->FindSignature(name));
  Query query = {std::move(servable), signature};
  if (const Json* filter = keys.if_contains("output_filter")) HR_RETURN_IF_ERROR(ReadFilter(*filter, query));
  const Json *rows = keys.if_contains("instances"), *columns = keys.if_contains("inputs");
  HR_REQUIRE((rows == nullptr) != (columns == nullptr), "The body needs exactly one of 'instances' and 'inputs'");
  HR_RETURN_IF_ERROR(rows != nullptr ? ReadRows(*rows, query) : ReadColumns(*columns, query));
  return JsonQuery{std::move(query), rows != nullptr};
}

absl::Status ReadExamplesJson(std::string_view body, pb::ModelSpec& spec, pb::Input& input) {
  HR_ASSIGN_OR_RETURN(const Json json, ParseBody(body));
  const Object& keys = json.get_object();
  HR_ASSIGN_OR_RETURN(*spec.mutable_signature_name(), SignatureName(keys));
  pb::ExampleListWithContext& list = *input.mutable_example_list_with_context();
  if (const Json* context = keys.if_contains("context"))
    HR_RETURN_IF_ERROR(ReadExample(*context, *list.mutable_context()));
  const Json* examples = keys.if_contains("examples");
  HR_REQUIRE(examples != nullptr && examples->is_array(), "The body needs 'examples', a list of objects");
  for (const Json& example : examples->get_array()) HR_RETURN_IF_ERROR(ReadExample(example, *list.add_examples()));
  return absl::OkStatus();
}

}  // namespace hr::serving
