// Regular expressions, in RE2's syntax. The pattern is an attr of the Static ops, and an input of the others.
#include <memory>
#include <mutex>

#include "ops/mapping.h"
#include "re2/re2.h"

namespace hr::ops {
namespace {

using Regex = std::shared_ptr<const RE2>;

absl::StatusOr<Regex> Compile(const std::string& pattern) {
  Regex regex = std::make_shared<RE2>(pattern, RE2::Quiet);
  HR_REQUIRE(regex->ok(), "the pattern ", Quoted(pattern), " is not valid: ", regex->error());
  return regex;
}

// A pattern that is an input seldom changes, so the last one is kept. Thread-safe.
class LastRegex {
 public:
  absl::StatusOr<Regex> Get(const std::string& pattern) {
    const std::lock_guard lock(mutex_);
    if (regex_ == nullptr || regex_->pattern() != pattern) {
      HR_ASSIGN_OR_RETURN(regex_, Compile(pattern));
    }
    return regex_;
  }

 private:
  std::mutex mutex_;
  Regex regex_;
};

absl::Status Match(RunContext& run, int64_t count, const RE2& regex) {
  return MapStrings<bool>(run, count,
                          [&](const std::string& text, bool& matches) { matches = RE2::FullMatch(text, regex); });
}

absl::Status Replace(RunContext& run, int64_t count, const RE2& regex, const std::string& rewrite, bool everywhere) {
  return MapStrings(run, count, [&](const std::string& text, std::string& result) {
    result = text;
    if (everywhere) {
      RE2::GlobalReplace(&result, regex, rewrite);
    } else {
      RE2::Replace(&result, regex, rewrite);
    }
  });
}

// The other inputs are scalars.
absl::StatusOr<Shape> ShapeOfTexts(ShapeContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  return c.input(0);
}

const RegisteredOp kStaticRegexFullMatch =
    Op("StaticRegexFullMatch", "input: string -> output: bool")
        .Required<std::string>("pattern")
        .ShapeRule(ShapeOfTexts)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          HR_ASSIGN_OR_RETURN(const Regex regex, Compile(c.attr<std::string>("pattern")));
          return [regex, count = c.input(0).num_elements()](RunContext& run) { return Match(run, count, *regex); };
        });

const RegisteredOp kRegexFullMatch =
    Op("RegexFullMatch", "input: string, pattern: string -> output: bool")
        .ShapeRule(ShapeOfTexts)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [last = std::make_unique<LastRegex>(), count = c.input(0).num_elements()](RunContext& run) {
            const absl::StatusOr<Regex> regex = last->Get(*run.input<std::string>(1));
            return regex.ok() ? Match(run, count, **regex) : regex.status();
          };
        });

const RegisteredOp kStaticRegexReplace =
    Op("StaticRegexReplace", "input: string -> output: string")
        .Required<std::string>("pattern")
        .Required<std::string>("rewrite")
        .Optional("replace_global", true)
        .With(IndependentElements)
        .ShapeRule(ShapeOfTexts)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          HR_ASSIGN_OR_RETURN(const Regex regex, Compile(c.attr<std::string>("pattern")));
          return [regex, count = c.input(0).num_elements(), rewrite = c.attr<std::string>("rewrite"),
                  everywhere = c.attr<bool>("replace_global")](RunContext& run) {
            return Replace(run, count, *regex, rewrite, everywhere);
          };
        });

const RegisteredOp kRegexReplace =
    Op("RegexReplace", "input: string, pattern: string, rewrite: string -> output: string")
        .Optional("replace_global", true)
        .ShapeRule(ShapeOfTexts)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [last = std::make_unique<LastRegex>(), count = c.input(0).num_elements(),
                  everywhere = c.attr<bool>("replace_global")](RunContext& run) {
            const absl::StatusOr<Regex> regex = last->Get(*run.input<std::string>(1));
            return regex.ok() ? Replace(run, count, **regex, *run.input<std::string>(2), everywhere) : regex.status();
          };
        });

}  // namespace
}  // namespace hr::ops
