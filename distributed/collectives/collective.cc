#include "distributed/collectives/collective.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>

#include "absl/strings/str_split.h"
#include "core/fingerprint.h"

namespace hr::collectives {
namespace {

// MPI counts in ints, and no heartbeat is sent while it works on one piece.
constexpr int64_t kPieceBytes = 64 << 20;

template <class T>
void CopyDivided(const void* from, void* to, int64_t count, int64_t divisor) {
  const T factor = T{1} / static_cast<T>(divisor);
  const T* values = static_cast<const T*>(from);
  std::transform(values, values + count, static_cast<T*>(to), [factor](T x) { return x * factor; });
}

// The first line in which two ranks' terms differ.
std::string Difference(std::string_view first, std::string_view other, int rank) {
  const std::vector<std::string_view> ours = absl::StrSplit(first, '\n'), theirs = absl::StrSplit(other, '\n');
  const auto [a, b] = std::ranges::mismatch(ours, theirs);
  if (a == ours.begin()) {
    return absl::StrCat("rank 0 runs ", *a, ", but rank ", rank, " runs ", *b,
                        ". All ranks must run the same collectives in the same order");
  }
  return absl::StrCat("in ", ours[0], ", rank 0 has ", a != ours.end() ? *a : "nothing more", ", but rank ", rank,
                      " has ", b != theirs.end() ? *b : "nothing more");
}

}  // namespace

Terms Terms::Of(Kind kind, std::string name, std::vector<Item> items) {
  std::string text = name;
  for (const Item& item : items) {
    absl::StrAppend(&text, "\n'", item.label, "' as ", kind == Kind::kGather ? "rows of " : "", item.dtype,
                    kind == Kind::kGather ? item.shape.Sub(1) : item.shape);
  }
  const uint64_t fingerprint = Fingerprint64(text);
  return {kind, std::move(name), std::move(items), std::move(text), fingerprint};
}

std::shared_ptr<Collective> Collective::Begin(std::shared_ptr<const Terms> terms, uint64_t gpu, int ranks) {
  auto made = std::make_shared<Collective>();
  const int64_t rows = terms->kind == Kind::kGather ? terms->items[0].shape[0] : 0;
  made->offer_ = {terms->fingerprint, std::ssize(terms->text), rows, gpu};
  made->terms_ = std::move(terms);
  made->offers_.resize(ranks);
  made->steps_.emplace_back([self = made.get()](const Mpi& mpi) {
    return mpi.Check(mpi.iallgather(&self->offer_, sizeof(Offer), mpi.byte, self->offers_.data(), sizeof(Offer),
                                    mpi.byte, mpi.world, &self->request_));
  });
  made->steps_.emplace_back(std::bind_front(&Collective::Compare, made.get()));
  return made;
}

absl::StatusOr<std::shared_ptr<Collective>> Collective::Make(std::shared_ptr<const Terms> terms,
                                                             absl::Span<const void* const> inputs, int ranks) {
  std::shared_ptr<Collective> made = Begin(std::move(terms), /*gpu=*/0, ranks);
  HR_RETURN_IF_ERROR(made->Pack(inputs));
  return made;
}

std::shared_ptr<Collective> Collective::MakeOnGpu(std::shared_ptr<const Terms> terms, std::unique_ptr<GpuSide> gpu,
                                                  uint64_t identity, int ranks) {
  std::shared_ptr<Collective> made = Begin(std::move(terms), identity, ranks);
  made->gpu_ = std::move(gpu);
  return made;
}

absl::Status Collective::Pack(absl::Span<const void* const> inputs) {
  const std::vector<Terms::Item>& items = terms_->items;
  if (terms_->kind == Kind::kGather) {
    for (size_t i = 0; i < items.size(); ++i) {
      HR_ASSIGN_OR_RETURN(sent_.emplace_back(), Tensor::Borrow(items[i].dtype, items[i].shape, inputs[i]).Clone());
    }
    return absl::OkStatus();
  }
  int64_t total = 0;
  for (const Terms::Item& item : items) total += item.shape.num_elements();
  const DType dtype = items[0].dtype;
  HR_ASSIGN_OR_RETURN(sent_.emplace_back(), Tensor::Allocate(dtype, {total}));
  char* to = static_cast<char*>(sent_[0].raw());
  for (size_t i = 0; i < items.size(); ++i) {
    const int64_t count = items[i].shape.num_elements();
    if (terms_->kind == Kind::kMean) {
      (dtype == kFloat ? CopyDivided<float> : CopyDivided<double>)(inputs[i], to, count, std::ssize(offers_));
    } else if (count > 0) {
      std::memcpy(to, inputs[i], count * SizeOf(dtype));
    }
    to += count * SizeOf(dtype);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Collective::Advance(const Mpi& mpi) {
  for (;;) {
    HR_ASSIGN_OR_RETURN(const bool done, mpi.Done(request_));
    if (!done || has_errand()) return false;
    if (steps_.empty()) break;
    const Step step = std::move(steps_.front());
    steps_.pop_front();
    HR_RETURN_IF_ERROR(step(mpi));
  }
  sent_.clear();
  gpu_ = nullptr;
  return true;
}

absl::Status Collective::Compare(const Mpi& mpi) {
  if (std::ranges::count(offers_, offer_.fingerprint, &Offer::fingerprint) == mpi.size)
    return gpu_ != nullptr ? PlanOnGpu(mpi) : terms_->kind == Kind::kGather ? PlanGather(mpi) : PlanReduction(mpi);
  int64_t bytes = 0;
  for (const Offer& offer : offers_) bytes += offer.text_bytes;
  texts_.resize(bytes);
  steps_.emplace_back(std::bind_front(&Collective::Explain, this));
  return Gather(mpi, terms_->text.data(), texts_.data(), &Offer::text_bytes, 1);
}

absl::Status Collective::Explain(const Mpi& mpi) {
  const auto text = [&](int rank) { return std::string_view(texts_).substr(offsets_[rank], counts_[rank]); };
  int rank = 1;
  while (offers_[rank].fingerprint == offers_[0].fingerprint) ++rank;
  return Invalid("the ranks disagree on collective number ", number + 1, ": ", Difference(text(0), text(rank), rank));
}

void Collective::AddErrand(Errand errand) {
  steps_.emplace_back([this, errand = std::move(errand)](const Mpi&) {
    errand_ = errand;
    return absl::OkStatus();
  });
}

// All ranks have the same offers, and so choose alike. NCCL refuses ranks that share a GPU.
absl::Status Collective::PlanOnGpu(const Mpi& mpi) {
  Nccl::Gpus gpus;
  for (const Offer& offer : offers_) gpus.push_back(offer.gpu);
  if (const std::set distinct(gpus.begin(), gpus.end()); distinct.contains(0) || distinct.size() < gpus.size()) {
    AddErrand([this](Patience patience) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const std::vector<Tensor> downloads, gpu_->Download(patience));
      std::vector<const void*> inputs(downloads.size());
      std::ranges::transform(downloads, inputs.begin(), &Tensor::raw);
      return Pack(inputs);
    });
    steps_.emplace_back(std::bind_front(&Collective::PlanReduction, this));
    return absl::OkStatus();
  }
  if (!gpu_->nccl().Knows(gpus)) {
    if (mpi.rank == 0) {
      AddErrand([this](Patience) -> absl::Status {
        HR_ASSIGN_OR_RETURN(id_, gpu_->nccl().NewId());
        return absl::OkStatus();
      });
    }
    steps_.emplace_back(
        [this](const Mpi& m) { return m.Check(m.ibcast(&id_, sizeof id_, m.byte, 0, m.world, &request_)); });
    AddErrand([this, gpus, rank = mpi.rank](Patience patience) { return gpu_->Connect(gpus, id_, rank, patience); });
  }
  AddErrand([this, gpus](Patience patience) { return gpu_->Exchange(gpus, patience); });
  results_ = gpu_->items();
  home_ = gpu_->queue();
  return absl::OkStatus();
}

// A broadcast is planned here too, and works in place.
absl::Status Collective::PlanReduction(const Mpi& mpi) {
  const Kind kind = terms_->kind;
  const DType dtype = sent_[0].dtype();
  Tensor all = sent_[0];
  if (kind != Kind::kBroadcast) {
    HR_ASSIGN_OR_RETURN(all, Tensor::Allocate(dtype, all.shape()));
  }
  for (int64_t offset = 0; const Terms::Item& item : terms_->items) {
    results_.push_back(all.View(item.shape, offset));
    offset += item.shape.num_elements();
  }
  const Mpi::Handle op = kind == Kind::kMin ? mpi.min : kind == Kind::kMax ? mpi.max : mpi.sum;
  const Mpi::Handle type = dtype == kFloat    ? mpi.float32
                           : dtype == kDouble ? mpi.float64
                           : dtype == kInt32  ? mpi.int32
                                              : mpi.int64;
  for (int64_t at = 0; at < all.num_bytes(); at += kPieceBytes) {
    const int bytes = static_cast<int>(std::min(kPieceBytes, all.num_bytes() - at));
    const char* from = static_cast<const char*>(sent_[0].raw()) + at;
    char* to = static_cast<char*>(all.raw()) + at;
    steps_.emplace_back([=, this](const Mpi& m) {
      return m.Check(kind == Kind::kBroadcast
                         ? m.ibcast(to, bytes, m.byte, 0, m.world, &request_)
                         : m.iallreduce(from, to, bytes / SizeOf(dtype), type, op, m.world, &request_));
    });
  }
  return absl::OkStatus();
}

absl::Status Collective::PlanGather(const Mpi& mpi) {
  int64_t rows = 0;
  for (const Offer& offer : offers_) rows += offer.rows;
  for (const Tensor& sent : sent_) {
    HR_ASSIGN_OR_RETURN(Tensor all, Tensor::Allocate(sent.dtype(), Shape(sent.shape()).Set(0, rows)));
    const int64_t row_bytes = sent.shape().Sub(1).num_elements() * SizeOf(sent.dtype());
    if (all.num_bytes() > 0) {
      steps_.emplace_back([this, from = sent.raw(), to = all.raw(), row_bytes](const Mpi& m) {
        return Gather(m, from, to, &Offer::rows, row_bytes);
      });
    }
    results_.push_back(std::move(all));
  }
  return absl::OkStatus();
}

// Each rank gives `unit` bytes times the `count` in its offer.
absl::Status Collective::Gather(const Mpi& mpi, const void* from, void* to, int64_t Offer::* count, int64_t unit) {
  counts_.clear();
  offsets_.clear();
  for (int64_t offset = 0; const Offer& offer : offers_) {
    const int64_t bytes = offer.*count * unit;
    HR_REQUIRE(offset + bytes <= std::numeric_limits<int>::max(), "the ranks together give 2 GiB or more to ", name(),
               ". Make it dense with convert_to_tensor");
    counts_.push_back(static_cast<int>(bytes));
    offsets_.push_back(static_cast<int>(offset));
    offset += bytes;
  }
  return mpi.Check(mpi.iallgatherv(from, counts_[mpi.rank], mpi.byte, to, counts_.data(), offsets_.data(), mpi.byte,
                                   mpi.world, &request_));
}

}  // namespace hr::collectives
