# Open MPI, for the tests of headrace.distribute and for `./dev bench scaling`. The build needs none of it.
name: mpi
channels:
  - conda-forge
dependencies:
  - openmpi=5.0
