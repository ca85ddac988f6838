// The functions of datasets, and TFRecord files.
#include <nanobind/stl/unique_ptr.h>

#include "core/io/tfrecord.h"
#include "data/threads.h"
#include "graph/closures.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "python/binding/source.h"

namespace hr::python {
namespace {

Closure EncloseCalls(Graph& graph, const std::string& name, const std::vector<std::pair<int, Sizes>>& args,
                     const nb::callable& body) {
  const auto describe = [](const auto& arg) {
    return internal::TensorInfo{static_cast<DType>(arg.first), ToShape(arg.second)};
  };
  return Unwrap(Enclose(graph, name, Map(args, describe), [&](const Values& values) {
    return Map(nb::cast<std::vector<Output>>(body(Map(values, ToOutput))), ToValue);
  }));
}

const Binding kFunctions([](nb::module_& module) {
  nb::class_<Closure>(module, "Closure").def_prop_ro("captures", [](const Closure& closure) {
    return Map(closure.captures, ToOutput);
  });
  module.def("enclose", EncloseCalls, kAddsNodes);
  module.def("enclose_whole",
             [](const Output& result, const std::string& name) { return Unwrap(EncloseWhole(ToValue(result), name)); });
  // A thread that first asks for the interpreter's lock after it has gone would crash.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const WithoutGil released;
    data::HaltThreads();
  }));
});

// Paths cross as bytes, since they need not be UTF-8. The interpreter's lock keeps threads apart.
const Binding kRecords([](nb::module_& module) {
  nb::class_<RecordReader>(module, "RecordReader")
      .def_static(
          "open",
          [](const nb::bytes& path, std::string_view compression) {
            return Unwrap(RecordReader::Open(ToString(path), Unwrap(CompressionNamed(compression))));
          },
          nb::arg(), nb::arg() = "")
      .def("next", [](RecordReader& reader) -> nb::object {
        const std::optional<std::string> record = Unwrap(reader.Next());
        return record ? nb::object(ToBytes(*record)) : nb::none();
      });
  nb::class_<RecordWriter>(module, "RecordWriter")
      .def_static("replace",
                  [](const nb::bytes& path, std::string_view compression, int level) {
                    return Unwrap(RecordWriter::Replace(ToString(path), Unwrap(CompressionNamed(compression)), level));
                  })
      .def("write",
           [](RecordWriter& writer, const nb::bytes& record) { Check(writer.Write({record.c_str(), record.size()})); })
      .def("flush", [](RecordWriter& writer) { Check(writer.Flush()); })
      .def("finish", [](RecordWriter& writer) { Check(writer.Finish()); });
});

}  // namespace
}  // namespace hr::python
