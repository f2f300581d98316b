# nvcc's host code is linked as it is. Its PTX becomes C, and runtime/ stands in for cudart.
enable_language(C)

# RELCORE_KEPT_KERNELS names a folder with another build's kernels.ptx and kernels.cu.o.
set(kept "$ENV{RELCORE_KEPT_KERNELS}")
if(kept)
  set(host_code "${kept}/kernels.cu.o")
  configure_file("${kept}/kernels.ptx" kernels.ptx COPYONLY)
  set_target_properties(cuda_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  set(host_code $<TARGET_OBJECTS:cuda_kernels>)
  target_compile_options(cuda_kernels PRIVATE --keep "--keep-dir=${CMAKE_CURRENT_BINARY_DIR}")
endif()
file(GLOB translator CONFIGURE_DEPENDS ptx/*.py)
add_custom_command(
  OUTPUT kernels.c
  COMMAND "${Python_EXECUTABLE}" -B -m emulator.ptx "${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx"
          "${CMAKE_CURRENT_BINARY_DIR}/kernels.c"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/.."
  DEPENDS ${host_code} ${translator})
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/kernels.c" PROPERTIES
  COMPILE_OPTIONS "-w;-O1;-fno-strict-aliasing;-fwrapv;-ffp-contract=off;-mfma;-mf16c")

set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-std=c++20;-Wall;-Wextra;-Werror>")
link_directories("${TORCH_ROOT}/lib")

file(GLOB card_sources CONFIGURE_DEPENDS card/*.cpp)
add_library(emulated_card SHARED ${card_sources})
target_include_directories(emulated_card PUBLIC .)
target_include_directories(emulated_card SYSTEM PRIVATE "${torch_include}")
target_compile_options(emulated_card PRIVATE -O1)
target_link_libraries(emulated_card PUBLIC torch_cpu c10)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(emulated_kernels SHARED ${runtime_sources} kernels.c ${host_code})
target_include_directories(emulated_kernels SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(emulated_kernels PRIVATE emulated_card)
target_link_options(emulated_kernels PRIVATE LINKER:-Bsymbolic,--no-undefined)
set_target_properties(emulated_kernels PROPERTIES LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
