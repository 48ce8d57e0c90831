# A superbuild of the stack. The folder GIVEN has each library's archive and the script that builds it.
cmake_minimum_required(VERSION 3.24)
project(superbuild LANGUAGES NONE)
include(ExternalProject)

set(root ${CMAKE_BINARY_DIR}/root)
foreach(name rdma-core ucx libfabric)
    ExternalProject_Add(${name}
        URL ${GIVEN}/${name}/source.tar
        BUILD_IN_SOURCE ON
        CONFIGURE_COMMAND ""
        BUILD_COMMAND sh -e ${GIVEN}/${name}/build.sh ${root} ${root}
        INSTALL_COMMAND ""
    )
endforeach()
add_dependencies(ucx rdma-core)
add_dependencies(libfabric rdma-core)
