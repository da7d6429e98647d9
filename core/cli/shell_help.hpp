// The man page and the shells' completions, made from the command line's own definition.
#pragma once

#include <string>

#include <CLI/CLI.hpp>

namespace opconform::cli {

/// In roff.
std::string man_page(const CLI::App& program);

/// `shell` is bash, zsh or fish.
std::string completion_script(const CLI::App& program, const std::string& shell);

}  // namespace opconform::cli
