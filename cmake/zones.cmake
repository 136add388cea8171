# Builds the time zones into the engine, as the table that runtime/types/zone_files.h declares, so
# that a job means the same on every machine. They are compiled from tzdata.zi, which has every name
# even where a distribution leaves out the older ones' files.
# Included, this file adds the rule; run as a script, it is that rule.

set(java_zones ${CMAKE_CURRENT_LIST_DIR}/java_zones.zi)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  find_file(tzdata tzdata.zi PATH_SUFFIXES share/zoneinfo NO_CACHE)
  find_program(zic zic PATHS /usr/sbin NO_CACHE)
  if(NOT tzdata OR NOT zic)
    message(FATAL_ERROR "Cannot find share/zoneinfo/tzdata.zi and zic. Install tzdata, name its "
                        "prefix in CMAKE_PREFIX_PATH, or run `make`, which installs it.")
  endif()
  message(STATUS "Using ${tzdata}")
  set(source ${PROJECT_BINARY_DIR}/zone_files.c)
  add_custom_command(OUTPUT ${source} DEPENDS ${tzdata} ${java_zones} ${CMAKE_CURRENT_LIST_FILE}
                     COMMAND ${CMAKE_COMMAND} -Dsource=${source} -Dtzdata=${tzdata} -Dzic=${zic}
                             -P ${CMAKE_CURRENT_LIST_FILE}
                     COMMENT "Embedding the time zones" VERBATIM)
  target_sources(weir_engine PRIVATE ${source})
  return()
endif()

set(folder ${source}.zones)
file(REMOVE_RECURSE ${folder})
# Older versions of zic get some zones wrong in the slim form.
execute_process(COMMAND ${zic} -b fat -d ${folder} ${tzdata} ${java_zones}
                COMMAND_ERROR_IS_FATAL ANY)

file(WRITE ${source}.part "#include \"runtime/types/zone_files.h\"\n\n")
set(rows "")
file(GLOB_RECURSE names RELATIVE ${folder} ${folder}/*)
list(SORT names)
foreach(name ${names})
  file(MD5 ${folder}/${name} digest) # The names of one zone share its bytes.
  if(NOT DEFINED size_${digest})
    file(SIZE ${folder}/${name} size_${digest})
    file(READ ${folder}/${name} bytes HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
    file(APPEND ${source}.part "static const char zone_${digest}[] = \"${bytes}\";\n")
  endif()
  string(APPEND rows "    {\"${name}\", {zone_${digest}, ${size_${digest}}}},\n")
endforeach()
list(LENGTH names count)
file(APPEND ${source}.part "\nconst weir_zone_file weir_zone_files[] = {\n${rows}};\n"
                           "const size_t weir_zone_file_count = ${count};\n")
file(RENAME ${source}.part ${source})
file(REMOVE_RECURSE ${folder})
