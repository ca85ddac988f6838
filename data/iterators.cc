// Iterators: a session's places in datasets. Each is known by a name, which is also its string handle.
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "data/dataset_op.h"
#include "graph/objects.h"
#include "ops/lists.h"

namespace hr::data {
namespace {

// Lets one thread at a time go on, however long it takes, while the others can be stopped.
class Turns {
 public:
  template <class Work>
  auto Take(Stop& stop, Work work) -> decltype(work()) {
    std::unique_lock lock(mutex_, std::try_to_lock);
    while (!lock) {
      if (stop.Poll()) return stop.status();
      const Resting resting;
      static_cast<void>(lock.try_lock_for(std::chrono::milliseconds(5)));
    }
    return work();
  }

 private:
  std::timed_mutex mutex_;
};

class Iterator final : public Object {
 public:
  Iterator(std::string name, std::vector<DType> dtypes) : name_(std::move(name)), dtypes_(std::move(dtypes)) {}

  const std::string& name() const { return name_; }

  absl::Status CheckTypes(const std::vector<DType>& wanted) const {
    HR_REQUIRE(wanted == dtypes_, "the iterator gives (", absl::StrJoin(dtypes_, ", "), "), and not (",
               absl::StrJoin(wanted, ", "), ")");
    return absl::OkStatus();
  }

  // A thread that is reading goes on with the pass that it had.
  void Start(const Dataset& dataset) { Exchange(std::make_shared<Pass>(dataset.Open())); }
  void Drop() { Exchange(nullptr); }

  absl::Status StartOnce(Stop& stop, absl::FunctionRef<absl::StatusOr<Dataset>()> make) {
    if (Current() != nullptr) return absl::OkStatus();
    return starting_.Take(stop, [&]() -> absl::Status {
      if (Current() != nullptr) return absl::OkStatus();
      HR_ASSIGN_OR_RETURN(const Dataset dataset, make());
      Start(dataset);
      return absl::OkStatus();
    });
  }

  Item Next(Stop& stop) {
    const std::shared_ptr<Pass> pass = Current();
    if (pass == nullptr) {
      return absl::FailedPreconditionError("the iterator has not been initialized. Run its initializer first.");
    }
    return pass->turns.Take(stop, [&] { return pass->stream.Next(stop); });
  }

 private:
  struct Pass {
    Stream stream;
    Turns turns;
  };

  std::shared_ptr<Pass> Current() {
    const std::lock_guard lock(mutex_);
    return pass_;
  }

  void Exchange(std::shared_ptr<Pass> pass) {
    const std::lock_guard lock(mutex_);
    pass_.swap(pass);
  }

  const std::string name_;
  const std::vector<DType> dtypes_;
  Turns starting_;
  std::mutex mutex_;
  std::shared_ptr<Pass> pass_;
};

// No kernel keeps these, so they end with their session, or with their client's link to a task.
class Iterators {
 public:
  static std::shared_ptr<Iterators> Of(const Patron& patron) { return patron.own().Find<Iterators>("iterators"); }

  // A pipeline may have captured the handle of its own iterator.
  ~Iterators() {
    for (const auto& [name, iterator] : by_name_) iterator->Drop();
  }

  // If there is none, it makes one of these types, or without them gives null.
  std::shared_ptr<Iterator> Find(const std::string& name, const std::vector<DType>* dtypes) {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    return dtypes != nullptr ? by_name_[name] = std::make_shared<Iterator>(name, *dtypes) : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Iterator>> by_name_;
};

Stop& StopOf(const RunContext& run) { return *Preparation::StateOf(run).stop; }
const std::vector<DType>& TypesOf(const Node& node) { return node.attr<std::vector<DType>>("output_types"); }

absl::StatusOr<Iterator*> IteratorInput(const RunContext& run, int i) {
  return ObjectInput<Iterator>(run, i, "an iterator");
}

absl::StatusOr<Dataset> RunFactory(const Patron& patron, const Node& node, Stop& stop) {
  HR_ASSIGN_OR_RETURN(const Function factory, Function::Bind(patron, node, "dataset_factory", 0, {}));
  HR_ASSIGN_OR_RETURN(const Tensor result, OnlyScalar(factory.Call({}, 0, stop), kVariant, "dataset_factory"));
  return Dataset::In(result);
}

absl::StatusOr<Kernel> PrepareDeclaration(PrepareContext& c) {
  const auto& shared_name = c.attr<std::string>("shared_name");
  return [&node = c.node(), is_one_shot = c.node().op_name() == "OneShotIterator",
          name = absl::StrCat(c.attr<std::string>("container"), ":", shared_name.empty() ? c.node().name() : "", ":",
                              shared_name)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Patron patron, Patron::Current());
    const std::shared_ptr<Iterator> iterator = Iterators::Of(patron)->Find(name, &TypesOf(node));
    HR_RETURN_IF_ERROR(iterator->CheckTypes(TypesOf(node)));
    SetHandle(run, 0, iterator);
    Stop& stop = StopOf(run);
    return is_one_shot ? iterator->StartOnce(stop, [&] { return RunFactory(patron, node, stop); }) : absl::OkStatus();
  };
}

absl::StatusOr<Shape> OfScalars(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  return Shape();
}

Op OnHandles(std::string_view name, std::string_view signature, KernelFactory kernel) {
  return Op(name, signature).Stateful().NoGradient().ShapeRule(OfScalars).Cpu(std::move(kernel));
}

Op Declaration(std::string_view name) {
  return OnHandles(name, "-> handle: resource", PrepareDeclaration)
      .With(DescribesElements)
      .Optional("container", std::string())
      .Optional("shared_name", std::string())
      .With(FindsIterator)
      .With(HoldsOutputs);
}

absl::Status MakeIterator(RunContext& run) {
  HR_ASSIGN_OR_RETURN(const Dataset dataset, Dataset::In(Lend(run, 0, kVariant, {})));
  HR_ASSIGN_OR_RETURN(Iterator * iterator, IteratorInput(run, 1));
  iterator->Start(dataset);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareGetNext(PrepareContext& c) {
  return [&dtypes = TypesOf(c.node()),
          &shapes = c.attr<std::vector<Shape>>("output_shapes")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Iterator * iterator, IteratorInput(run, 0));
    HR_ASSIGN_OR_RETURN(Element element, iterator->Next(StopOf(run)));
    HR_REQUIRE(element.size() == dtypes.size(), "the element has ", element.size(), " components, and not ",
               dtypes.size());
    for (int i = 0; i < element.size(); ++i) {
      HR_REQUIRE(element[i].dtype() == dtypes[i] && shapes[i].CouldBe(element[i].shape()), "component ", i, " is ",
                 element[i].dtype(), element[i].shape(), ", but was declared as ", dtypes[i], shapes[i]);
      SetOutput(run, i, std::move(element[i]));
    }
    return absl::OkStatus();
  };
}

Op GetNext(std::string_view name) {
  return OnHandles(name, "iterator: resource -> components: output_types...", PrepareGetNext)
      .With(ListsOutputShapes)
      .With(TakesElement)
      .With(HoldsOutputs);
}

absl::Status ToStringHandle(RunContext& run) {
  HR_ASSIGN_OR_RETURN(const Iterator* iterator, IteratorInput(run, 0));
  *run.output<std::string>() = iterator->name();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareFromStringHandle(PrepareContext& c) {
  return [&dtypes = TypesOf(c.node())](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Patron patron, Patron::Current());
    const std::string& name = *run.input<std::string>(0);
    const std::shared_ptr<Iterator> iterator = Iterators::Of(patron)->Find(name, nullptr);
    HR_REQUIRE(iterator != nullptr, "'", absl::CHexEscape(name.substr(0, 100)),
               "' is not the string handle of an iterator of this session");
    SetHandle(run, 0, iterator);
    return dtypes.empty() ? absl::OkStatus() : iterator->CheckTypes(dtypes);
  };
}

Op FromStringHandle(std::string_view name) {
  return OnHandles(name, "string_handle: string -> resource_handle: resource", PrepareFromStringHandle)
      .Optional("output_types", std::vector<DType>())
      .Optional("output_shapes", std::vector<Shape>())
      .With(TakesHandles)
      .With(FindsIterator)
      .With(HoldsOutputs);
}

const RegisteredOp kOps[] = {
    Declaration("Iterator"),
    Declaration("IteratorV2"),
    Declaration("OneShotIterator").With(KeepsFunction("dataset_factory")),
    OnHandles("MakeIterator", "dataset: variant, iterator: resource ->", ops::Simply(MakeIterator)),
    GetNext("IteratorGetNext"),
    GetNext("IteratorGetNextSync"),
    OnHandles("IteratorToStringHandle", "resource_handle: resource -> string_handle: string",
              ops::Simply(ToStringHandle))
        .With(FindsIterator),
    FromStringHandle("IteratorFromStringHandle"),
    FromStringHandle("IteratorFromStringHandleV2"),
};

}  // namespace
}  // namespace hr::data
