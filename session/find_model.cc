#include "session/find_model.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/io/access.h"
#include "core/io/checkpoint.h"
#include "core/io/foreign.h"
#include "graph/read.h"
#include "headrace/proto/checkpoint.pb.h"

namespace hr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateFile = "checkpoint";

fs::file_type TypeOf(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}
bool IsFile(const fs::path& path) { return TypeOf(path) == fs::file_type::regular; }
bool IsFolder(const fs::path& path) { return TypeOf(path) == fs::file_type::directory; }

// Without links. A pipe has no such path, and keeps the one that it was given.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

std::optional<fs::path> SavedModelIn(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (IsFile(folder / name)) return folder / name;
  }
  return std::nullopt;
}

// The name without its last digits, and those as a key that sorts as their number does.
std::pair<std::string_view, std::pair<size_t, std::string_view>> SplitNumber(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  name.remove_prefix(std::min(name.find_first_not_of('0', stem.size()), name.size()));
  return {stem, {name.size(), name}};
}

// The prefix that a checkpoint's file belongs to; nothing if the name is not that of one.
std::optional<std::string> PrefixOf(std::string_view path) {
  if (absl::ConsumeSuffix(&path, ".index") || absl::ConsumeSuffix(&path, ".meta")) return std::string(path);
  const size_t data = path.rfind(".data-");
  if (data == path.npos || path.find_first_not_of("0123456789-of", data + 6) != path.npos) return std::nullopt;
  return std::string(path.substr(0, data));
}

class Finder {
 public:
  Finder(bool trusted, bool or_weights) : trusted_(trusted), or_weights_(or_weights) {}

  absl::StatusOr<ModelPaths> Find(const std::string& path) const {
    if (IsFolder(path)) return InFolder(path);
    const fs::path folder = FolderOf(path);
    const std::string name = fs::path(path).filename();
    if (name == kStateFile && IsFile(path)) return InFolder(folder);
    if (const std::optional<fs::path> model = SavedModelIn(folder);
        model && (name == "keras_metadata.pb" || name == "fingerprint.pb" || name == "tfhub_module.pb")) {
      return Found(*model);
    }
    if (name.starts_with("saved_model.pb")) return Found(path);
    if (IsFile(path + ".meta") || IsFile(IndexPath(path))) return OfCheckpoint(path);
    if (const std::optional<std::string> prefix = PrefixOf(path); prefix && IsFile(path)) return OfCheckpoint(*prefix);
    // The user has named this very file, so it may be a link or a pipe.
    const fs::path real = RealPath(path);
    return ModelPaths{.file = path, .folder = IsFile(real) ? real.parent_path() : real};
  }

 private:
  FileAccess AccessTo(const fs::path& folder) const { return trusted_ ? FileAccess() : FileAccess(folder); }

  absl::StatusOr<ModelPaths> Found(const std::string& file, const std::string& checkpoint = "") const {
    HR_RETURN_IF_ERROR(AccessTo(FolderOf(file)).CheckRead(file));
    return ModelPaths{file, RealPath(FolderOf(file)), checkpoint};
  }

  absl::StatusOr<ModelPaths> OfCheckpoint(const std::string& prefix) const {
    const fs::path folder = RealPath(FolderOf(prefix));
    const std::string name = prefix.substr(prefix.rfind('/') + 1);
    if (IsFile(prefix + ".meta")) return Found(prefix + ".meta", folder / name);
    if (const auto model = SavedModelIn(folder.parent_path()); model && folder.filename() == "variables")
      return Found(*model);
    // A training run often writes its graph with one checkpoint only.
    const std::vector<std::string> graphs = NamesEndingIn(folder, {".meta"});
    const auto stem = [](std::string_view text) { return absl::StripSuffix(SplitNumber(text).first, "-"); };
    if (graphs.size() == 1 && stem(absl::StripSuffix(graphs[0], ".meta")) == stem(name))
      return Found(folder / graphs[0], folder / name);
    HR_RETURN_IF_ERROR(CheckpointReader::Open(prefix, AccessTo(folder)).status());
    if (or_weights_) return ModelPaths{.folder = folder, .checkpoint = folder / name};
    return absl::NotFoundError(absl::StrCat("The checkpoint '", prefix, "' holds only weights: there is no '", prefix,
                                            ".meta' with their graph. Restore it ",
                                            "with the program that wrote it, and export a SavedModel."));
  }

  absl::StatusOr<ModelPaths> InFolder(const fs::path& folder) const {
    if (const std::optional<fs::path> model = SavedModelIn(folder)) return Found(*model);
    if (const std::optional<fs::path> model = SavedModelBelow(folder)) {
      HR_RETURN_IF_ERROR(AccessTo(folder).CheckRead(*model));
      return Found(*model);
    }
    HR_ASSIGN_OR_RETURN(const std::optional<std::string> latest, LatestCheckpoint(folder));
    if (latest) return OfCheckpoint(*latest);

    std::vector<std::string> files = NamesEndingIn(folder, {".pb", ".pbtxt"});
    if (files.empty()) files = NamesEndingIn(folder, {".keras", ".h5", ".hdf5", ".tflite", ".onnx", ".ckpt"});
    if (files.size() == 1) return Found(folder / files[0]);
    if (files.size() > 1) return Several(folder, files);
    return absl::NotFoundError(absl::StrCat(folder.string(),
                                            ": Is a directory, but holds no model: no saved_model.pb, ",
                                            "numbered version, checkpoint or frozen graph"));
  }

  // A version without its saved_model.pb is still being written.
  static std::optional<fs::path> SavedModelBelow(const fs::path& folder) {
    std::vector<std::string> versions = NamesIn(folder);
    std::erase_if(versions, [&](const std::string& name) {
      return !std::ranges::all_of(name, absl::ascii_isdigit) || !SavedModelIn(folder / name);
    });
    if (versions.empty()) return SavedModelIn(folder / "saved_model");
    std::ranges::sort(versions);
    return SavedModelIn(folder / *std::ranges::max_element(versions, {}, SplitNumber));
  }

  // The one that the state file names. Without that file, the only one, or the last step of the only run.
  absl::StatusOr<std::optional<std::string>> LatestCheckpoint(const fs::path& folder) const {
    if (IsFile(folder / kStateFile)) return StatedCheckpoint(folder);
    std::vector<std::string> prefixes = NamesEndingIn(folder, {".index"});
    if (prefixes.empty()) prefixes = NamesEndingIn(folder, {".meta"});
    if (prefixes.empty()) return std::nullopt;
    for (std::string& name : prefixes) name.resize(name.rfind('.'));
    const auto [first, last] = std::ranges::minmax_element(prefixes, {}, SplitNumber);
    if (SplitNumber(*first).first != SplitNumber(*last).first) return Several(folder, prefixes);
    return folder / *last;
  }

  absl::StatusOr<std::optional<std::string>> StatedCheckpoint(const fs::path& folder) const {
    const std::string path = folder / kStateFile;
    HR_RETURN_IF_ERROR(AccessTo(folder).CheckRead(path));
    HR_ASSIGN_OR_RETURN(const FileBytes file, FileBytes::Open(path));
    HR_REQUIRE(UnfetchedFile(file).empty(), path, ": it is ", UnfetchedFile(file));
    headrace::CheckpointState state;
    HR_RETURN_IF_ERROR(ReadTextProto(path, state));
    const std::string& stated = state.model_checkpoint_path();
    HR_REQUIRE(!stated.empty(), path, ": it has no model_checkpoint_path");
    HR_RETURN_IF_ERROR(Annotate(CheckPath(stated), path));

    // The path is often one of the author's machine, which may have run Windows. The folder's own files come first.
    std::string given = folder / stated, own = folder / stated.substr(stated.find_last_of("/\\") + 1);
    const auto exists = [](const std::string& prefix) { return IsFile(IndexPath(prefix)) || IsFile(prefix + ".meta"); };
    const absl::Status allowed = AccessTo(folder).CheckRead(FolderOf(given));
    const bool usable = allowed.ok() && exists(given);
    if (exists(own) && (stated.starts_with('/') || !usable)) return own;
    if (usable) return given;
    if (IsFile(own)) return own;  // in the V1 format
    HR_RETURN_IF_ERROR(Annotate(allowed, path));
    return absl::NotFoundError(absl::StrCat(path, ": it names the checkpoint '", stated, "', whose files are missing"));
  }

  static std::vector<std::string> NamesEndingIn(const fs::path& folder, std::initializer_list<std::string_view> ends) {
    std::vector<std::string> names = NamesIn(folder);
    std::erase_if(names, [&](const std::string& name) {
      const auto fits = [&](std::string_view end) { return name.ends_with(end); };
      // Archives from macOS have a "._" file beside each real one.
      return name.starts_with("._") || std::ranges::none_of(ends, fits) || !IsFile(folder / name);
    });
    std::ranges::sort(names);
    return names;
  }

  static absl::Status Several(const fs::path& folder, const std::vector<std::string>& names) {
    return Invalid(folder.string(), ": it holds several models, so name one: ", absl::StrJoin(names, ", "));
  }

  bool trusted_;
  bool or_weights_;
};

}  // namespace

absl::StatusOr<ModelPaths> FindModel(const std::string& path, bool trusted, bool or_weights) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  return Finder(trusted, or_weights).Find(path);
}

}  // namespace hr
