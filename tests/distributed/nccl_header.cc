// Where the CUDA toolkit has an nccl.h, this compiles only if our declarations agree with it.
#if __has_include(<nccl.h>)
#include <nccl.h>

#include <type_traits>

#include "distributed/collectives/nccl_calls.h"

namespace {

using Calls = hr::collectives::NcclCalls;

// Whether values of the two types are passed alike.
template <class A, class B>
constexpr bool kAlike = sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>;
template <class R, class... As, class S, class... Bs>
constexpr bool kAlike<R (*)(As...), S (*)(Bs...)> = kAlike<R, S> && (kAlike<As, Bs> && ...);

#define HR_SAME_CALL(ours, theirs) static_assert(kAlike<decltype(Calls::ours), decltype(&(theirs))>)
HR_SAME_CALL(get_version, ncclGetVersion);
HR_SAME_CALL(get_error_string, ncclGetErrorString);
HR_SAME_CALL(get_last_error, ncclGetLastError);
HR_SAME_CALL(get_unique_id, ncclGetUniqueId);
HR_SAME_CALL(comm_init_rank_config, ncclCommInitRankConfig);
HR_SAME_CALL(comm_get_async_error, ncclCommGetAsyncError);
HR_SAME_CALL(comm_abort, ncclCommAbort);
HR_SAME_CALL(all_reduce, ncclAllReduce);
HR_SAME_CALL(broadcast, ncclBroadcast);

static_assert(std::array<int, 11>{Calls::kSuccess, Calls::kInProgress, Calls::kUint8, Calls::kInt32, Calls::kInt64,
                                  Calls::kFloat, Calls::kDouble, Calls::kSum, Calls::kMax, Calls::kMin, Calls::kMean} ==
              std::array<int, 11>{ncclSuccess, ncclInProgress, ncclUint8, ncclInt32, ncclInt64, ncclFloat32,
                                  ncclFloat64, ncclSum, ncclMax, ncclMin, ncclAvg});
constexpr ncclConfig_t kConfig = NCCL_CONFIG_INITIALIZER;
static_assert(Calls::Config().magic == kConfig.magic && Calls::kOldestVersion == NCCL_VERSION(2, 14, 0));
static_assert(offsetof(Calls::Config, version) == offsetof(ncclConfig_t, version) &&
              offsetof(Calls::Config, blocking) == offsetof(ncclConfig_t, blocking));

}  // namespace
#endif
