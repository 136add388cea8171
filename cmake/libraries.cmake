# Finds the libraries: in CMAKE_PREFIX_PATH first, then the system's. Each becomes weir::NAME.

find_package(Threads REQUIRED)

function(weir_find_library name header package)
  # Not cached, so that headers and libraries follow a change of prefix together.
  find_path(include ${header} NO_CACHE)
  find_library(library ${name} NO_CACHE)
  if(NOT include OR NOT library)
    message(FATAL_ERROR "Cannot find lib${name} with ${header}. Install ${package}, name its "
                        "prefix in CMAKE_PREFIX_PATH, or run `make`, which installs it.")
  endif()
  message(STATUS "Using ${library}")
  add_library(weir::${name} UNKNOWN IMPORTED)
  set_target_properties(weir::${name} PROPERTIES
                        IMPORTED_LOCATION ${library} INTERFACE_INCLUDE_DIRECTORIES ${include})
endfunction()

weir_find_library(rdkafka librdkafka/rdkafka.h librdkafka-dev)
weir_find_library(rocksdb rocksdb/c.h librocksdb-dev)
get_target_property(rocksdb_include weir::rocksdb INTERFACE_INCLUDE_DIRECTORIES)
file(STRINGS ${rocksdb_include}/rocksdb/version.h rocksdb_version
     REGEX "^#define ROCKSDB_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM rocksdb_version REPLACE "[^0-9]" "")
list(JOIN rocksdb_version . rocksdb_version)
set_property(SOURCE state/keyed/version.c PROPERTY COMPILE_DEFINITIONS
             WEIR_ROCKSDB_VERSION="${rocksdb_version}")
weir_find_library(jansson jansson.h libjansson-dev)
weir_find_library(pcre2-8 pcre2.h libpcre2-dev)
weir_find_library(curl curl/curl.h libcurl4-openssl-dev)
weir_find_library(crypto openssl/evp.h libssl-dev)
weir_find_library(ssl openssl/ssl.h libssl-dev)
weir_find_library(z zlib.h zlib1g-dev)
weir_find_library(expat expat.h libexpat1-dev)

if(PROJECT_IS_TOP_LEVEL)
  weir_find_library(microhttpd microhttpd.h libmicrohttpd-dev)
endif()

# A sanitizer brings an allocator of its own.
if(PROJECT_IS_TOP_LEVEL AND NOT WEIR_SANITIZE)
  weir_find_library(mimalloc mimalloc.h libmimalloc-dev)
endif()

# For programs only: a library leaves the choice of allocator to its host.
function(weir_use_mimalloc program)
  if(TARGET weir::mimalloc)
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cli/allocator.c)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(${program} PRIVATE WEIR_MIMALLOC)
    target_link_libraries(${program} PRIVATE weir::mimalloc)
  endif()
endfunction()
