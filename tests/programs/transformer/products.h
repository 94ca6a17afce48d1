// The transformer's products of matrices, through cuBLAS and cuBLASLt.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <utility>

#include "model.h"

#define CHECK(call)                                                                     \
    do {                                                                                \
        if (int status = (call)) {                                                      \
            fprintf(stderr, "%s:%d: %s gives %d\n", __FILE__, __LINE__, #call, status); \
            exit(1);                                                                    \
        }                                                                               \
    } while (0)

inline cudaStream_t stream;
inline cublasHandle_t blas;
inline cublasLtHandle_t lt;

constexpr cublasOperation_t PLAIN = CUBLAS_OP_N, TRANSPOSED = CUBLAS_OP_T;
constexpr cublasLtMatmulPreferenceAttributes_t ALIGNMENTS[] = {
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};

struct Epilogue {
    cublasLtEpilogue_t kind = CUBLASLT_EPILOGUE_DEFAULT;
    const float *bias = nullptr, *auxiliary = nullptr;
};

// d = epilogue(op(a) op(b) + beta d), for matrices without gaps. d is m x n.
inline void matmul(int m, int n, int k, cublasOperation_t op_a, const float *a, cublasOperation_t op_b,
                   const float *b, float beta, float *d, Epilogue epilogue = {}) {
    cublasLtMatmulDescOpaque_t description;
    CHECK(cublasLtMatmulDescInit(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
        CHECK(cublasLtMatmulDescSetAttribute(&description, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, op_a);
    set(CUBLASLT_MATMUL_DESC_TRANSB, op_b);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue.kind);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, epilogue.bias);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, epilogue.auxiliary);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{m});

    auto layout = [](cublasOperation_t op, int rows, int columns) {
        if (op == TRANSPOSED) std::swap(rows, columns);
        cublasLtMatrixLayoutOpaque_t made;
        CHECK(cublasLtMatrixLayoutInit(&made, CUDA_R_32F, rows, columns, rows));
        return made;
    };
    auto a_layout = layout(op_a, m, k), b_layout = layout(op_b, k, n), d_layout = layout(PLAIN, m, n);

    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t best;
    int found;
    CHECK(cublasLtMatmulPreferenceInit(&preference));
    for (auto attribute : ALIGNMENTS) {
        uint32_t alignment = 16;
        CHECK(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &alignment, sizeof alignment));
    }
    CHECK(cublasLtMatmulAlgoGetHeuristic(lt, &description, &a_layout, &b_layout, &d_layout, &d_layout,
                                         &preference, 1, &best, &found));
    CHECK(found != 1);
    const float alpha = 1;
    CHECK(cublasLtMatmul(lt, &description, &alpha, a, &a_layout, b, &b_layout, &beta, d, &d_layout, d,
                         &d_layout, &best.algo, nullptr, 0, stream));
}

// A matrix for each head of each sequence, with a column for each position.
struct PerHead {
    float *first;
    int ld, stride;
};

// c = alpha op(a) op(b), for every head. c is m x POSITIONS.
inline void for_each_head(int m, int k, float alpha, cublasOperation_t op_a, PerHead a,
                          cublasOperation_t op_b, PerHead b, PerHead c) {
    const float beta = 0;
    CHECK(cublasSgemmStridedBatched(blas, op_a, op_b, m, POSITIONS, k, &alpha, a.first, a.ld, a.stride,
                                    b.first, b.ld, b.stride, &beta, c.first, c.ld, c.stride, ALL_HEADS));
}

// c = op(a) op(b), for matrices without gaps. c is m x n.
inline void gemm(int m, int n, int k, cublasOperation_t op_a, const float *a, cublasOperation_t op_b,
                 const float *b, float *c) {
    const float alpha = 1, beta = 0;
    CHECK(cublasSgemm(blas, op_a, op_b, m, n, k, &alpha, a, op_a == PLAIN ? m : k, b, op_b == PLAIN ? k : n,
                      &beta, c, m));
}
