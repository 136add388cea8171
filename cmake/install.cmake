# What `cmake --install` and CPack deliver. The result can be moved to any prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The private copies of the libraries go to lib/weir, where only Weir looks.
set(private_libdir ${CMAKE_INSTALL_LIBDIR}/weir)
file(RELATIVE_PATH bin_to_private ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/weir)
set_target_properties(weir PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_private})
set_target_properties(weir_library PROPERTIES INSTALL_RPATH $ORIGIN/weir)

install(TARGETS weir)
install(TARGETS weir_library EXPORT weir INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET weir_private_libraries)
  install(DIRECTORY ${private_dir}/ DESTINATION ${private_libdir} USE_SOURCE_PERMISSIONS
          PATTERN symbols.txt EXCLUDE)
  install(CODE "set(command [[${isolate};bind;${private_dir}]])
                set(program [[${CMAKE_INSTALL_BINDIR}/weir]])")
  install(CODE [[cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
                 execute_process(COMMAND ${command} "$ENV{DESTDIR}${program}"
                                 COMMAND_ERROR_IS_FATAL ANY)]])
endif()
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
install(TARGETS weir_module EXPORT weir)
install(DIRECTORY runtime state operators connectors sql engine
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weir/internal FILES_MATCHING PATTERN *.h)
install(DIRECTORY DESTINATION ${private_libdir}/modules)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)

# The program prints its own manual page and completions.
function(weir_install_printed path)
  set(printed ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  list(JOIN ARGN " " words)
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:weir>\" ${words}
                                OUTPUT_FILE \"${printed}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${printed} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

weir_install_printed(man/man1/weir.1 manual)
weir_install_printed(bash-completion/completions/weir completion bash)
weir_install_printed(zsh/site-functions/_weir completion zsh)
weir_install_printed(fish/vendor_completions.d/weir.fish completion fish)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(EXPORT weir NAMESPACE weir:: FILE weir-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weir-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package weir weir-module)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
