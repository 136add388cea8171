# Copied elsewhere, this folder builds against an installed Weir.
cmake_minimum_required(VERSION 3.22)
project(weir_module_examples C)

if(NOT TARGET weir::module)
  find_package(weir REQUIRED)
endif()

# A module's file is named for what it defines: connector-range.so has the connector 'range'.
foreach(module function-vowel_count format-pairs connector-range)
  add_library(${module} MODULE ${module}.c)
  set_target_properties(${module} PROPERTIES PREFIX "")
  target_link_libraries(${module} PRIVATE weir::module)
endforeach()

add_executable(running_total running_total.c)
target_link_libraries(running_total PRIVATE weir::module weir::weir)
