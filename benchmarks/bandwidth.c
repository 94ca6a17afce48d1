/* The machine's memory bandwidth. It answers each line of its input with the seconds that a byte takes.
 *
 * The loop is STREAM's add, on huge pages, with ordinary stores and with those that bypass the cache. The faster
 * counts. As in STREAM, the bytes are those that the loop names, and not those that the cache also fetches.
 */
#include <immintrin.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { COUNT = 1 << 25, LANES = 8, HUGE_PAGE = 2 << 20, REPEATS = 5 };

static float *filled(float value) {
    float *array = aligned_alloc(HUGE_PAGE, COUNT * sizeof *array);
    if (!array) exit(EXIT_FAILURE);
    madvise(array, COUNT * sizeof *array, MADV_HUGEPAGE);
    for (int i = 0; i < COUNT; i++) array[i] = value;
    return array;
}

static double time_add(float *sum, const float *a, const float *b, int bypasses_cache) {
    double start = omp_get_wtime();
#pragma omp parallel for
    for (int i = 0; i < COUNT; i += LANES) {
        __m256 lanes = _mm256_add_ps(_mm256_load_ps(a + i), _mm256_load_ps(b + i));
        if (bypasses_cache)
            _mm256_stream_ps(sum + i, lanes);
        else
            _mm256_store_ps(sum + i, lanes);
    }
    return omp_get_wtime() - start;
}

int main(void) {
    float *sum = filled(0), *a = filled(1), *b = filled(2);
    for (char line[100]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        double best = INFINITY;
        for (int i = 0; i < 2 * REPEATS; i++) best = fmin(best, time_add(sum, a, b, i % 2));
        if (sum[0] != 3 || sum[COUNT - 1] != 3) return EXIT_FAILURE;
        printf("%g\n", best / (3.0 * COUNT * sizeof *sum));
    }
}
