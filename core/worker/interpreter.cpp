#include "core/worker/interpreter.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <unistd.h>

#include "core/worker/loader.hpp"
#include "core/worker/plugin.hpp"

namespace opconform::worker {
namespace {

std::string default_python() {
  const char* chosen = std::getenv("OPCONFORM_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

// python/opconform/_start.py reads these.
std::vector<std::string> start_words(const HostLink& host, const wire::Open& opening) {
  const auto package = python_package();
  if (!package) {
    throw NotLoaded(
        "this worker was built without support for Python plugins, or the package opconform-python "
        "is not installed");
  }
  const auto [input, output] = host.inheritable_descriptors();
  std::vector<std::string> words{"-u",
                                 *package / "_start.py",
                                 std::to_string(wire::protocol_version),
                                 std::to_string(input),
                                 std::to_string(output),
                                 std::to_string(opening.thread_hint),
                                 opening.wants_hash ? "1" : "0",
                                 opening.path};
  for (const wire::Option& option : opening.options)
    words.push_back(option.key + "=" + option.value);
  return words;
}

}  // namespace

void become_python(std::string python, const HostLink& host, const wire::Open& opening) {
  if (python.empty()) python = default_python();
  std::vector<std::string> words = start_words(host, opening);
  std::vector<char*> arguments{python.data()};
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // NumPy's BLAS and most frameworks would otherwise start a thread for each core, in each worker.
  setenv("OMP_NUM_THREADS", std::to_string(opening.thread_hint).c_str(), 0);
  execvp(python.c_str(), arguments.data());
  throw NotLoaded("cannot start " + python + ": " + std::strerror(errno) +
                  "; name an interpreter with --python");
}

}  // namespace opconform::worker
