cmake_minimum_required(VERSION 3.22)
project(weir VERSION 0.1.0 LANGUAGES C)

option(WEIR_WERROR "Treat warnings as errors" OFF)
option(WEIR_TESTS "Build the tests" ON)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${WEIR_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_path(RDKAFKA_INCLUDE librdkafka/rdkafka.h REQUIRED)
find_library(RDKAFKA_LIBRARY rdkafka REQUIRED)
find_path(ROCKSDB_INCLUDE rocksdb/c.h REQUIRED)
find_library(ROCKSDB_LIBRARY rocksdb REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS
     runtime/*.c state/*.c operators/*.c connectors/*.c sql/*.c)
add_library(weir_engine STATIC ${engine_sources})
target_include_directories(weir_engine PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(weir_engine SYSTEM PUBLIC ${RDKAFKA_INCLUDE} ${ROCKSDB_INCLUDE})
target_link_libraries(weir_engine PUBLIC
                      ${RDKAFKA_LIBRARY} ${ROCKSDB_LIBRARY} ${JANSSON_LIBRARY} Threads::Threads m)

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cli/*.c)
if(program_sources)
  add_executable(weir ${program_sources})
  target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
  target_link_libraries(weir PRIVATE weir_engine)
endif()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
