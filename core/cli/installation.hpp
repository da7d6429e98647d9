// The files that come with the program, found from its own path so that the tree can be moved.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace opconform::cli {

std::filesystem::path program_path();
std::filesystem::path worker_path();
/// The twin of the program that links protobuf.
std::filesystem::path onnx_program_path();
/// The twin that has `audit`, `bench`, `fuzz` and `probe`.
std::filesystem::path tools_program_path();
/// Becomes the twin, with this command line. If the twin is missing, the error gives `remedy`.
[[noreturn]] void hand_over(const std::filesystem::path& twin, std::vector<std::string> words,
                            const std::string& remedy);
/// "cases", "benchmarks", "sweeps", "examples" or "profiles"
std::filesystem::path bundled_data(const std::string& name);

/// Bundled plugins in Python. The worker finds them, by these names.
inline constexpr std::array<std::string_view, 4> python_backends{"jax", "mnn", "openvino", "torch"};

/// Whether or not there is such a plugin.
std::filesystem::path bundled_plugin(const std::string& name);
/// Of the shared libraries.
std::vector<std::string> bundled_plugin_names();

}  // namespace opconform::cli
