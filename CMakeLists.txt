cmake_minimum_required(VERSION 3.18)
project(fastreg LANGUAGES CXX)

option(FASTREG_WERROR "Treat compiler warnings as errors" OFF)
option(FASTREG_EMULATE_AVX512 "Build the AVX-512 kernel on SIMDe, to test it with AVX2" OFF)
set(FASTREG_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
pybind11_add_module(_core ${sources})
target_include_directories(_core PRIVATE cpp)
target_link_libraries(_core PRIVATE Threads::Threads)

# Compensated sums need every operation rounded exactly as it is written.
if(MSVC)
  target_compile_options(_core PRIVATE /fp:precise /W3 /utf-8)
else()
  target_compile_options(_core PRIVATE -ffp-contract=off -fno-fast-math -fno-math-errno -Wall -Wextra)
  if(FASTREG_WERROR)
    target_compile_options(_core PRIVATE -Werror)
  endif()
  if(FASTREG_SANITIZE)
    target_compile_options(_core PRIVATE -fsanitize=${FASTREG_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(_core PRIVATE -fsanitize=${FASTREG_SANITIZE})
    # Optimising pybind11's instrumented templates takes minutes, and no row passes through them.
    file(GLOB bindings cpp/bindings/*.cpp)
    set_source_files_properties(${bindings} PROPERTIES COMPILE_OPTIONS -O0)
  endif()
endif()

if(FASTREG_EMULATE_AVX512)
  set_source_files_properties(cpp/kernels/avx512.cpp cpp/kernels/dispatch.cpp PROPERTIES
    COMPILE_OPTIONS "-DFASTREG_EMULATE_AVX512=1;-mavx2;-mfma;-Wno-psabi")
endif()

install(TARGETS _core LIBRARY DESTINATION fastreg)
