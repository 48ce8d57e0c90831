cmake_minimum_required(VERSION 3.18)
project(squares CXX CUDA)

# The library and its function have the same name, so that one program can link two builds of it.
add_library(${NAME} squares.cu)
target_compile_definitions(${NAME} PRIVATE NAME=${NAME})
install(TARGETS ${NAME})
