// SPDX-License-Identifier: GPL-2.0
/* Build with -march=x86-64-v3. With an argument, it goes on to an instruction of AVX-512. */

#include <immintrin.h>

int main(int argc, char **argv)
{
	__m256i squares = _mm256_mullo_epi32(_mm256_set1_epi32(argc), _mm256_set1_epi32(argc));
	__m256 x = _mm256_cvtepi32_ps(squares);

	if (argc > 1)
		asm volatile("vpxord %zmm0, %zmm0, %zmm0");
	return _mm256_cvtss_f32(_mm256_fmadd_ps(x, x, x)) != 2 || _pdep_u32(argc, 0xf0) != 0x10 ||
	       !__builtin_cpu_supports("avx2");
}
