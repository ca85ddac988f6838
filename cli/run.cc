// headrace run
#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/feeds.h"
#include "cli/opening.h"
#include "cli/random_feeds.h"
#include "core/io/npz.h"
#include "graph/editor.h"
#include "graph/subgraph.h"
#include "session/likely_signature.h"
#include "session/open_model.h"

namespace hr::cli {
namespace {

// One run, put together from names. A name is a key of the signature, or else a name in the graph.
class Command {
 public:
  // The signature may be null.
  Command(OpenModel& model, Signatures::const_pointer signature) : model_(model), signature_(signature) {}

  absl::Status AddFetches(const std::vector<std::string>& given) {
    std::vector<std::string> names = given;
    if (given.empty() && signature_ != nullptr) {
      for (const auto& [name, spec] : signature_->second.outputs) names.push_back(name);
    } else if (given.empty()) {
      for (const Value output : LikelyOutputs(model_.graph, model_.nodes, model_.stored.format))
        names.push_back(output.name());
    }
    HR_REQUIRE(!names.empty(), "The model has no outputs; say what to compute with --fetch");
    for (const std::string& name : names) {
      if (std::ranges::count(names_, name) > 0) continue;
      const TensorSpec* spec = Find(&Signature::outputs, name);
      const Node* node = GraphEditor::Lookup(model_.graph, spec != nullptr ? spec->tensor : name);
      if (node != nullptr && node->num_outputs() == 0) {
        targets_.push_back(node);
      } else {
        HR_ASSIGN_OR_RETURN(fetches_.emplace_back(), Resolve(spec, name, "output"));
        names_.push_back(name);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddFeeds(const std::vector<std::string>& arguments, bool random) {
    for (const std::string& argument : arguments) {
      HR_ASSIGN_OR_RETURN(const auto parts, SplitArgument(argument, "--feed takes NAME=VALUE"));
      HR_ASSIGN_OR_RETURN(const Value value, Resolve(Find(&Signature::inputs, parts.first), parts.first, "input"));
      feeds_.push_back({value, Tensor()});
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      HR_ASSIGN_OR_RETURN(const auto parts, SplitArgument(arguments[i], ""));
      const TensorSpec* spec = Find(&Signature::inputs, parts.first);
      const auto accepts = [&](DType dtype, const Shape& shape) {
        std::vector<FeedSpec> specs = WithMissingFeeds(feeds_, fetches_, targets_);
        specs[i] = {specs[i].value, dtype, shape};
        return Prune(specs, fetches_, targets_).ok();
      };
      absl::StatusOr<Tensor> tensor =
          ParseValue(parts.second, spec != nullptr ? *spec : SpecOf(feeds_[i].where.handle), accepts);
      HR_RETURN_IF_ERROR(Annotate(tensor.status(), absl::StrCat("Cannot feed '", parts.first, "'")));
      feeds_[i].tensor = *std::move(tensor);
    }
    const TensorSpecs inputs = signature_ != nullptr ? signature_->second.inputs : TensorSpecs();
    for (const auto& [name, spec] : inputs) {
      const absl::StatusOr<Value> value = model_.graph.FindValue(spec.tensor);
      if (spec.default_value && value.ok() && std::ranges::count(FedValues(feeds_), *value) == 0)
        feeds_.push_back({*value, spec.default_value});
    }
    return random ? AddRandomFeeds(fetches_, targets_, feeds_) : absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::pair<std::string, Tensor>>> Run() {
    HR_RETURN_IF_ERROR(model_.Restore(NeededNodes(FedValues(feeds_), fetches_, targets_)));
    absl::StatusOr<std::vector<Tensor>> results =
        model_.session->Run(feeds_, std::vector<ValueRef>(fetches_.begin(), fetches_.end()),
                            std::vector<NodeRef>(targets_.begin(), targets_.end()));
    if (!results.ok())
      return signature_ != nullptr ? model_.Explain(results.status(), *signature_, feeds_, fetches_) : results.status();
    std::vector<std::pair<std::string, Tensor>> named(names_.size());
    for (size_t i = 0; i < named.size(); ++i) named[i] = {names_[i], (*results)[i]};
    return named;
  }

 private:
  const TensorSpec* Find(TensorSpecs Signature::* side, const std::string& name) const {
    if (signature_ == nullptr) return nullptr;
    const auto found = (signature_->second.*side).find(name);
    return found != (signature_->second.*side).end() ? &found->second : nullptr;
  }

  absl::StatusOr<Value> Resolve(const TensorSpec* spec, const std::string& name, std::string_view role) const {
    absl::StatusOr<Value> value = model_.graph.FindValue(spec != nullptr ? spec->tensor : name);
    if (value.ok() || spec != nullptr || signature_ == nullptr) return value;
    return Invalid(NotInSignature(*signature_, role, name).message(), ". ", value.status().message());
  }

  OpenModel& model_;
  Signatures::const_pointer signature_;
  std::vector<Feed> feeds_;
  std::vector<std::string> names_;  // of the fetches, as the user gave them
  Values fetches_;
  std::vector<const Node*> targets_;
};

// Null if the names on the command line can only be those of the graph.
absl::StatusOr<Signatures::const_pointer> ChooseSignature(const OpenModel& model, const RunArguments& arguments) {
  absl::StatusOr<Signatures::const_pointer> found = model.FindSignature(arguments.model.signature);
  if (found.ok()) return model.stored.signatures.empty() ? nullptr : *found;
  if (!arguments.model.signature.empty()) return found;
  if (!arguments.fetches.empty()) return nullptr;
  return WithoutDefaultSignature(model);
}

}  // namespace

absl::Status Run(const RunArguments& arguments) {
  LoadOptions options = OptionsFor(arguments.model);
  options.session = {.threads = arguments.threads,
                     .timeout = arguments.timeout > 0 ? absl::Seconds(arguments.timeout) : absl::InfiniteDuration(),
                     .device = arguments.device,
                     .gpu_precision = arguments.precision};
  HR_ASSIGN_OR_RETURN(const auto model, OpenModel::Open(arguments.model.path, options));
  HR_ASSIGN_OR_RETURN(const auto* signature, ChooseSignature(*model, arguments));
  Command command(*model, signature);
  HR_RETURN_IF_ERROR(command.AddFetches(arguments.fetches));
  HR_RETURN_IF_ERROR(command.AddFeeds(arguments.feeds, arguments.random_feeds));
  HR_ASSIGN_OR_RETURN(const auto results, command.Run());

  // Saving comes first: a closed pipe on stdout ends the program.
  if (!arguments.out.empty()) HR_RETURN_IF_ERROR(WriteNpz(arguments.out, results));
  for (const auto& [name, tensor] : results) {
    std::cout << absl::StrCat(name, "  ", tensor.dtype(), "  ", tensor.shape(), "  ", tensor.Preview(), "\n");
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
