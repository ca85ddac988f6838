#include "cli/request.h"

#include <algorithm>

#include "cli/feeds.h"
#include "cli/opening.h"
#include "cli/random_feeds.h"
#include "graph/editor.h"
#include "graph/subgraph.h"
#include "session/likely_signature.h"

namespace hr::cli {
namespace {

absl::StatusOr<Signatures::const_pointer> ChooseSignature(const OpenModel& model, const RequestArguments& arguments) {
  absl::StatusOr<Signatures::const_pointer> found = model.FindSignature(arguments.model.signature);
  if (found.ok()) return model.stored.signatures.empty() ? nullptr : *found;
  if (!arguments.model.signature.empty()) return found;
  if (!arguments.fetches.empty()) return nullptr;
  return WithoutDefaultSignature(model);
}

const TensorSpec* FindSpec(const Request& request, TensorSpecs Signature::* side, const std::string& name) {
  if (request.signature == nullptr) return nullptr;
  const TensorSpecs& specs = request.signature->second.*side;
  const auto found = specs.find(name);
  return found != specs.end() ? &found->second : nullptr;
}

// A name is a key of the signature, or else a name in the graph.
absl::StatusOr<Value> FindValue(const Request& request, const TensorSpec* spec, const std::string& name,
                                std::string_view role) {
  absl::StatusOr<Value> value = request.model->graph.FindValue(spec != nullptr ? spec->tensor : name);
  if (value.ok() || spec != nullptr || request.signature == nullptr) return value;
  return Invalid(NotInSignature(*request.signature, role, name).message(), ". ", value.status().message());
}

absl::Status AddFetches(const std::vector<std::string>& given, Request& request) {
  const OpenModel& model = *request.model;
  std::vector<std::string> names = given;
  if (given.empty() && request.signature != nullptr) {
    for (const auto& [name, spec] : request.signature->second.outputs) names.push_back(name);
  } else if (given.empty()) {
    for (const Value output : LikelyOutputs(model.graph, model.nodes, model.stored.format))
      names.push_back(output.name());
  }
  HR_REQUIRE(!names.empty(), "The model has no outputs; say what to compute with --fetch");
  for (const std::string& name : names) {
    if (std::ranges::count(request.names, name) > 0) continue;
    const TensorSpec* spec = FindSpec(request, &Signature::outputs, name);
    const Node* node = GraphEditor::Lookup(model.graph, spec != nullptr ? spec->tensor : name);
    if (node != nullptr && node->num_outputs() == 0) {
      request.targets.push_back(node);
    } else {
      HR_ASSIGN_OR_RETURN(request.fetches.emplace_back(), FindValue(request, spec, name, "output"));
      request.names.push_back(name);
    }
  }
  return absl::OkStatus();
}

absl::Status AddFeeds(const std::vector<std::string>& arguments, Request& request) {
  std::vector<Feed>& feeds = request.feeds;
  for (const std::string& argument : arguments) {
    HR_ASSIGN_OR_RETURN(const auto parts, SplitArgument(argument, "--feed takes NAME=VALUE"));
    const TensorSpec* spec = FindSpec(request, &Signature::inputs, parts.first);
    HR_ASSIGN_OR_RETURN(const Value value, FindValue(request, spec, parts.first, "input"));
    feeds.push_back({value, Tensor()});
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    HR_ASSIGN_OR_RETURN(const auto parts, SplitArgument(arguments[i], ""));
    const TensorSpec* spec = FindSpec(request, &Signature::inputs, parts.first);
    const auto accepts = [&](DType dtype, const Shape& shape) {
      std::vector<FeedSpec> specs = WithMissingFeeds(feeds, request.fetches, request.targets);
      specs[i] = {specs[i].value, dtype, shape};
      return Prune(specs, request.fetches, request.targets).ok();
    };
    absl::StatusOr<Tensor> tensor =
        ParseValue(parts.second, spec != nullptr ? *spec : SpecOf(feeds[i].where.handle), accepts);
    HR_RETURN_IF_ERROR(Annotate(tensor.status(), absl::StrCat("Cannot feed '", parts.first, "'")));
    feeds[i].tensor = *std::move(tensor);
  }
  const TensorSpecs inputs = request.signature != nullptr ? request.signature->second.inputs : TensorSpecs();
  for (const auto& [name, spec] : inputs) {
    const absl::StatusOr<Value> value = request.model->graph.FindValue(spec.tensor);
    if (spec.default_value && value.ok() && std::ranges::count(FedValues(feeds), *value) == 0)
      feeds.push_back({*value, spec.default_value});
  }
  return absl::OkStatus();
}

}  // namespace

LoadOptions OptionsFor(const RequestArguments& arguments) {
  LoadOptions options = OptionsFor(arguments.model);
  options.session = {.threads = arguments.threads,
                     .timeout = arguments.timeout > 0 ? absl::Seconds(arguments.timeout) : absl::InfiniteDuration(),
                     .device = arguments.device,
                     .gpu_precision = arguments.precision,
                     .target = arguments.target};
  return options;
}

absl::StatusOr<std::unique_ptr<OpenModel>> OpenFor(const RequestArguments& arguments, bool optimize) {
  LoadOptions options = OptionsFor(arguments);
  options.session.optimize = optimize;
  options.session.allow_soft_placement = !arguments.target.empty();
  return OpenModel::Open(arguments.model.path, options, /*keep_devices=*/!arguments.target.empty());
}

absl::StatusOr<Request> Request::Resolve(OpenModel& model, const RequestArguments& arguments) {
  Request request = {.model = &model};
  HR_ASSIGN_OR_RETURN(request.signature, ChooseSignature(model, arguments));
  HR_RETURN_IF_ERROR(AddFetches(arguments.fetches, request));
  HR_RETURN_IF_ERROR(AddFeeds(arguments.feeds, request));
  if (arguments.random_feeds) HR_RETURN_IF_ERROR(AddRandomFeeds(request.fetches, request.targets, request.feeds));
  return request;
}

absl::StatusOr<Request> Request::ResolveIfAny(OpenModel& model, const RequestArguments& arguments) {
  absl::StatusOr<Request> request = Resolve(model, arguments);
  if (request.ok() || !arguments.model.signature.empty() || arguments.has_feeds() || !arguments.fetches.empty())
    return request;
  return Request{.model = &model};
}

absl::Status Request::Restore() const { return model->Restore(NeededNodes(FedValues(feeds), fetches, targets)); }

absl::StatusOr<std::vector<Tensor>> Request::Run(const RunOptions& options) const {
  absl::StatusOr<std::vector<Tensor>> results =
      model->session->Run(feeds, std::vector<ValueRef>(fetches.begin(), fetches.end()),
                          std::vector<NodeRef>(targets.begin(), targets.end()), options);
  if (!results.ok()) return Explain(results.status());
  return results;
}

absl::Status Request::Explain(const absl::Status& failure) const {
  return signature != nullptr ? model->Explain(failure, *signature, feeds, fetches) : failure;
}

}  // namespace hr::cli
