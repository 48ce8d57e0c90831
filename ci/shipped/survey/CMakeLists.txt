cmake_minimum_required(VERSION 3.16)
project(survey C)

add_library(survey survey.c)
target_link_libraries(survey PRIVATE ibverbs ${CMAKE_DL_LIBS})
if(WITH_FABRICS)
  target_compile_definitions(survey PRIVATE WITH_FABRICS)
  target_link_libraries(survey PRIVATE uct ucs fabric)
endif()

add_executable(open-probe open-probe.c)
target_link_libraries(open-probe PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS survey open-probe)
