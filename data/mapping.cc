// Datasets that call a function on each element of another.
#include "core/thread_pool.h"
#include "data/ahead.h"
#include "data/dataset_op.h"
#include "session/session_state.h"

namespace hr::data {
namespace {

// An input that is positive or AUTOTUNE, or 0 if the op lacks it.
absl::StatusOr<int64_t> Tunable(const Arguments& given, std::string_view name) {
  if (given.list(name).empty()) return 0;
  return given.number(name) == kAutotune ? given.patron().session().options.threads : given.Positive(name);
}

Made Filter(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const Function function, given.function("predicate"));
  return [function, input = given.dataset(), label = given.label()]() -> Reader {
    return [label, predicate = function.ForPass(), stream = input.Open()](Stop& stop) mutable -> Item {
      for (;;) {
        HR_ASSIGN_OR_RETURN(Element element, stream.Next(stop));
        HR_ASSIGN_OR_RETURN(const Tensor keeps, OnlyScalar(predicate.Apply(element, stream, stop), kBool, label));
        if (*keeps.data<bool>()) return element;
      }
    };
  };
}

struct Interleaving {
  Patron patron;
  std::string label;
  int64_t cycle_length, block_length;
  bool in_parallel;
};

// Takes a block from each of several datasets in turn. One that ends makes way for the next.
class Interleaver {
 public:
  Interleaver(Interleaving how, Stream input, Function function)
      : how_(std::move(how)), input_(std::move(input)), function_(std::move(function)) {}

  Item operator()(Stop& stop) {
    while (!input_ended_ || open_ > 0) {
      if (place_ == cycle_.size()) cycle_.emplace_back();
      if (std::optional<Stream>& stream = cycle_[place_]) {
        Item item = stream->Next(stop);
        if (item.ok() && ++taken_ == how_.block_length) MoveOn();
        if (!IsEnd(item)) return item;
        stream.reset();
        --open_;
        MoveOn();
      } else if (input_ended_) {
        MoveOn();
      } else {
        HR_RETURN_IF_ERROR(OpenNext(stream, stop));
      }
    }
    return End();
  }

 private:
  void MoveOn() {
    taken_ = 0;
    place_ = (place_ + 1) % (input_ended_ ? cycle_.size() : how_.cycle_length);
  }

  absl::Status OpenNext(std::optional<Stream>& stream, Stop& stop) {
    const Item item = input_.Next(stop);
    input_ended_ = IsEnd(item);
    if (!item.ok()) return input_ended_ ? absl::OkStatus() : item.status();
    HR_ASSIGN_OR_RETURN(const Tensor result, OnlyScalar(function_.Apply(*item, input_, stop), kVariant, how_.label));
    HR_ASSIGN_OR_RETURN(const Dataset dataset, Dataset::In(result));
    stream = !how_.in_parallel
                 ? dataset.Open()
                 : Stream(ReadAhead(how_.patron, dataset.Open(), {.items = how_.block_length, .grows = true}));
    ++open_;
    return absl::OkStatus();
  }

  Interleaving how_;
  Stream input_;
  Function function_;
  std::vector<std::optional<Stream>> cycle_;
  size_t place_ = 0;
  int64_t taken_ = 0;  // of the block
  int64_t open_ = 0;
  bool input_ended_ = false;
};

// In parallel, each open dataset has a thread.
Made Interleave(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const Function function, given.function());
  HR_ASSIGN_OR_RETURN(const int64_t cycle_length, Tunable(given, "cycle_length"));
  HR_ASSIGN_OR_RETURN(const int64_t calls, Tunable(given, "num_parallel_calls"));
  HR_ASSIGN_OR_RETURN(const int64_t block_length, cycle_length > 0 ? given.Positive("block_length") : 1);
  const bool in_parallel = (calls > 0 || !given.list("buffer_output_elements").empty()) && cycle_length <= kMaxThreads;
  const Interleaving how = {given.patron(), given.label(), std::max<int64_t>(cycle_length, 1), block_length,
                            in_parallel};
  return [how, function, input = given.dataset()]() -> Reader {
    return Interleaver(how, input.Open(), function.ForPass());
  };
}

Op Calling(std::string_view name, std::string_view more, Made (*make)(const Arguments&), const char* role = "f") {
  return Transformation(name, absl::StrCat("other_arguments: Targuments...", more), make).With(KeepsFunction(role));
}

Op Interleaved(std::string_view name, std::string_view more) {
  return Calling(name, absl::StrCat(", cycle_length: int64, block_length: int64", more), Interleave);
}

const RegisteredOp kOps[] = {
    Calling("MapDataset", "", Mapped),
    Calling("ParallelMapDataset", ", num_parallel_calls: int32", Mapped),
    Calling("ParallelMapDatasetV2", ", num_parallel_calls: int64", Mapped),
    Calling("FilterDataset", "", Filter, "predicate"),
    Calling("FlatMapDataset", "", Interleave),
    Interleaved("InterleaveDataset", ""),
    Interleaved("ParallelInterleaveDataset",
                ", sloppy: bool, buffer_output_elements: int64, prefetch_input_elements: int64"),
    Interleaved("LegacyParallelInterleaveDatasetV2", ", buffer_output_elements: int64, prefetch_input_elements: int64"),
    Interleaved("ParallelInterleaveDatasetV2", ", num_parallel_calls: int64"),
    Interleaved("ParallelInterleaveDatasetV4",
                ", buffer_output_elements: int64, prefetch_input_elements: int64, num_parallel_calls: int64"),
};

}  // namespace

Made Mapped(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const Function function, given.function());
  HR_ASSIGN_OR_RETURN(const int64_t calls, Tunable(given, "num_parallel_calls"));
  const int64_t threads = std::min<int64_t>(calls, kMaxThreads);
  return [function, threads, patron = given.patron(), input = given.dataset()]() -> Reader {
    if (threads > 0) return ReadAhead(patron, input.Open(), {threads, 2 * threads, true}, function.ForPass());
    return [map = function.ForPass(), stream = input.Open()](Stop& stop) mutable -> Item {
      HR_ASSIGN_OR_RETURN(const Element element, stream.Next(stop));
      return map.Apply(element, stream, stop);
    };
  };
}

}  // namespace hr::data
