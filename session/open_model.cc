#include "session/open_model.h"

#include <algorithm>
#include <new>

#include "absl/strings/str_join.h"
#include "graph/op_record.h"
#include "graph/subgraph.h"
#include "session/likely_signature.h"
#include "session/meta_proto.h"

namespace hr {
namespace {

// Such as "'a', 'b'".
template <class Map>
std::string Keys(const Map& map) {
  const auto quote = [](std::string* text, const auto& entry) { absl::StrAppend(text, "'", entry.first, "'"); };
  return map.empty() ? "none" : absl::StrJoin(map, ", ", quote);
}

// Signatures are written by hand in many old models, and the graph is what counts.
void Refine(const Graph& graph, TensorSpecs& specs) {
  for (auto& [name, spec] : specs) {
    const absl::StatusOr<Value> value = graph.FindValue(spec.tensor);
    if (!value.ok()) continue;  // it matters only if it is used
    if (value->dtype() != kUnknownType) spec.dtype = value->dtype();
    spec.shape = Merge(spec.shape, value->shape()).value_or(value->shape());
  }
}

bool CanBeComputed(Value value, const Values& fed) {
  return std::ranges::none_of(NeededNodes(fed, {value}, {}),
                              [](const Node* node) { return OpOf(*node) == nullptr || OpOf(*node)->must_be_fed; });
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpenModel>> OpenModel::Open(const std::string& path, const LoadOptions& options,
                                                           bool keep_devices) {
  auto model = std::make_unique<OpenModel>();
  try {
    HR_ASSIGN_OR_RETURN(model->stored, ReadModel(path, options, keep_devices));
    HR_ASSIGN_OR_RETURN(model->nodes, ImportModel(model->graph, model->stored));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(path + ": there is not enough memory to load it");
  }
  model->signatures = model->stored.signatures;
  for (auto& [name, signature] : model->signatures) {
    Refine(model->graph, signature.inputs);
    Refine(model->graph, signature.outputs);
  }
  // The graph of a TensorFlow 2 model calls only its signatures and its saver, so there is nothing to guess from.
  if (model->signatures.empty() && !model->stored.meta->has_object_graph_def()) {
    model->signatures.emplace(kDefaultSignature,
                              SignatureOf(LikelyOutputs(model->graph, model->nodes, model->stored.format)));
  }
  SessionOptions session = options.session;
  if (!options.trusted) session.confine_to = model->stored.folder;
  model->session = std::make_unique<Session>(model->graph, session);
  return model;
}

absl::Status OpenModel::Restore(std::optional<std::vector<const Node*>> needed) {
  return hr::Restore(stored, nodes, graph, *session, std::move(needed));
}

absl::StatusOr<Signatures::const_pointer> OpenModel::FindSignature(std::string_view name) const {
  if (signatures.empty()) {
    return absl::NotFoundError(
        "The model was saved without a signature. Load it in TensorFlow, and save it again with "
        "tf.saved_model.save(model, path, signatures=...)");
  }
  if (name.empty() && signatures.size() == 1) return &*signatures.begin();
  if (name.empty()) name = kDefaultSignature;
  if (const auto found = signatures.find(name); found != signatures.end()) return &*found;
  return absl::NotFoundError(absl::StrCat("The model has no signature '", name, "'. It has ", Keys(signatures)));
}

absl::Status OpenModel::Explain(const absl::Status& failure, const Signatures::value_type& signature,
                                absl::Span<const Feed> feeds, absl::Span<const Value> fetches) const {
  if (!absl::IsInvalidArgument(failure) && !absl::IsNotFound(failure)) return failure;
  const Values fed = FedValues(feeds);
  const std::vector<const Node*> needed = NeededNodes(fed, fetches, {});
  std::vector<std::string> missing;
  for (const auto& [name, spec] : signature.second.inputs) {
    const absl::StatusOr<Value> value = graph.FindValue(spec.tensor);
    if (!value.ok()) continue;
    const std::string wanted = absl::StrCat("'", name, "' (", spec.dtype, spec.shape, ")");
    if (const auto place = std::ranges::find(fed, *value); place != fed.end()) {
      const Tensor& given = feeds[place - fed.begin()].tensor;
      HR_REQUIRE(!given || value->dtype() == kUnknownType ||
                     (given.dtype() == value->dtype() && value->shape().CouldBe(given.shape())),
                 "Signature '", signature.first, "' takes ", wanted, ", but was given ", given.dtype(), given.shape());
    } else if (std::ranges::count(needed, value->node) > 0 && !CanBeComputed(*value, fed)) {
      missing.push_back(wanted);
    }
  }
  HR_REQUIRE(missing.empty(), "Missing input: signature '", signature.first, "' needs ", absl::StrJoin(missing, ", "));
  return failure;
}

Values FedValues(absl::Span<const Feed> feeds) {
  Values fed(feeds.size());
  std::ranges::transform(feeds, fed.begin(), [](const Feed& feed) { return feed.where.handle; });
  return fed;
}

absl::Status NotInSignature(const Signatures::value_type& signature, std::string_view role, std::string_view name) {
  return Invalid("Signature '", signature.first, "' has no ", role, " '", name, "'. It has ",
                 Keys(role == "input" ? signature.second.inputs : signature.second.outputs));
}

}  // namespace hr
