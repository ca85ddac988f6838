// Checkpoints, and replacing files. Paths and names cross as bytes, since they need not be UTF-8.
#include "core/io/checkpoint.h"
#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

nb::dict Entries(const CheckpointReader& reader) {
  nb::dict entries;
  for (const std::string_view name : reader.names()) {
    const CheckpointEntry& entry = *Unwrap(reader.Find(name));
    entries[ToBytes(name)] = nb::make_tuple(static_cast<int>(entry.dtype), ToSizes(entry.shape));
  }
  return entries;
}

void Replace(const nb::bytes& path, const nb::bytes& content) {
  const std::string_view bytes(content.c_str(), content.size());
  const std::string file = ToString(path);
  Check(Unlocked([&] {
    HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), FolderOf(file)));
    return ReplaceFile(Disk::Real(), file, bytes);
  }));
}

void BindFiles(nb::module_& module) {
  nb::class_<CheckpointReader>(module, "CheckpointReader")
      .def("entries", Entries)
      .def("check",
           [](const CheckpointReader& reader, const nb::bytes& name, int dtype, const Sizes& sizes) {
             Check(reader.Find(ToString(name), static_cast<DType>(dtype), ToShape(sizes)).status());
           })
      .def("read", [](const CheckpointReader& reader, const nb::bytes& name) {
        const std::string key = ToString(name);
        return ToNumpy(Unwrap(Unlocked([&] { return reader.Read(key); })));
      });
  module.def("open_checkpoint", [](const nb::bytes& prefix) {
    const std::string path = ToString(prefix);
    return Unwrap(Unlocked([&] { return CheckpointReader::Open(path); }));
  });
  module.def("remove_checkpoint", [](const nb::bytes& prefix) {
    const std::string path = ToString(prefix);
    Check(Unlocked([&] { return RemoveCheckpoint(path); }));
  });
  module.def("replace_file", Replace);
}

const Binding kFiles(BindFiles);

}  // namespace
}  // namespace hr::python
