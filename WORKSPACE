workspace(name = "headrace")

load("//third_party:cuda.bzl", "cuda_repository")
load("//third_party:dagre.bzl", "dagre_repository")
load("//third_party:other_python.bzl", "other_python_repository")
load("//third_party:repositories.bzl", "conda_repository", "offline_repositories")

offline_repositories()

conda_repository(
    name = "conda",
    build_file = "//third_party:conda.BUILD",
)

cuda_repository(
    name = "cuda",
    build_file = "//third_party:cuda.BUILD",
)

dagre_repository(name = "dagre")

other_python_repository(name = "other_python")
