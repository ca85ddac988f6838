#include "distributed/collectives/mpi.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/str_split.h"
#include "distributed/collectives/library.h"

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
  Library library(path.c_str());
  if (!library.is_loaded()) {
    return absl::NotFoundError(absl::StrCat("cannot load Open MPI: ", dlerror(),
                                            ". Put its mpirun on PATH, or give the ", "path of its ", kLibrary,
                                            " in HEADRACE_MPI_LIBRARY"));
  }
  Mpi mpi = {};
  library.Find(mpi.world, "ompi_mpi_comm_world");
  library.Find(mpi.errors_return, "ompi_mpi_errors_return");
  library.Find(mpi.byte, "ompi_mpi_byte");
  library.Find(mpi.float32, "ompi_mpi_float");
  library.Find(mpi.float64, "ompi_mpi_double");
  library.Find(mpi.int32, "ompi_mpi_int32_t");
  library.Find(mpi.int64, "ompi_mpi_int64_t");
  library.Find(mpi.sum, "ompi_mpi_op_sum");
  library.Find(mpi.min, "ompi_mpi_op_min");
  library.Find(mpi.max, "ompi_mpi_op_max");
  library.Find(mpi.initialized, "MPI_Initialized");
  library.Find(mpi.init_thread, "MPI_Init_thread");
  library.Find(mpi.finalize, "MPI_Finalize");
  library.Find(mpi.comm_rank, "MPI_Comm_rank");
  library.Find(mpi.comm_size, "MPI_Comm_size");
  library.Find(mpi.comm_set_errhandler, "MPI_Comm_set_errhandler");
  library.Find(mpi.error_string, "MPI_Error_string");
  library.Find(mpi.test, "MPI_Test");
  library.Find(mpi.cancel, "MPI_Cancel");
  library.Find(mpi.isend, "MPI_Isend");
  library.Find(mpi.irecv, "MPI_Irecv");
  library.Find(mpi.ibcast, "MPI_Ibcast");
  library.Find(mpi.iallreduce, "MPI_Iallreduce");
  library.Find(mpi.iallgather, "MPI_Iallgather");
  library.Find(mpi.iallgatherv, "MPI_Iallgatherv");
  if (library.missing() != nullptr)
    return absl::NotFoundError(absl::StrCat(path, " is not Open MPI: it has no ", library.missing()));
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
