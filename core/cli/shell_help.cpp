#include "core/cli/shell_help.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform::cli {
namespace {

std::vector<const CLI::App*> commands_of(const CLI::App& program) {
  return program.get_subcommands({});
}

std::vector<const CLI::Option*> flags_of(const CLI::App& command) {
  return command.get_options([](const CLI::Option* option) { return option->nonpositional(); });
}

bool takes_value(const CLI::Option& option) { return option.get_items_expected_max() > 0; }

// CLI11 appends each validator's description after a colon.
std::string value_name(const CLI::Option& option) {
  const std::string name = option.get_type_name();
  return name.substr(0, name.find(':'));
}

std::string escaped(const std::string& text, const std::map<char, std::string>& replacements) {
  std::string result;
  for (const char c : text)
    result += replacements.contains(c) ? replacements.at(c) : std::string(1, c);
  return result;
}

// ---- The man page

// The zero-width start keeps a leading full stop from being read as a request.
std::string roff(const std::string& text) {
  return "\\&" + escaped(text, {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}});
}

std::string man_entry(const CLI::Option& option) {
  const std::string head = option.nonpositional()
                               ? fmt::format("\\fB{}\\fR \\fI{}\\fR", roff(option.get_name()),
                                             takes_value(option) ? roff(value_name(option)) : "")
                               : fmt::format("\\fI{}\\fR", roff(option.get_name(true)));
  return fmt::format(".TP\n{}\n{}\n", head, roff(option.get_description()));
}

// ---- Completions

std::string bash_completions(const CLI::App& program) {
  std::vector<std::string> names{"--help", "--version"};
  std::string cases;
  for (const CLI::App* command : commands_of(program)) {
    names.push_back(command->get_name());
    std::vector<std::string> flags;
    for (const CLI::Option* option : flags_of(*command)) flags.push_back(option->get_name());
    cases += fmt::format("    {}) words='{}' ;;\n", command->get_name(), fmt::join(flags, " "));
  }
  return fmt::format(R"(# shellcheck shell=bash
_opconform() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  # What is not an option is left to the shell, which completes file names.
  [[ $typed == -* ]] || words=
  ((COMP_CWORD > 1)) || words='{}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _opconform opconform
)",
                     cases, fmt::join(names, " "));
}

std::string zsh_text(const std::string& text) {
  return escaped(text, {{'\'', R"('\'')"}, {'[', "\\["}, {']', "\\]"}, {':', "\\:"}});
}

std::string zsh_completions(const CLI::App& program) {
  std::string commands;
  std::string cases;
  for (const CLI::App* command : commands_of(program)) {
    commands +=
        fmt::format("  '{}:{}'\n", command->get_name(), zsh_text(command->get_description()));
    cases += fmt::format("  {}) _arguments", command->get_name());
    for (const CLI::Option* option : flags_of(*command)) {
      cases += fmt::format(" \\\n    '*{}[{}]{}'", option->get_name(),
                           zsh_text(option->get_description()),
                           takes_value(*option) ? ":value:_files" : "");
    }
    cases += " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef opconform
local -a commands=(
{})
if ((CURRENT == 2)); then
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     commands, cases);
}

std::string fish_completions(const CLI::App& program) {
  const auto quoted = [](const std::string& text) {
    return "'" + escaped(text, {{'\'', "\\'"}, {'\\', "\\\\"}}) + "'";
  };
  std::string script;
  for (const CLI::App* command : commands_of(program)) {
    script += fmt::format("complete -c opconform -n __fish_use_subcommand -f -a {} -d {}\n",
                          command->get_name(), quoted(command->get_description()));
    for (const CLI::Option* option : flags_of(*command)) {
      script +=
          fmt::format("complete -c opconform -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                      command->get_name(), option->get_lnames().at(0),
                      takes_value(*option) ? " -r" : "", quoted(option->get_description()));
    }
  }
  return script;
}

}  // namespace

std::string man_page(const CLI::App& program) {
  std::string page = fmt::format(
      ".TH OPCONFORM 1 \"\" \"opconform {}\"\n"
      ".SH NAME\nopconform \\- conformance harness for neural-network operator backends\n"
      ".SH SYNOPSIS\n\\fBopconform\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n"
      ".SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      OPCONFORM_VERSION, roff(program.get_description()));
  for (const CLI::App* command : commands_of(program)) {
    page += fmt::format(".SS {}\n{}.\n", roff("opconform " + command->get_name()),
                        roff(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option != command->get_help_ptr()) page += man_entry(*option);
    }
  }
  return page + fmt::format(".SH EXIT STATUS\n{}\n.SH SEE ALSO\nThe manual, in {}.\n",
                            roff(program.get_footer()), "share/doc/opconform");
}

std::string completion_script(const CLI::App& program, const std::string& shell) {
  if (shell == "zsh") return zsh_completions(program);
  return shell == "fish" ? fish_completions(program) : bash_completions(program);
}

}  // namespace opconform::cli
