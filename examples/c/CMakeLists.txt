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

# The program that loads it has the library's functions, so it needs only the header.
add_library(sql_function MODULE sql_function.c)
target_include_directories(sql_function PRIVATE
                           $<TARGET_PROPERTY:weir::weir,INTERFACE_INCLUDE_DIRECTORIES>)
