// Chooses a kernel on first use.
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/target.hpp"

#if FASTREG_X86 && defined(_MSC_VER)
#include <intrin.h>
#endif

namespace fastreg {
namespace {

std::atomic<const Kernel*> chosen = nullptr;

#if FASTREG_X86 && defined(_MSC_VER)
// The CPU must have the instructions, and the system must save their registers.
bool supports(int leaf7_bit, unsigned registers) {
  constexpr int kFmaAndXsave = 1 << 12 | 1 << 27;
  int leaf1[4], leaf7[4];
  __cpuid(leaf1, 1);
  __cpuidex(leaf7, 7, 0);
  return (leaf1[2] & kFmaAndXsave) == kFmaAndXsave && (leaf7[1] >> leaf7_bit & 1) &&
         (_xgetbv(0) & registers) == registers;
}
bool has_avx2() { return supports(5, 0x06); }
bool has_avx512() { return has_avx2() && supports(16, 0xe6); }
#elif FASTREG_X86
// These also check that the system saves the registers.
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool has_avx512() {
  return has_avx2() && (FASTREG_EMULATE_AVX512 || __builtin_cpu_supports("avx512f"));
}
#endif

}  // namespace

std::vector<const Kernel*> available_kernels() {
  std::vector<const Kernel*> kernels;
#if FASTREG_X86
  if (has_avx512()) kernels.push_back(&kAvx512Kernel);
  if (has_avx2()) kernels.push_back(&kAvx2Kernel);
#elif FASTREG_ARM64
  kernels.push_back(&kNeonKernel);
#endif
  kernels.push_back(&kPortableKernel);
  return kernels;
}

void use_kernel(const char* name) {
  std::string names;
  for (const Kernel* candidate : available_kernels()) {
    if (!name || !*name || std::string(name) == candidate->name) {
      chosen = candidate;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(candidate->name);
  }
  throw std::runtime_error("FASTREG_KERNEL asks for '" + std::string(name) +
                           "', but the kernels that run on this CPU are: " + names + ".");
}

const Kernel& kernel() {
  if (!chosen.load(std::memory_order_acquire)) use_kernel(std::getenv("FASTREG_KERNEL"));
  return *chosen.load(std::memory_order_acquire);
}

const LevelKernels& level_kernels() {
#if FASTREG_X86 || FASTREG_ARM64
  if (&kernel() != &kPortableKernel) return kVectorLevelKernels;
#endif
  return kPortableLevelKernels;
}

}  // namespace fastreg
