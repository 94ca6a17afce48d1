/* Judges the answers of an approximate form, against the C library's double precision.
 * It is written without branches, so that the compiler turns it into vector code. */

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#if defined __x86_64__ && __GLIBC__ == 2 && __GLIBC_MINOR__ >= 35
__attribute__((simd("notinbranch"))) double sin(double), cos(double), exp2(double), log2(double), tanh(double);
#endif

#define BATCH 1024
#define EACH for (int i = 0; i < BATCH; i++)

enum Function { RCP, DIV_FULL, DIV_APPROX, SQRT, RSQRT, SIN, COS, LG2, EX2, TANH };
enum Measure { ABSOLUTE, RELATIVE, ULPS, ULPS_FROM_ROUNDED };

/* The error is at most `limit` where the last operand's magnitude lies in [from, to]. */
typedef struct {
    double from, to, limit;
    enum Measure measure;
} Bound;

typedef struct {
    enum Function function;
    int bound_count, ftz;
    double epsilon, smallest_normal, largest;
    Bound bounds[3];
} Promise;

/* Arguments are kept away from the library's slow paths. */
static void evaluate(const Promise *p, const double *restrict a, const double *restrict b, double *restrict y)
{
    switch (p->function) {
    case RCP:
        EACH y[i] = 1 / a[i];
        break;
    case DIV_FULL:
        EACH y[i] = a[i] / b[i];
        break;
    case DIV_APPROX:
        EACH y[i] = a[i] / (fabs(b[i]) > 0x1p126 ? b[i] * INFINITY : b[i]);
        break;
    case SQRT:
        EACH y[i] = sqrt(a[i]);
        break;
    case RSQRT:
        EACH y[i] = 1 / sqrt(a[i]);
        break;
    case SIN:
    case COS:
        EACH y[i] = fabs(a[i]) < 1000 ? a[i] : 0;
        if (p->function == SIN)
            EACH y[i] = sin(y[i]);
        else
            EACH y[i] = cos(y[i]);
        EACH y[i] = a[i] == 0 && p->function == SIN ? a[i] : fabs(a[i]) < INFINITY ? y[i] : NAN;
        break;
    case LG2:
        EACH y[i] = (a[i] > 0) & (a[i] < INFINITY) ? a[i] : 1;
        EACH y[i] = log2(y[i]);
        EACH y[i] = a[i] == 0 ? -INFINITY : a[i] < 0 ? NAN : a[i] < INFINITY ? y[i] : a[i];
        break;
    case EX2:
        EACH y[i] = fabs(a[i]) < 300 ? a[i] : 0;
        EACH y[i] = exp2(y[i]);
        EACH y[i] = fabs(a[i]) < 300 ? y[i] : a[i] < 0 ? 0 : a[i] * INFINITY;
        break;
    case TANH:
        EACH y[i] = fabs(a[i]) < 30 ? a[i] : copysign(30, a[i]);
        EACH y[i] = tanh(y[i]);
        EACH y[i] = (fabs(a[i]) < p->smallest_normal) | (a[i] != a[i]) ? a[i] : y[i];
    }
}

static inline uint64_t bits_of(double x)
{
    return (union { double value; uint64_t bits; }){x}.bits;
}

static inline double from_bits(uint64_t bits)
{
    return (union { uint64_t bits; double value; }){bits}.value;
}

static inline double at_least(double x, double floor)
{
    return x < floor ? floor : x;
}

static inline double at_most(double x, double ceiling)
{
    return x > ceiling ? ceiling : x;
}

static inline double flushed(double x, double below)
{
    return fabs(x) < below ? copysign(0, x) : x;
}

/* Marks the answers that break the bound, and raises `worst`. It takes the sizes of the last operands, the
 * magnitudes of the true results within the normal range, and how far from those results the answers are. */
static void hold_to(Promise p, Bound bound, const double *restrict sizes, const double *restrict magnitudes,
                    const double *restrict gaps, int64_t *restrict faulty, double *worst)
{
    int64_t applies[BATCH], any = 0;
    EACH any |= applies[i] = (sizes[i] >= bound.from) & (sizes[i] <= bound.to) ? -1 : 0;
    if (!any)
        return;
    double errors[BATCH];
    if (bound.measure == ABSOLUTE)
        EACH errors[i] = gaps[i];
    else if (bound.measure == RELATIVE)
        EACH errors[i] = gaps[i] / magnitudes[i];
    else
        EACH errors[i] = gaps[i] / (from_bits(bits_of(magnitudes[i]) & bits_of(INFINITY)) * p.epsilon);
    if (bound.measure == ULPS_FROM_ROUNDED)
        EACH errors[i] = rint(errors[i]);

    uint64_t largest = bits_of(*worst); /* bits order as the errors do, with NaN on top */
    EACH {
        uint64_t error = bits_of(errors[i]) & applies[i];
        faulty[i] |= error > bits_of(bound.limit) ? 1 : 0;
        largest = error > largest ? error : largest;
    }
    *worst = from_bits(largest);
}

static void judge_batch(Promise p, const double *restrict given_a, const double *restrict given_b,
                        const double *restrict answers, bool *restrict wrong, double *restrict worst)
{
    double a[BATCH], b[BATCH], truth[BATCH], sizes[BATCH], magnitudes[BATCH], gaps[BATCH];
    int64_t faulty[BATCH];
    double flush_below = p.ftz ? p.smallest_normal : 0;
    EACH a[i] = flushed(given_a[i], flush_below), b[i] = flushed(given_b[i], flush_below);
    evaluate(&p, a, b, truth);

    /* A special operand leaves one right answer, and no bound applies to it. */
    double exact_up_to = p.function == TANH && p.epsilon == 0x1p-23 ? nextafter(p.smallest_normal, 0) : 0;
    double exact_from = p.function == DIV_APPROX ? nextafter(0x1p126, INFINITY) : INFINITY;
    EACH {
        bool special = (truth[i] != truth[i]) | (fabs(a[i]) <= exact_up_to) | (fabs(a[i]) == INFINITY) |
                       (b[i] == 0) | (fabs(b[i]) >= exact_from);
        sizes[i] = special ? NAN : fabs(b[i]);
    }
    EACH faulty[i] = bits_of(answers[i] == answers[i] ? answers[i] : NAN) ^
                     bits_of(truth[i] == truth[i] ? truth[i] : NAN);
    EACH faulty[i] = (sizes[i] == sizes[i] ? 0 : faulty[i]) |
                     (bits_of(answers[i]) ^ bits_of(flushed(answers[i], flush_below)));

    /* An infinity counts as the first power of two beyond the format, and so does a truth beyond that.
     * A flushed answer counts as the subnormal nearest to the truth. */
    double beyond = p.largest / (1 - p.epsilon / 2), largest_flushed = flush_below * (1 - p.epsilon);
    EACH {
        double size = at_most(fabs(truth[i]), beyond);
        double answer = answers[i] == 0 ? at_most(size, largest_flushed) : at_most(fabs(answers[i]), beyond);
        gaps[i] = fabs(copysign(answer, answers[i]) - copysign(size, truth[i]));
        magnitudes[i] = at_least(at_most(size, p.largest), p.smallest_normal);
    }
    for (int n = 0; n < p.bound_count; n++)
        hold_to(p, p.bounds[n], sizes, magnitudes, gaps, faulty, worst + n);
    EACH wrong[i] = faulty[i];
}

/* `count` is a multiple of BATCH. With one operand, `b` is `a`. Raises `worst`, which has an error a bound. */
void judge(const Promise *p, int count, const double *a, const double *b, const double *answers, bool *wrong,
           double *worst)
{
    for (int at = 0; at < count; at += BATCH)
        judge_batch(*p, a + at, b + at, answers + at, wrong + at, worst);
}

/* The same for one operand in f32, which saves the caller from widening billions of them. */
void judge_singles(const Promise *p, int count, const float *a, const float *answers, bool *wrong, double *worst)
{
    for (int at = 0; at < count; at += BATCH) {
        double wide_a[BATCH], wide_answers[BATCH];
        EACH wide_a[i] = a[at + i], wide_answers[i] = answers[at + i];
        judge_batch(*p, wide_a, wide_a, wide_answers, wrong + at, worst);
    }
}
