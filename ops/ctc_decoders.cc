// The CTC decoders, which find the likeliest labels. Each gives them as the three parts of a sparse tensor.
#include <array>
#include <utility>
#include <vector>

#include "core/dispatch.h"
#include "ops/ctc.h"

namespace hr::ops::ctc {
namespace {

using Labels = std::vector<int64_t>;

// The outputs are `paths` indices, as many values and as many shapes, and then the scores.
absl::Status DecoderShapes(ShapeContext& c, int64_t paths) {
  HR_ASSIGN_OR_RETURN(const Shape logits, LogitsShape(c));
  const Shape parts[] = {{Dim(), 2}, {Dim()}, {2}, {logits.dim(1), paths}};
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, parts[i / paths]);
  return absl::OkStatus();
}

absl::Status WritePath(RunContext& run, int path, int paths, const std::vector<Labels>& batch) {
  int64_t count = 0, longest = 0;
  for (const Labels& labels : batch) {
    count += std::ssize(labels);
    longest = std::max(longest, std::ssize(labels));
  }
  HR_RETURN_IF_ERROR(run.AllocateOutput(path, kInt64, {count, 2}));
  HR_RETURN_IF_ERROR(run.AllocateOutput(paths + path, kInt64, {count}));
  int64_t *indices = run.output<int64_t>(path), *values = run.output<int64_t>(paths + path);
  for (int64_t b = 0; b < std::ssize(batch); ++b) {
    values = std::ranges::copy(batch[b], values).out;
    for (int64_t i = 0; i < std::ssize(batch[b]); ++i) indices = std::ranges::copy(std::array{b, i}, indices).out;
  }
  std::ranges::copy(std::array{std::ssize(batch), longest}, run.output<int64_t>(2 * paths + path));
  return absl::OkStatus();
}

Op Decoder(std::string_view name, std::string_view list, bool merges) {
  return Op(name,
            absl::StrCat("inputs: T, sequence_length: int32 -> decoded_indices: ", list,
                         "int64, decoded_values: ", list, "int64, decoded_shape: ", list, "int64, log_probability: T"))
      .Type("T", {kFloat, kDouble}, kFloat)
      .Optional("merge_repeated", merges)
      .NoGradient();
}

// Despite its name, the score is minus the sum of the chosen logits.
template <class T>
Kernel GreedyKernel(const NodeContext& c) {
  const Sequences in(c);
  const int64_t blank = (c.attr<int64_t>("blank_index") + in.classes) % in.classes;
  return [=, merges = c.attr<bool>("merge_repeated")](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(in.CheckLengths(run));
    std::vector<Labels> batch(in.batch);
    for (int64_t b = 0; b < in.batch; ++b) {
      T& score = run.output<T>(3)[b] = 0;
      for (int64_t t = 0, previous = -1; t < in.Length(run, b); ++t) {
        const absl::Span<const T> logits = in.Logits<T>(run, t, b);
        const int64_t best = std::ranges::max_element(logits) - logits.begin();
        score -= logits[best];
        if (best != blank && !(merges && best == previous)) batch[b].push_back(best);
        previous = best;
      }
    }
    return WritePath(run, 0, 1, batch);
  };
}

const RegisteredOp kGreedyDecoder =
    Decoder("CTCGreedyDecoder", "", false)
        .Optional("blank_index", int64_t{-1})
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_RETURN_IF_ERROR(DecoderShapes(c, 1));
          const int64_t blank = c.attr<int64_t>("blank_index"), classes = c.input(0).dim(2).size();
          HR_REQUIRE(classes < 0 || (blank >= -classes && blank < classes), "attr 'blank_index' is ", blank,
                     ", but there are ", classes, " classes");
          return absl::OkStatus();
        })
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.input_type(0), [&]<class T>() { return GreedyKernel<T>(c); });
        });

// Prefix beam search over one sequence. The last class is the blank.
//
// The prefixes form a tree. Each step first carries on those in the beam, and then extends them, best first. An
// extension enters by pushing out the worst, which from then on counts as never having been there. That order decides
// what a narrow beam finds, and is TensorFlow's.
template <class T>
class BeamSearch {
 public:
  BeamSearch(int64_t width, int64_t classes) : width_(width), child_(classes, kNone) {
    tree_.push_back({.now = {.total = 0, .blank = 0}});
  }

  absl::Status Step(RunContext& run, absl::Span<const T> logits) {
    const T norm = LogTotal<T>(logits);
    const std::vector<int> before = Ranked();
    for (const int id : before) tree_[id].before = tree_[id].now;
    for (const int id : before) {
      Prefix& prefix = tree_[id];
      if (prefix.parent != kNone) {
        const Prefix& parent = tree_[prefix.parent];
        if (parent.in_beam()) prefix.now.label = LogAdd(prefix.now.label, parent.ChanceBefore(prefix.label));
        prefix.now.label += logits[prefix.label] - norm;
      }
      prefix.now.blank = prefix.before.total + logits.back() - norm;
      prefix.now.total = LogAdd(prefix.now.blank, prefix.now.label);
    }
    std::ranges::make_heap(beam_, Better());
    for (const int id : before) {
      if (!Qualifies(tree_[id].before.total) || run.Stopped()) continue;
      if (tree_.size() > kMostPrefixes) return absl::ResourceExhaustedError("the search is too large: narrow the beam");
      Extend(id, logits.first(logits.size() - 1), norm);
    }
    return absl::OkStatus();
  }

  // The prefixes in the beam, best first.
  std::vector<int> Ranked() const {
    std::vector<int> ids = beam_;
    std::ranges::sort_heap(ids, Better());
    return ids;
  }

  T ScoreOf(int id) const { return tree_[id].now.total; }

  Labels LabelsOf(int id, bool merges) const {
    Labels labels;
    for (; tree_[id].parent != kNone; id = tree_[id].parent) {
      if (!merges || labels.empty() || labels.back() != tree_[id].label) labels.push_back(tree_[id].label);
    }
    return {labels.rbegin(), labels.rend()};
  }

 private:
  static constexpr int kNone = -1;
  static constexpr size_t kMostPrefixes = 1 << 24;

  // Logarithms, for all the paths that spell a prefix, and for those that end in a blank or in its last label.
  struct Chances {
    T total = kNever<T>;
    T blank = kNever<T>;
    T label = kNever<T>;
  };

  struct Prefix {
    int parent = kNone;
    int label = kNone;
    int first_child = kNone;
    int next_sibling = kNone;
    Chances before;  // this step
    Chances now;

    bool in_beam() const { return now.total != kNever<T>; }
    // A label that is repeated needs a blank between the two.
    T ChanceBefore(int next) const { return next == label ? before.blank : before.total; }
  };

  auto Better() const {
    return [this](int a, int b) { return ScoreOf(a) > ScoreOf(b); };
  }

  bool Qualifies(T score) const {
    return score > kNever<T> && (std::ssize(beam_) < width_ || score > ScoreOf(beam_[0]));
  }

  void Extend(int id, absl::Span<const T> logits, T norm) {
    for (int child = tree_[id].first_child; child != kNone; child = tree_[child].next_sibling)
      child_[tree_[child].label] = child;
    for (int label = 0; label < std::ssize(logits); ++label) {
      int child = std::exchange(child_[label], kNone);
      if (child != kNone && tree_[child].in_beam()) continue;
      const T score = logits[label] - norm + tree_[id].ChanceBefore(label);
      if (!Qualifies(score)) {
        if (child != kNone) tree_[child].before = {};
        continue;
      }
      if (child == kNone) {
        child = static_cast<int>(tree_.size());
        tree_.push_back({.parent = id, .label = label, .next_sibling = tree_[id].first_child});
        tree_[id].first_child = child;
      }
      Admit(child, score);
    }
  }

  void Admit(int id, T score) {
    if (std::ssize(beam_) == width_) {
      std::ranges::pop_heap(beam_, Better());
      tree_[beam_.back()].now = {};
      beam_.pop_back();
    }
    tree_[id].now = {.total = score, .label = score};
    beam_.push_back(id);
    std::ranges::push_heap(beam_, Better());
  }

  int64_t width_;
  std::vector<Prefix> tree_;
  std::vector<int> beam_ = {0};  // a heap, with the worst on top
  std::vector<int> child_;       // by label, of the prefix that is being extended
};

template <class T>
Kernel BeamKernel(const NodeContext& c) {
  return [in = Sequences(c), width = c.attr<int64_t>("beam_width"), paths = c.num_outputs() / 3,
          merges = c.attr<bool>("merge_repeated")](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(in.CheckLengths(run));
    std::vector<std::vector<Labels>> found(paths);
    for (int64_t b = 0; b < in.batch; ++b) {
      BeamSearch<T> search(width, in.classes);
      for (int64_t t = 0; t < in.Length(run, b); ++t) {
        HR_RETURN_IF_ERROR(search.Step(run, in.Logits<T>(run, t, b)));
        if (run.Stopped()) return absl::OkStatus();
      }
      const std::vector<int> best = search.Ranked();
      HR_REQUIRE(std::ssize(best) >= paths, "attr 'top_paths' is ", paths, ", but sequence ", b, " has only ",
                 best.size());
      for (int path = 0; path < paths; ++path) {
        found[path].push_back(search.LabelsOf(best[path], merges));
        run.output<T>(3 * paths)[b * paths + path] = search.ScoreOf(best[path]);
      }
    }
    for (int path = 0; path < paths; ++path) HR_RETURN_IF_ERROR(WritePath(run, path, paths, found[path]));
    return absl::OkStatus();
  };
}

const RegisteredOp kBeamSearchDecoder =
    Decoder("CTCBeamSearchDecoder", "top_paths * ", true)
        .Required<int64_t>("beam_width")
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          const int64_t paths = c.attr<int64_t>("top_paths"), width = c.attr<int64_t>("beam_width");
          HR_REQUIRE(paths >= 1 && paths <= width, "attr 'top_paths' is ", paths,
                     ", but must be from 1 to 'beam_width', which is ", width);
          return DecoderShapes(c, paths);
        })
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.input_type(0), [&]<class T>() { return BeamKernel<T>(c); });
        });

}  // namespace
}  // namespace hr::ops::ctc
