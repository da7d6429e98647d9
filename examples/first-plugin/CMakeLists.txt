cmake_minimum_required(VERSION 3.16)
project(first_plugin C)

# A plugin needs only the header, and links to nothing of opconform's.
add_library(first_plugin MODULE plugin.c)
target_include_directories(first_plugin PRIVATE include)
target_compile_features(first_plugin PRIVATE c_std_99)
set_target_properties(first_plugin PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
# A missing symbol then stops the build, and not the first run.
target_link_options(first_plugin PRIVATE "LINKER:-z,defs")
