add_library(common INTERFACE)
target_include_directories(common INTERFACE .)
target_include_directories(common SYSTEM INTERFACE "${headers}")
target_compile_definitions(common INTERFACE TORCH_TARGET_VERSION=0x020b000000000000)
# As a flag, since CMake 3.25.1, Debian 12's, does not know that nvcc has this standard.
target_compile_options(common INTERFACE $<$<COMPILE_LANGUAGE:CXX,CUDA>:-std=c++20>)
target_link_directories(common INTERFACE "${TORCH_ROOT}/lib")
target_link_libraries(common INTERFACE torch_cpu)

set(host_flags -Wall -Wextra -Wno-psabi -fopenmp-simd -fno-math-errno -fno-trapping-math
               -ffp-contract=fast $<$<BOOL:${RELCORE_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  list(APPEND host_flags -Wno-pass-failed)  # `omp simd` is only a hint here
endif()
if(RELCORE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  list(APPEND host_flags ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(common INTERFACE ${sanitizers})
endif()
target_compile_options(common INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

file(GLOB portable_entries CONFIGURE_DEPENDS entries/*.cpp)
file(GLOB host_entries CONFIGURE_DEPENDS entries/host/*.cpp)

if(NOT cuda_left_out)
  # The portable entries once more, as CUDA. One unit parses CUB once, and cannot confuse the
  # host-device lambdas that several would share.
  list(TRANSFORM portable_entries REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  string(APPEND includes "#include \"backends/cuda/exports.cuh\"\n")
  file(CONFIGURE OUTPUT kernels.cu CONTENT "${includes}" @ONLY)
  add_library(cuda_kernels OBJECT "${CMAKE_CURRENT_BINARY_DIR}/kernels.cu")
  target_link_libraries(cuda_kernels PUBLIC common ${CMAKE_DL_LIBS})
  target_compile_definitions(cuda_kernels PRIVATE USE_CUDA)
  target_compile_options(cuda_kernels PRIVATE ${cuda_code_flags} --extended-lambda
                         --expt-relaxed-constexpr -Xcompiler=-Wall,-O1
                         "$<$<BOOL:${RELCORE_WERROR}>:--Werror=all-warnings;-Xcompiler=-Werror>")
  set_target_properties(cuda_kernels PROPERTIES CUDA_ARCHITECTURES "${cuda_targets}"
                                                CUDA_VISIBILITY_PRESET hidden)
endif()
if(RELCORE_EMULATOR)
  return()
endif()
if(NOT cuda_left_out)
  add_library(relcore_cuda SHARED)
  target_link_libraries(relcore_cuda PRIVATE cuda_kernels)
  target_link_options(relcore_cuda PRIVATE LINKER:--no-undefined)
  set_target_properties(relcore_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static
                                                CUDA_ARCHITECTURES "${cuda_targets}")
  install(TARGETS relcore_cuda LIBRARY DESTINATION relcore_native)
endif()

add_library(interface OBJECT library.cpp module.cpp)
# Only this much knows Python, so a build for another version compiles little again.
target_link_libraries(interface PUBLIC common PRIVATE Python::Module)
target_compile_options(interface PRIVATE -O1)  # nothing here is hot
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS
  "RELCORE_CUDA_ARCHITECTURES=\"${cuda_architectures}\"")
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/cuda_left_out.txt" CONTENT "${cuda_left_out}")
install(FILES "${PROJECT_BINARY_DIR}/cuda_left_out.txt" DESTINATION relcore_native)

# One module for each instruction set. Python loads only the one that the processor runs, so no
# wide instruction can leak into a narrower build.
set(flags_avx512 -march=x86-64-v4 -mtune=icelake-server)  # this tuning allows gathers
set(flags_avx2 -march=x86-64-v3)
set(variants ${RELCORE_CPU_VARIANTS})
if(variants MATCHES "^(NATIVE|ALL)$")
  set(variants "")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -march=native -dM -E -x c++ /dev/null
                    OUTPUT_VARIABLE macros ERROR_QUIET)
    if(RELCORE_CPU_VARIANTS STREQUAL "ALL")
      set(variants avx512 avx2)
    elseif(macros MATCHES "__AVX512VL__")
      set(variants avx512)
    elseif(macros MATCHES "__AVX2__")
      set(variants avx2)
    endif()
  endif()
  list(APPEND variants baseline)  # so that the build still runs on an older processor
endif()
foreach(variant IN LISTS variants)
  if(NOT variant MATCHES "^(avx512|avx2|baseline)$")
    message(FATAL_ERROR "RELCORE_CPU_VARIANTS takes NATIVE, ALL, avx512, avx2 or baseline, not '${variant}'")
  endif()
  add_library(${variant} MODULE ${portable_entries} ${host_entries})
  target_link_libraries(${variant} PRIVATE interface)
  target_compile_options(${variant} PRIVATE ${flags_${variant}})
  target_precompile_headers(${variant} PRIVATE backends/select.h ops/call.h)
  if(variant STREQUAL "baseline")  # what the entries share is compiled fewer times
    set_target_properties(${variant} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
  endif()
  set_target_properties(${variant} PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${variant}
                        PREFIX "" SUFFIX ".${Python_SOABI}${CMAKE_SHARED_MODULE_SUFFIX}")
  # A package of its own, so that the source folder relcore/ cannot shadow the binaries.
  install(TARGETS ${variant} LIBRARY DESTINATION relcore_native/${variant})
endforeach()
