#include "cli/reports.h"

namespace hr::cli {
namespace {

Json ShapeJson(const Shape& shape) {
  if (!shape.has_rank()) return nullptr;
  return Json::Array(shape.sizes(), [](int64_t size) { return size < 0 ? Json() : Json(size); });
}

Json ErrorJson(const absl::Status& status) { return status.ok() ? Json() : Json(status.message()); }

Json SpecsJson(const TensorSpecs& specs) {
  Json all = Json::Object();
  for (const auto& [name, spec] : specs) {
    Json json = Json::Object();
    if (!spec.tensor.empty()) json.Add("tensor", spec.tensor);
    all.Add(name, json.Add("dtype", absl::StrCat(spec.dtype)).Add("shape", ShapeJson(spec.shape)));
  }
  return all;
}

Json AmountJson(const Amount& amount) {
  Json json = Json::Object();
  return json.Add("tensors", amount.tensors).Add("elements", amount.elements.size()).Add("bytes", amount.bytes.size());
}

Json CheckpointJson(const CheckpointContents& checkpoint) {
  Json json = Json::Object();
  json.Add("prefix", checkpoint.prefix).Add("tensors", SpecsJson(checkpoint.tensors));
  return json.Add("total", AmountJson(checkpoint.total)).Add("error", ErrorJson(checkpoint.status));
}

Json FlopsJson(const Flops& flops, const std::vector<FeedSpec>& assumed) {
  Json shapes = Json::Object(), json = Json::Object();
  for (const FeedSpec& feed : assumed) shapes.Add(feed.value.name(), ShapeJson(feed.shape));
  json.Add("total", flops.Total().size()).Add("assumed", shapes);
  return json.Add("loops", flops.loops).Add("uncounted", flops.uncounted).Add("measured", flops.measured);
}

Json OpsJson(const Inspection& found) {
  const Flops flops = found.flops.value_or(Flops());
  Json all = Json::Object();
  for (const auto& [op, count] : found.ops) {
    const auto cost = flops.by_op.find(op);
    Json json = Json::Object();
    json.Add("nodes", count.nodes).Add("needed", count.needed);
    all.Add(op, json.Add("flops", cost != flops.by_op.end() ? cost->second.size() : 0));
  }
  return all;
}

Json ObstacleJson(const Obstacle& item) {
  Json json = Json::Object();
  json.Add("op", item.op).Add("reason", item.reason.empty() ? Json() : Json(item.reason)).Add("needed", item.needed);
  json.Add("nodes", Json::Array(item.nodes, [](const Node* node) { return node->name(); }));
  return json.Add("functions", Json::Array(item.functions, std::identity()));
}

}  // namespace

Json JsonReport(const Request& request, const Inspection& found) {
  const OpenModel& model = *request.model;
  Json signatures = Json::Object();
  for (const auto& [name, signature] : model.signatures) {
    Json sides = Json::Object();
    sides.Add("inputs", SpecsJson(signature.inputs)).Add("outputs", SpecsJson(signature.outputs));
    signatures.Add(name, sides.Add("method", signature.method).Add("guessed", model.stored.signatures.empty()));
  }
  Json parameters = Json::Object();
  parameters.Add("total", (found.variables.elements + found.constants.elements).size());
  parameters.Add("variables", AmountJson(found.variables)).Add("constants", AmountJson(found.constants));

  const ModelFormat format = model.stored.format;
  Json json = Json::Object();
  json.Add("format", format == ModelFormat::kSavedModel  ? "saved_model"
                     : format == ModelFormat::kMetaGraph ? "meta_graph"
                                                         : "graph_def");
  json.Add("file", model.stored.file).Add("signatures", signatures);
  json.Add("fetches", Json::Array(request.fetches, [](Value fetch) { return fetch.name(); }));
  json.Add("targets", Json::Array(request.targets, [](const Node* target) { return target->name(); }));
  json.Add("nodes", found.total.nodes).Add("needed", found.total.needed).Add("ops", OpsJson(found));
  json.Add("parameters", parameters).Add("flops", found.flops ? FlopsJson(*found.flops, found.assumed) : Json());
  json.Add("checkpoint", found.checkpoint ? CheckpointJson(*found.checkpoint) : Json());
  return json.Add("unsupported", Json::Array(found.unsupported, ObstacleJson)).Add("error", ErrorJson(found.status));
}

Json JsonReport(const CheckpointContents& checkpoint) {
  return Json::Object().Add("format", "checkpoint").Add("checkpoint", CheckpointJson(checkpoint));
}

}  // namespace hr::cli
