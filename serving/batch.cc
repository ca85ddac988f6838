#include "serving/batch.h"

#include <algorithm>

#include "core/elements.h"
#include "serving/log.h"
#include "serving/metrics.h"

namespace hr::serving {
namespace {

// Clients choose the shapes, so the number of kinds is theirs too.
constexpr size_t kMostKinds = 64;

int64_t RowsOf(const Task& task) { return task.query.inputs.begin()->second.shape()[0]; }

absl::StatusOr<std::shared_ptr<const Independence>> Analyse(const Query& query) {
  const Graph& graph = query.servable->model.graph();
  const Signature& signature = query.signature->second;
  std::vector<FeedSpec> feeds;
  const auto feed = [&](const TensorSpec& spec, const Tensor& tensor) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(spec.tensor));
    feeds.push_back({value, tensor.dtype(), tensor.shape()});
    return absl::OkStatus();
  };
  for (const auto& [name, tensor] : query.inputs) HR_RETURN_IF_ERROR(feed(signature.inputs.at(name), tensor));
  for (const auto& [name, spec] : signature.inputs) {
    if (spec.default_value && !query.inputs.contains(name)) HR_RETURN_IF_ERROR(feed(spec, spec.default_value));
  }
  Values fetches;
  for (const auto& [name, spec] : signature.outputs) {
    if (!query.outputs.empty() && std::ranges::count(query.outputs, name) == 0) continue;
    HR_ASSIGN_OR_RETURN(fetches.emplace_back(), graph.FindValue(spec.tensor));
  }
  return std::make_shared<Independence>(std::move(feeds), query.inputs.size(), fetches);
}

absl::StatusOr<Place> PlaceOf(const Query& query) {
  HR_REQUIRE(!query.inputs.empty(), "it has no inputs");
  Place place = {.kind = absl::StrCat(absl::Hex(query.signature)), .rows = -1};
  for (const auto& [name, tensor] : query.inputs) {
    const Shape& shape = tensor.shape();
    HR_REQUIRE(shape.rank() > 0, "the input '", name, "' is a scalar");
    HR_REQUIRE(Dim(place.rows).CouldBe(shape[0]), "its inputs have different numbers of rows");
    place.rows = shape[0];
    absl::StrAppend(&place.kind, " ", name.size(), ":", name, static_cast<int>(tensor.dtype()), shape.Sub(1));
  }
  for (const std::string& name : query.outputs) absl::StrAppend(&place.kind, ">", name.size(), ":", name);

  const Servable& servable = *query.servable;
  std::unique_lock lock(servable.mutex);
  if (const auto found = servable.independence.find(place.kind); found != servable.independence.end()) {
    place.independence = found->second;
    return place;
  }
  lock.unlock();
  HR_ASSIGN_OR_RETURN(place.independence, Analyse(query));
  lock.lock();
  if (servable.independence.size() >= kMostKinds) servable.independence.clear();
  servable.independence[place.kind] = place.independence;
  return place;
}

// Says it once for each signature.
void ReportUnbatched(const Query& query, const absl::Status& reason) {
  const Servable& servable = *query.servable;
  const std::lock_guard lock(servable.mutex);
  if (servable.reported.insert(query.signature).second)
    Log(servable.Label(), ": signature '", query.signature->first, "' is not batched: ", reason.message());
}

// Padding repeats the first row, which unlike zeros is known to be a fit input.
absl::StatusOr<Tensor> Join(absl::Span<const Task> tasks, const std::string& name, int64_t rows) {
  const Tensor& first = tasks[0].query.inputs.at(name);
  HR_ASSIGN_OR_RETURN(Tensor joined, Tensor::Allocate(first.dtype(), Shape(first.shape()).Set(0, rows)));
  char* to = static_cast<char*>(joined.raw());
  const char* end = to + joined.num_bytes();
  const auto append = [&](const Tensor& tensor, int64_t count) {
    CopyElements(tensor.dtype(), tensor.raw(), to, count);
    to += count * SizeOf(tensor.dtype());
  };
  for (const Task& task : tasks) append(task.query.inputs.at(name), task.query.inputs.at(name).num_elements());
  while (to < end) append(first, first.shape().Sub(1).num_elements());
  return joined;
}

absl::StatusOr<std::vector<NamedTensors>> RunTogether(absl::Span<const Task> tasks, const Independence& independence) {
  const Query& first = tasks[0].query;
  int64_t given = 0;
  for (const Task& task : tasks) given += RowsOf(task);
  const Ints& sizes = first.servable->batching->allowed_sizes;  // NOLINT(bugprone-unchecked-optional-access)
  const int64_t rows = sizes.empty() ? given : *std::ranges::lower_bound(sizes, given);
  if (absl::Status fit = independence.Check(rows); !fit.ok()) {
    ReportUnbatched(first, fit);
    return fit;
  }
  NamedTensors inputs;
  for (const auto& [name, tensor] : first.inputs) {
    HR_ASSIGN_OR_RETURN(inputs[name], Join(tasks, name, rows));
  }

  const auto is_unwanted = [&] {
    return std::ranges::none_of(tasks, [](const Task& task) { return task.caller->Patience().ok(); });
  };
  const absl::Time start = absl::Now();
  HR_ASSIGN_OR_RETURN(const NamedTensors results,
                      first.servable->model.Call(first.signature->first, inputs, first.outputs,
                                                 {.timeout = kNoTimeout, .interrupted = is_unwanted}));
  const absl::Duration time = absl::Now() - start;
  CountBatch(given, rows);

  std::vector<NamedTensors> parts(tasks.size());
  int64_t row = 0;
  for (size_t i = 0; i < tasks.size(); row += RowsOf(tasks[i++])) {
    CountRun(first.servable->metrics, tasks[i].caller->api, time);
    for (const auto& [name, tensor] : results) {
      const Shape shape = Shape(tensor.shape()).Set(0, tensor.shape()[0] / rows * RowsOf(tasks[i]));
      parts[i].emplace(name, tensor.View(shape, tensor.num_elements() / rows * row));
    }
  }
  return parts;
}

}  // namespace

std::optional<Place> FindPlaceInBatch(const Query& query) {
  const Servable& servable = *query.servable;
  if (!servable.batching) return std::nullopt;
  absl::StatusOr<Place> place = OrOutOfMemory([&] { return PlaceOf(query); });
  if (place.ok() && (place->rows == 0 || place->rows > servable.batching->most_rows)) return std::nullopt;
  const absl::Status fit =
      place.ok() ? OrOutOfMemory([&] { return place->independence->Check(place->rows); }) : place.status();
  if (fit.ok()) return *std::move(place);
  ReportUnbatched(query, fit);
  return std::nullopt;
}

void RunBatch(absl::Span<Task> tasks, const Independence& independence) {
  auto parts = OrOutOfMemory([&] { return RunTogether(tasks, independence); });
  for (size_t i = 0; i < tasks.size(); ++i) {
    Task& task = tasks[i];
    task.done(task.query, parts.ok() ? std::move((*parts)[i]) : task.query.Run(*task.caller));
  }
}

}  // namespace hr::serving
