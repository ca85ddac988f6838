// Decoding and encoding images. The formats themselves are in core/io/.
#include <optional>
#include <string>

#include "core/io/image.h"
#include "core/io/jpeg.h"
#include "core/io/png.h"
#include "ops/composite.h"
#include "ops/media.h"

namespace hr::ops {
namespace {

template <class T>
T AttrOr(const NodeContext& c, std::string_view name, const T& fallback) {
  const T* given = std::get_if<T>(c.node().FindAttr(name));
  return given != nullptr ? *given : fallback;
}

// What a decoding op does with the frames of a GIF.
enum class Frames : uint8_t {
  kOnly,   // there must be just one
  kFirst,  // the others are dropped
  kAll,    // along a first axis, which other formats do not get
  kAxis,   // along a first axis, which other formats get too
};

Frames FramesOf(const NodeContext& c) {
  if (c.node().op_name() == "DecodeGif") return Frames::kAxis;
  if (c.node().op_name() != "DecodeImage") return Frames::kOnly;
  return c.attr<bool>("expand_animations") ? Frames::kAll : Frames::kFirst;
}

absl::StatusOr<DecodeOptions> OptionsOf(const NodeContext& c) {
  const auto channels = AttrOr<int64_t>(c, "channels", 3), ratio = AttrOr<int64_t>(c, "ratio", 1);
  HR_REQUIRE(channels == 0 || channels == 1 || channels == 3 || channels == 4,
             "attr 'channels' must be 0, 1, 3 or 4, but is ", channels);
  HR_REQUIRE(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8, "attr 'ratio' must be 1, 2, 4 or 8, but is ", ratio);
  DecodeOptions options = {.channels = static_cast<int>(channels),
                           .dtype = c.output_type(),
                           .all_frames = FramesOf(c) != Frames::kFirst,
                           .ratio = static_cast<int>(ratio),
                           .accurate_dct = AttrOr<std::string>(c, "dct_method", "") == "INTEGER_ACCURATE",
                           .fancy_upscaling = AttrOr(c, "fancy_upscaling", true),
                           .recover_truncated = AttrOr(c, "try_recover_truncated", false),
                           .acceptable_fraction = AttrOr(c, "acceptable_fraction", 1.0f)};
  if (c.num_inputs() == 1) return options;
  HR_REQUIRE(c.input(1).CouldBe({4}), "'crop_window' must hold a top, a left, a height and a width, but has shape ",
             c.input(1));
  if (const std::optional<Ints> window = c.ints(1)) {
    options.crop = {(*window)[0], (*window)[1], (*window)[2], (*window)[3]};
    HR_REQUIRE((*window)[2] > 0 && (*window)[3] > 0, "the crop window must have a positive height and width");
  }
  return options;
}

absl::StatusOr<Shape> DecodedShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
  HR_ASSIGN_OR_RETURN(const DecodeOptions options, OptionsOf(c));
  if (FramesOf(c) == Frames::kAll) return Shape::Unknown();
  Shape shape = Shape::OfRank(FramesOf(c) == Frames::kAxis ? 4 : 3);
  if (options.crop) shape.Set(0, options.crop->height).Set(1, options.crop->width);
  return options.channels == 0 ? shape : shape.Set(shape.rank() - 1, options.channels);
}

// Each op but DecodeBmp takes JPEG, PNG and GIF files alike, whatever its name says, and models rely on that.
absl::StatusOr<Kernel> PrepareDecode(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(const DecodeOptions options, OptionsOf(c));
  const bool only_bmp = c.node().op_name() == "DecodeBmp", any_format = c.node().op_name() == "DecodeImage";
  return [=, frames = FramesOf(c), output = FlexibleOutput(c, 0)](RunContext& run) -> absl::Status {
    const std::string& bytes = *run.input<std::string>(0);
    const ImageFormat format = ImageFormatOf(bytes);
    HR_REQUIRE(any_format || format == ImageFormat::kUnknown || only_bmp == (format == ImageFormat::kBmp),
               "it does not take a ", ImageFormatName(format), " file. Use DecodeImage");
    HR_ASSIGN_OR_RETURN(const Tensor image, DecodeImage(bytes, options));
    Shape shape = image.shape();
    if (frames == Frames::kAxis && shape.rank() == 3) shape.Insert(0, 1);
    if (frames == Frames::kOnly && shape.rank() == 4) {
      HR_REQUIRE(shape[0] == 1, "the GIF file has ", shape[0], " frames. Use DecodeGif or DecodeImage");
      shape.Erase(0);
    }
    HR_RETURN_IF_ERROR(output.Allocate(run, shape));
    CopyElements(image.dtype(), image.raw(), run.output(), image.num_elements());
    return absl::OkStatus();
  };
}

Op Decoder(std::string_view name, std::string_view signature = "contents: string -> image: uint8") {
  return Op(name, signature).ShapeRule(DecodedShape).Cpu(PrepareDecode);
}

void HasChannels(Op& op) { op.Optional("channels", int64_t{0}); }

void HasJpegOptions(Op& op) {
  op.With(HasChannels)
      .Optional("ratio", int64_t{1})
      .Optional("fancy_upscaling", true)
      .Optional("try_recover_truncated", false)
      .Optional("acceptable_fraction", 1.0f)
      .Choice("dct_method", {"", "INTEGER_FAST", "INTEGER_ACCURATE"});
}

const RegisteredOp kDecodeJpeg = Decoder("DecodeJpeg").With(HasJpegOptions);
const RegisteredOp kDecodeAndCropJpeg =
    Decoder("DecodeAndCropJpeg", "contents: string, crop_window: int32 -> image: uint8")
        .With(HasJpegOptions)
        .DecidedBy({"crop_window"});
const RegisteredOp kDecodePng =
    Decoder("DecodePng", "contents: string -> image: dtype").With(HasChannels).Type("dtype", {kUint8, kUint16}, kUint8);
const RegisteredOp kDecodeGif = Decoder("DecodeGif");
const RegisteredOp kDecodeBmp = Decoder("DecodeBmp").With(HasChannels);
const RegisteredOp kDecodeImage = Decoder("DecodeImage", "contents: string -> image: dtype")
                                      .With(HasChannels)
                                      .Type("dtype", {kUint8, kUint16, kFloat}, kUint8)
                                      .Optional("expand_animations", true);

const RegisteredOp kExtractJpegShape =
    Op("ExtractJpegShape", "contents: string -> image_shape: output_type")
        .Type("output_type", kIndexTypes, kInt32)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
          return Shape({3});
        })
        .Cpu([](PrepareContext& c) -> Kernel {
          return [convert = FindConverter(kInt64, c.output_type())](RunContext& run) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const Shape shape, ReadJpegShape(*run.input<std::string>(0)));
            convert(shape.sizes().data(), run.output(), 3);
            return absl::OkStatus();
          };
        });

absl::StatusOr<Shape> JpegShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, 3));
  HR_RETURN_IF_ERROR(RequireScalars(c, 1));
  const auto format = AttrOr<std::string>(c, "format", "");
  HR_REQUIRE(format.empty() || image.dim(2).CouldBe(format == "rgb" ? 3 : 1), "the format '", format,
             "' does not suit an image of shape ", image);
  return Shape();
}

// A second input gives the quality.
Kernel JpegEncoder(const PrepareContext& c, const JpegEncoding& encoding) {
  return [encoding, shape = c.input(0), variable = c.num_inputs() > 1](RunContext& run) -> absl::Status {
    JpegEncoding options = encoding;
    if (variable) options.quality = *run.input<int32_t>(1);
    HR_ASSIGN_OR_RETURN(*run.output<std::string>(), EncodeJpeg(Tensor::Borrow(kUint8, shape, run.input(0)), options));
    return absl::OkStatus();
  };
}

const RegisteredOp kEncodeJpeg =
    Op("EncodeJpeg", "image: uint8 -> contents: string")
        .Choice("format", {"", "grayscale", "rgb"})
        .Optional("quality", int64_t{95})
        .Optional("progressive", false)
        .Optional("optimize_size", false)
        .Optional("chroma_downsampling", true)
        .Choice("density_unit", {"in", "cm"})
        .Optional("x_density", int64_t{300})
        .Optional("y_density", int64_t{300})
        .Optional("xmp_metadata", std::string())
        .ShapeRule(JpegShape)
        .Cpu([](PrepareContext& c) {
          return JpegEncoder(c, {.quality = c.attr<int64_t>("quality"),
                                 .progressive = c.attr<bool>("progressive"),
                                 .optimize_size = c.attr<bool>("optimize_size"),
                                 .chroma_downsampling = c.attr<bool>("chroma_downsampling"),
                                 .density_per_cm = c.attr<std::string>("density_unit") == "cm",
                                 .x_density = static_cast<int>(c.attr<int64_t>("x_density")),
                                 .y_density = static_cast<int>(c.attr<int64_t>("y_density")),
                                 .xmp_metadata = c.attr<std::string>("xmp_metadata")});
        });

const RegisteredOp kEncodeJpegVariableQuality =
    Op("EncodeJpegVariableQuality", "images: uint8, quality: int32 -> contents: string")
        .ShapeRule(JpegShape)
        .Cpu([](PrepareContext& c) { return JpegEncoder(c, {}); });

// Any axes before the last three are a batch.
absl::StatusOr<Shape> PngShape(ShapeContext& c) {
  const int64_t level = c.attr<int64_t>("compression");
  HR_REQUIRE(level >= -1 && level <= 9, "attr 'compression' must be from -1 to 9, but is ", level);
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 3));
  return c.input(0).has_rank() ? c.input(0).Sub(0, c.input(0).rank() - 3) : Shape::Unknown();
}

absl::StatusOr<Kernel> PreparePng(PrepareContext& c) {
  const int level = static_cast<int>(c.attr<int64_t>("compression"));
  return [level, dtype = c.input_type(0), all = c.input(0), count = c.output().num_elements(),
          one = c.input(0).Sub(c.output().rank())](RunContext& run) -> absl::Status {
    const Tensor images = Tensor::Borrow(dtype, all, run.input(0));
    for (int64_t i = 0; i < count && !run.Stopped(); ++i) {
      HR_ASSIGN_OR_RETURN(run.output<std::string>()[i], EncodePng(images.View(one, i * one.num_elements()), level));
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kEncodePng = Op("EncodePng", "image: T -> contents: string")
                                    .Optional("compression", int64_t{-1})
                                    .Type("T", {kUint8, kUint16}, kUint8)
                                    .ShapeRule(PngShape)
                                    .Cpu(PreparePng);

}  // namespace
}  // namespace hr::ops
