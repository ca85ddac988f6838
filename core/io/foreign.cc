#include "core/io/foreign.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/io/table.h"

namespace hr {
namespace {

constexpr int kHeadSize = 512;

constexpr std::string_view kKeras =
    "a Keras model (.keras), which holds layers and weights but no graph. Load it in Keras, and write a SavedModel "
    "with model.export('folder').";
constexpr std::string_view kHdf5 =
    "an HDF5 file (.h5), such as a Keras model or its weights, which holds no graph. Load it in Keras, and write a "
    "SavedModel with model.export('folder').";
constexpr std::string_view kLite =
    "a TensorFlow Lite model (.tflite). Run it with LiteRT, or use the SavedModel or frozen graph that it was "
    "converted from.";
constexpr std::string_view kOnnx =
    "an ONNX model (.onnx). Run it with ONNX Runtime, or use the SavedModel or frozen graph that it was converted "
    "from.";

struct Magic {
  int offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr Magic kMagic[] = {
    {0, "\x89HDF", kHdf5},
    {4, "TFL3", kLite},
    {0, "PK\3\4", "a zip archive. Unpack it first."},
    {0, "\x1F\x8B", "a gzip file. Unpack it first."},
    {0, "\x93NUMPY", "a NumPy array."},
    {0, "\x89PNG", "a PNG image."},
    {0, "\xFF\xD8\xFF", "a JPEG image."},
    {0, "{", "JSON, such as the layers of a Keras or TensorFlow.js model. Export a SavedModel from that."},
    {257, "ustar", "a tar archive. Unpack it first."},
};

// Both start with a version in field 1. A SavedModel's is 1, and ONNX has been past that since its first release.
bool IsOnnx(std::string_view head) { return head.size() > 2 && head[0] == '\x08' && head[1] > 1 && head[1] < 64; }

}  // namespace

std::string_view UnfetchedFile(const FileBytes& file) {
  const std::string head = file.Peek(0, kHeadSize);
  const std::string_view text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, "\xEF\xBB\xBF"));
  if (text.starts_with("version https://git-lfs")) return kLfsPointer;
  for (const std::string_view start : {"<!doctype", "<html", "<?xml"}) {
    if (absl::StartsWithIgnoreCase(text, start))
      return "an HTML or XML page, which a failed download leaves. Download the raw file.";
  }
  return "";
}

bool IsTable(const FileBytes& file) {
  constexpr int64_t kMagicSize = 8;
  return EndsLikeTable(file.Peek(file.size() - kMagicSize, kMagicSize));
}

std::string_view ForeignFormat(const FileBytes& file) {
  if (const std::string_view unfetched = UnfetchedFile(file); !unfetched.empty()) return unfetched;
  if (IsTable(file)) return kV1Checkpoint;
  const std::string head = file.Peek(0, kHeadSize);
  if (head.starts_with('\n')) return "";  // a node, whose name may spell anything
  if (head.starts_with("PK")) {
    if (file.path().ends_with(".keras") || absl::StrContains(head, "keras_version")) return kKeras;
    if (absl::StrContains(head, "data.pkl")) return "a PyTorch model. Run it with PyTorch.";
  }
  for (const auto& [offset, bytes, format] : kMagic) {
    // Text may spell anything too, but these formats have a NUL before their mark.
    if (offset == 0 ? head.starts_with(bytes)
                    : head.size() > offset && head[offset - 1] == '\0' && head.substr(offset).starts_with(bytes)) {
      return format;
    }
  }
  return IsOnnx(head) ? kOnnx : "";
}

}  // namespace hr
