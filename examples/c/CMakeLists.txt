# Copied elsewhere, this folder builds against an installed Weir.
cmake_minimum_required(VERSION 3.22)
project(weir_examples C)

if(NOT TARGET weir::weir)
  find_package(weir REQUIRED)
endif()

foreach(example windowed_count sessions fraud custom_trigger rules)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE weir::weir)
endforeach()
