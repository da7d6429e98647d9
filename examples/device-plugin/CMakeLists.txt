cmake_minimum_required(VERSION 3.22)
project(device_plugin C)

# With an installed package. Through FetchContent, the same two functions are there.
find_package(opconform REQUIRED)

opconform_add_plugin(device_plugin plugin.c)

enable_testing()
opconform_add_test(relu PLUGIN device_plugin ARGS --op Relu)
