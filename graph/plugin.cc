#include "graph/plugin.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "core/io/file.h"
#include "graph/op_record.h"

namespace hr {
namespace {

template <class T>
std::optional<T> ReadAt(std::string_view file, uint64_t offset) {
  if (offset > file.size() || file.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, file.data() + offset, sizeof value);
  return value;
}

// Reads what HR_PLUGIN() defines from the file itself. Loading a library runs its constructors, and those of a
// plugin for another version would crash before anyone could ask.
absl::StatusOr<int> DeclaredVersion(std::string_view file) {
  const auto header = ReadAt<Elf64_Ehdr>(file, 0);
  HR_REQUIRE(header && file.starts_with(ELFMAG), "it is not a shared library");
  const auto section = [&](uint64_t i) { return ReadAt<Elf64_Shdr>(file, header->e_shoff + i * sizeof(Elf64_Shdr)); };
  for (int i = 0; i < header->e_shnum; ++i) {
    const auto symbols = section(i);
    HR_REQUIRE(symbols, "it is truncated");
    const auto names = section(symbols->sh_link);
    if (symbols->sh_type != SHT_DYNSYM || !names) continue;
    for (uint64_t at = 0; at < symbols->sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = ReadAt<Elf64_Sym>(file, symbols->sh_offset + at);
      HR_REQUIRE(symbol, "it is truncated");
      constexpr char kName[] = "headrace_plugin_version";
      const std::string_view name = file.substr(std::min<uint64_t>(names->sh_offset + symbol->st_name, file.size()));
      const auto home = section(symbol->st_shndx);
      if (!name.starts_with(std::string_view(kName, sizeof kName)) || symbol->st_shndx == SHN_UNDEF || !home) continue;
      if (const auto version = ReadAt<int>(file, home->sh_offset + symbol->st_value - home->sh_addr)) return *version;
    }
  }
  return Invalid("it is not a Headrace plugin: none of its files says HR_PLUGIN()");
}

absl::Status Load(const std::string& path, std::string_view file) {
  HR_ASSIGN_OR_RETURN(const int version, DeclaredVersion(file));
  if (version != kPluginVersion) {
    return absl::FailedPreconditionError(absl::StrCat("it was built for plugin version ", version,
                                                      ", and this is version ", kPluginVersion, "; compile it again"));
  }
  // A library's constructors run only once, so a second attempt must be told how the first one went.
  static auto* mutex = new std::mutex;
  static auto* outcomes = new absl::flat_hash_map<void*, absl::Status>;
  const std::lock_guard lock(*mutex);
  void* library = nullptr;
  const absl::Status status = RegisterTogether([&] {
    // Without a slash, the loader would search the system's folders.
    library = dlopen((path.find('/') == std::string::npos ? "./" + path : path).c_str(), RTLD_NOW | RTLD_LOCAL);
    return library != nullptr ? absl::OkStatus() : Invalid(dlerror());
  });
  return library != nullptr ? outcomes->try_emplace(library, status).first->second : status;
}

}  // namespace

absl::Status LoadPlugin(const std::string& path) {
  HR_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  return Annotate(Load(path, file), absl::StrCat("Cannot load plugin '", path, "'"));
}

}  // namespace hr
