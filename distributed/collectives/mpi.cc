#include "distributed/collectives/mpi.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/str_split.h"

namespace hr::collectives {
namespace {

constexpr char kLibrary[] = "libmpi.so.40";

// The library must be the one that goes with the launcher, and the loader's own choice may be another.
std::string FindLibrary() {
  if (const char* chosen = std::getenv("HEADRACE_MPI_LIBRARY"); chosen != nullptr && *chosen != 0) return chosen;
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(path != nullptr ? path : "", ':', absl::SkipEmpty())) {
    std::error_code missing;
    const std::filesystem::path launcher = canonical(std::filesystem::path(folder) / "mpirun", missing);
    if (missing) continue;
    for (const char* libraries : {"lib", "lib64"}) {
      const std::filesystem::path library = launcher.parent_path().parent_path() / libraries / kLibrary;
      if (exists(library, missing)) return library;
    }
    break;
  }
  return kLibrary;
}

}  // namespace

absl::StatusOr<Mpi> Mpi::Load() {
  const std::string path = FindLibrary();
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return absl::NotFoundError(absl::StrCat("cannot load Open MPI: ", dlerror(),
                                            ". Put its mpirun on PATH, or give the ", "path of its ", kLibrary,
                                            " in HEADRACE_MPI_LIBRARY"));
  }
  const char* missing = nullptr;
  const auto find = [&]<class T>(T& pointer, const char* name) {
    pointer = reinterpret_cast<T>(dlsym(library, name));
    if (pointer == nullptr && missing == nullptr) missing = name;
  };
  Mpi mpi = {};
  find(mpi.world, "ompi_mpi_comm_world");
  find(mpi.errors_return, "ompi_mpi_errors_return");
  find(mpi.byte, "ompi_mpi_byte");
  find(mpi.float32, "ompi_mpi_float");
  find(mpi.float64, "ompi_mpi_double");
  find(mpi.int32, "ompi_mpi_int32_t");
  find(mpi.int64, "ompi_mpi_int64_t");
  find(mpi.sum, "ompi_mpi_op_sum");
  find(mpi.min, "ompi_mpi_op_min");
  find(mpi.max, "ompi_mpi_op_max");
  find(mpi.initialized, "MPI_Initialized");
  find(mpi.init_thread, "MPI_Init_thread");
  find(mpi.finalize, "MPI_Finalize");
  find(mpi.comm_rank, "MPI_Comm_rank");
  find(mpi.comm_size, "MPI_Comm_size");
  find(mpi.comm_set_errhandler, "MPI_Comm_set_errhandler");
  find(mpi.error_string, "MPI_Error_string");
  find(mpi.test, "MPI_Test");
  find(mpi.cancel, "MPI_Cancel");
  find(mpi.isend, "MPI_Isend");
  find(mpi.irecv, "MPI_Irecv");
  find(mpi.ibcast, "MPI_Ibcast");
  find(mpi.iallreduce, "MPI_Iallreduce");
  find(mpi.iallgather, "MPI_Iallgather");
  find(mpi.iallgatherv, "MPI_Iallgatherv");
  if (missing != nullptr) return absl::NotFoundError(absl::StrCat(path, " is not Open MPI: it has no ", missing));
  return mpi;
}

absl::Status Mpi::Initialize() {
  constexpr int kSerialized = 2;
  int taken = 0, granted = 0;
  initialized(&taken);
  if (taken != 0) return absl::FailedPreconditionError("another library, such as mpi4py, already uses MPI");
  if (init_thread(nullptr, nullptr, kSerialized, &granted) != 0 || granted < kSerialized)
    return absl::FailedPreconditionError("Open MPI could not start with support for threads");
  HR_RETURN_IF_ERROR(Check(comm_set_errhandler(world, errors_return)));
  HR_RETURN_IF_ERROR(Check(comm_rank(world, &rank)));
  return Check(comm_size(world, &size));
}

absl::Status Mpi::Check(int code) const {
  if (code == 0) return absl::OkStatus();
  std::array<char, 1024> text = {};
  int length = 0;
  error_string(code, text.data(), &length);
  return absl::UnavailableError(absl::StrCat("MPI failed on rank ", rank, ": ", text.data()));
}

absl::StatusOr<bool> Mpi::Done(Handle& request) const {
  if (request == nullptr) return true;
  int done = 0;
  const absl::Status status = Check(test(&request, &done, nullptr));
  if (done != 0 || !status.ok()) request = nullptr;
  HR_RETURN_IF_ERROR(status);
  return done != 0;
}

}  // namespace hr::collectives
