# Every tests/unit/**/NAME_test.c is a cmocka program, built as the target NAME_test.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.c sim/*.c)
add_library(weir_test_support STATIC ${support_sources})
target_link_libraries(weir_test_support PUBLIC weir_engine ${CMOCKA_LIBRARY})
target_compile_definitions(weir_test_support PUBLIC WEIR_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weir_test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()
