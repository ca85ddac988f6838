// Datasets that choose, repeat, join or reorder the elements of others, without looking at them.
#include <deque>
#include <random>

#include "data/ahead.h"
#include "data/dataset_op.h"
#include "ops/cpu/philox.h"

namespace hr::data {
namespace {

// Keeps the elements whose numbers `keeps` accepts, and ends before number `limit` unless that is negative.
Dataset::Opener Choosing(Dataset input, int64_t limit, std::function<bool(int64_t)> keeps) {
  return [input = std::move(input), limit, keeps = std::move(keeps)]() -> Reader {
    return [limit, keeps, stream = input.Open(), number = int64_t{0}](Stop& stop) mutable -> Item {
      while (number != limit) {
        Item item = stream.Next(stop);
        if (!item.ok() || keeps(number++)) return item;
      }
      return End();
    };
  };
}

// Without a count, it takes all.
Made Take(const Arguments& given) {
  return Choosing(given.dataset(), given.number("count", -1), [](int64_t) { return true; });
}

Made Skip(const Arguments& given) {
  const int64_t count = given.number("count");
  return Choosing(given.dataset(), count < 0 ? 0 : -1, [count](int64_t number) { return number >= count; });
}

Made Shard(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const int64_t count, given.Positive("num_shards"));
  const int64_t index = given.number("index");
  HR_REQUIRE(index >= 0 && index < count, "'index' must be from 0 to ", count - 1, ", but is ", index);
  return Choosing(given.dataset(), -1, [=](int64_t number) { return number % count == index; });
}

Made IgnoreErrors(const Arguments& given) {
  return [input = given.dataset()]() -> Reader {
    return [stream = input.Open()](Stop& stop) mutable {
      for (;;) {
        Item item = stream.Next(stop);
        if (item.ok() || IsEnd(item) || WasStopped(item.status(), stop)) return item;
      }
    };
  };
}

Made Concatenate(const Arguments& given) {
  return [first = given.dataset(), second = given.dataset("another_dataset")]() -> Reader {
    return [stream = first.Open(), rest = std::optional(second)](Stop& stop) mutable {
      Item item = stream.Next(stop);
      if (!IsEnd(item) || !rest) return item;
      stream = std::exchange(rest, std::nullopt)->Open();
      return stream.Next(stop);
    };
  };
}

Dataset::Opener Repeated(Dataset input, int64_t count) {
  return [input = std::move(input), count]() -> Reader {
    return [input, left = count, stream = Stream(), is_empty = false](Stop& stop) mutable -> Item {
      for (;;) {
        Item item = stream.Next(stop);
        if (!IsEnd(item) && !WasStopped(item.status(), stop)) is_empty = false;
        if (!IsEnd(item) || left == 0 || (left < 0 && is_empty)) return item;
        if (left > 0) --left;
        stream = input.Open();
        is_empty = true;
      }
    };
  };
}

// Each input gives an item even if another's is an error, so that they stay in step.
Made Zip(const Arguments& given) {
  std::vector<Dataset> inputs;
  inputs.reserve(given.list("input_datasets").size());
  for (int i = 0; i < given.list("input_datasets").size(); ++i) inputs.push_back(given.dataset("input_datasets", i));
  return [inputs = std::move(inputs)]() -> Reader {
    std::vector<Stream> streams(inputs.size());
    std::ranges::transform(inputs, streams.begin(), &Dataset::Open);
    return [streams = std::move(streams), joined = Item(Element()), next = size_t{0}](Stop& stop) mutable -> Item {
      for (; next < streams.size(); ++next) {
        Item item = streams[next].Next(stop);
        if (WasStopped(item.status(), stop) || (IsEnd(item) && joined.ok())) return item;
        if (joined.ok() && !item.ok()) joined = item.status();
        if (joined.ok()) std::ranges::move(*item, std::back_inserter(*joined));
      }
      next = 0;
      return std::exchange(joined, Element());
    };
  };
}

Made Prefetch(const Arguments& given) {
  const int64_t size = given.number("buffer_size");
  HR_REQUIRE(size >= kAutotune, "'buffer_size' must be AUTOTUNE or at least 0, but is ", size);
  if (size == 0) return Take(given);
  return [patron = given.patron(), input = given.dataset(), size] {
    return ReadAhead(patron, input.Open(), size == kAutotune ? Lead{.items = 2, .grows = true} : Lead{.items = size});
  };
}

// The streams of a shuffle's passes are TensorFlow's, so the same seeds give the same orders.
class PassSeeds {
 public:
  PassSeeds(cpu::Philox seeds, bool differ) : first_(seeds), words_(seeds), differ_(differ) {}

  cpu::Philox Next() {
    const std::lock_guard lock(mutex_);
    return differ_ ? cpu::Philox{words_(), words_()} : first_;
  }

 private:
  cpu::Philox first_;
  std::mutex mutex_;
  cpu::RandomWords words_;
  bool differ_;
};

Made Shuffled(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(const int64_t size, given.Positive("buffer_size"));
  cpu::Philox start = {static_cast<uint64_t>(given.number("seed")), static_cast<uint64_t>(given.number("seed2"))};
  if (std::random_device entropy; start.key == 0 && start.stream == 0)
    start.key = std::uniform_int_distribution<uint64_t>()(entropy);
  const auto seeds = std::make_shared<PassSeeds>(start, given.node().attr<bool>("reshuffle_each_iteration"));
  return [input = given.dataset(), size, seeds]() -> Reader {
    return [size, stream = input.Open(), words = cpu::RandomWords(seeds->Next()),
            pool = std::deque<Element>()](Stop& stop) mutable -> Item {
      while (std::ssize(pool) < size) {
        Item item = stream.Next(stop);
        if (IsEnd(item) && !pool.empty()) break;
        HR_ASSIGN_OR_RETURN(pool.emplace_back(), std::move(item));
      }
      std::swap(pool.front(), pool[words() % pool.size()]);
      Element chosen = std::move(pool.front());
      pool.pop_front();
      return chosen;
    };
  };
}

Made ShuffleAndRepeat(const Arguments& given) {
  HR_ASSIGN_OR_RETURN(Dataset::Opener shuffled, Shuffled(given));
  return Repeated(given.Stage(std::move(shuffled)), given.number("count"));
}

constexpr std::string_view kShuffleInputs = "buffer_size: int64, seed: int64, seed2: int64";

const RegisteredOp kOps[] = {
    Transformation("TakeDataset", "count: int64", Take),
    Transformation("SkipDataset", "count: int64", Skip),
    Transformation("ShardDataset", "num_shards: int64, index: int64", Shard),
    Transformation("IgnoreErrorsDataset", "", IgnoreErrors),
    Transformation("ConcatenateDataset", "another_dataset: variant", Concatenate),
    Transformation("RepeatDataset", "count: int64",
                   [](const Arguments& given) -> Made { return Repeated(given.dataset(), given.number("count")); }),
    Transformation("PrefetchDataset", "buffer_size: int64", Prefetch),
    Transformation("ShuffleDataset", kShuffleInputs, Shuffled).Optional("reshuffle_each_iteration", true),
    Transformation("ShuffleAndRepeatDataset", absl::StrCat(kShuffleInputs, ", count: int64"), ShuffleAndRepeat)
        .Optional("reshuffle_each_iteration", true),
    DatasetOp("ZipDataset", "input_datasets: N * variant", Zip).With(DescribesElements),
    // TensorFlow adds these, which only tune it.
    Transformation("OptimizeDataset", "optimizations: string", Take),
    Transformation("ModelDataset", "", Take),
    Transformation("OptionsDataset", "", Take),
};

}  // namespace
}  // namespace hr::data
