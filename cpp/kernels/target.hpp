// What a kernel file needs before it switches instruction set.
//
// The whole build uses baseline flags. A kernel enables its instructions for one region only, in
// which everything has internal linkage, so the linker can never hand that code to an older CPU.
// Every header that the kernel body uses is therefore included here, outside the region.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/kernel.hpp"
#include "kernels/level_kernels.hpp"

#if defined(__x86_64__) || defined(_M_X64)
#define FASTREG_X86 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define FASTREG_ARM64 1
#endif

// Builds the AVX-512 kernel on SIMDe's AVX2 versions of its instructions, to test it anywhere.
#ifndef FASTREG_EMULATE_AVX512
#define FASTREG_EMULATE_AVX512 0
#endif

#define FASTREG_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define FASTREG_BEGIN_TARGET(features) \
  FASTREG_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FASTREG_END_TARGET FASTREG_PRAGMA(clang attribute pop)
#define FASTREG_UNROLL FASTREG_PRAGMA(unroll)
#elif defined(__GNUC__)
#define FASTREG_BEGIN_TARGET(features) \
  FASTREG_PRAGMA(GCC push_options) FASTREG_PRAGMA(GCC target(features))
#define FASTREG_END_TARGET FASTREG_PRAGMA(GCC pop_options)
#define FASTREG_UNROLL FASTREG_PRAGMA(GCC unroll 32)
#else
#define FASTREG_BEGIN_TARGET(features)
#define FASTREG_END_TARGET
#define FASTREG_UNROLL
#endif

namespace fastreg {
extern const Kernel kAvx512Kernel, kAvx2Kernel, kNeonKernel, kPortableKernel;
}
