cmake_minimum_required(VERSION 3.22)
project(weir VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The type of build" FORCE)
endif()

find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  option(WEIR_TESTS "Build the tests, which need cmocka" OFF)
else()
  option(WEIR_TESTS "Build the tests, which need cmocka" ON)
endif()
option(WEIR_WERROR "Treat warnings as errors" OFF)
option(WEIR_LTO "Optimise the program as a whole, in release builds with GCC" ON)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/compiler.cmake)
include(cmake/libraries.cmake)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS
     runtime/*.c state/*.c operators/*.c connectors/*.c sql/*.c)
add_library(weir_engine STATIC ${engine_sources})
target_include_directories(weir_engine PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(weir_engine PUBLIC
                      weir::rdkafka weir::rocksdb weir::jansson weir::pcre2-8 weir::curl
                      weir::ssl weir::crypto Threads::Threads m)

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.c)
list(REMOVE_ITEM program_sources ${PROJECT_SOURCE_DIR}/cli/allocator.c)
if(program_sources)
  add_executable(weir ${program_sources})
  target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
  target_link_libraries(weir PRIVATE weir_engine)
  weir_use_mimalloc(weir)
  weir_optimise_together(weir weir_engine)
endif()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
