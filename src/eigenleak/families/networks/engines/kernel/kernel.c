/* Train one ReLU MLP on one core, as `plain.py` does with torch.
 *
 * Every operand is a sequence of rows of 32 floats, so one kind of product serves the forward pass, the
 * backward pass and the gradient, and the weights stream through the cache in the order in which they are stored:
 *
 *   weights, moments    per layer [panel of 32 inputs][output][32], then the biases, padded to a whole row;
 *                       after the last layer, each BatchNorm's scales and then its shifts, padded likewise
 *   activations, errors per layer [block of 32 records][unit][32]
 *
 * The gradient never reaches memory: it goes from the registers into the optimiser's moments and the weights.
 *
 * With -DBF16 the operands of each product are rounded to bf16, and all else stays float32. Where it pays, values
 * k and k + 16 of each 32 share a word, and one instruction multiplies both.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE__
#include <immintrin.h>
#endif

/* LANES floats a register; TILE rows of accumulators fill the register file. */
#if defined(__AVX512F__)
enum { LANES = 16, TILE = 8 };
#elif defined(__AVX__)
enum { LANES = 8, TILE = 3 };
#elif defined(__aarch64__)
enum { LANES = 4, TILE = 2 };
#else
enum { LANES = 4, TILE = 1 };
#endif
enum { ROW = 32, VECS = ROW / LANES, BLOCK = ROW * ROW };

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

/* One member. `build.py` has the same fields in the same order, and `stack.py` checks every size. */
typedef struct {
    int64_t depth, batch, optimiser, loss, steps; /* `steps` are those already taken */
    const int64_t *widths;
    float *weights, *momentum, *squares, *scratch; /* `scratch`: padded(batch) * (32 + 6 * sum(padded(widths))) zeros */
    float *running;                                /* with BatchNorm: each one's means and then variances, padded */
    const float *features, *values, *class_weights;
    const int64_t *labels;
    const int32_t *dropout_keys;
    float *noise;        /* DP-SGD's, laid out as the weights */
    uint32_t *generator; /* 4 * 16 random words */
    float *window;       /* to delay the first layer's steps: 8 * 32 * (3 * its inputs + 2 * its outputs), padded */
    double rate, beta1, beta2, epsilon, decay, dropout, smoothing, max_norm, noise_multiplier, expected_batch;
} Model;
enum { SGD, ADAM, ADAMW };
enum { CROSS_ENTROPY, BINARY, SQUARED_ERROR };

/* The constants of one step. `decay` is added to the gradient, and `shrink` multiplies the weight. */
typedef struct { float rate, momentum, decay, shrink, new_mean, beta2, new_square, epsilon; } Step;
typedef struct { int64_t inputs, outputs; float *w, *m, *v, *noise, *a, *error; } Layer;
/* A hidden layer's BatchNorm. `standard` holds its normalised inputs, and `gain` each unit's 1 / deviation. */
typedef struct { int64_t units; float *w, *m, *v, *running, *standard, *gain; } Norm;

#define INLINE static inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(64)))
#define UNROLL _Pragma("GCC unroll 16")
#define EACH(rows) UNROLL for (int r = 0; r < (rows); r++) UNROLL for (int v = 0; v < VECS; v++)
#define AT(rows) ((vec *)(rows))[r * VECS + v]

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t padded(int64_t n) { return (n + ROW - 1) / ROW * ROW; }
INLINE vec half_row(const float *block, int r, int v, int64_t rows) { return r < rows ? AT(block) : (vec){0}; }

/* Run `call` with `rows` rows; as a compile-time constant where they are a whole block, which is the usual case. */
#define ON_ROWS(count, call) do { \
    if ((count) >= ROW) { enum { rows = ROW }; call; } else { int64_t rows = (count); call; } } while (0)

INLINE vec root(vec x) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(x);
#elif defined(__AVX__)
    return _mm256_sqrt_ps(x);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
#endif
}

/* To the nearest bf16. */
INLINE bits rounded(vec x) { return ((bits)x + 0x8000) & 0xffff0000; }

/* Adam's step, for vectors and for single floats. The corrections for bias are in `at.rate` and `at.epsilon`. */
#define ADAM_STEP(type, square_root, at, weight, mean, square, gradient) do { \
    type g = gradient + at.decay * weight, first = at.momentum * mean + at.new_mean * g; \
    type second = at.beta2 * square + at.new_square * g * g; \
    mean = first, square = second; \
    weight = at.shrink * weight - at.rate * first / (square_root(second) + at.epsilon); } while (0)

#ifdef __AVX512F__
/* Four rounds of interleaving the two halves turn a square of 16 x 16. */
static void transpose(float *to, const float *from) {
    const mask low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
    for (int square = 0; square < 4; square++) {
        vec x[16], y[16];
        UNROLL for (int r = 0; r < 16; r++) x[r] = ((const vec *)from)[(square / 2 * 16 + r) * 2 + square % 2];
        UNROLL for (int round = 0; round < 4; round++) {
            UNROLL for (int r = 0; r < 16; r++)
                y[r] = _mm512_permutex2var_ps(x[r / 2], (__m512i)(r % 2 ? high : low), x[r / 2 + 8]);
            UNROLL for (int r = 0; r < 16; r++) x[r] = y[r];
        }
        UNROLL for (int r = 0; r < 16; r++) ((vec *)to)[(square % 2 * 16 + r) * 2 + square / 2] = x[r];
    }
}
#else
static void transpose(float *to, const float *from) {
    for (int i = 0; i < ROW; i += 4)
        UNROLL for (int j = 0; j < ROW; j += 4) {
            const quad *in = (const quad *)(from + i * ROW + j);
            quad *out = (quad *)(to + j * ROW + i), a = in[0], b = in[8], c = in[16], d = in[24];
            quad p = {a[0], b[0], a[1], b[1]}, q = {a[2], b[2], a[3], b[3]};
            quad s = {c[0], d[0], c[1], d[1]}, t = {c[2], d[2], c[3], d[3]};
            out[0] = (quad){p[0], p[1], s[0], s[1]};
            out[8] = (quad){p[2], p[3], s[2], s[3]};
            out[16] = (quad){q[0], q[1], t[0], t[1]};
            out[24] = (quad){q[2], q[3], t[2], t[3]};
        }
}
#endif

/* Zero `values` wherever `gate` is at or below zero. A NaN passes, so that divergence shows. */
INLINE void rectify(float *values, const float *gate, int64_t units) {
    for (int64_t n = 0; n < units * VECS; n++)
        ((vec *)values)[n] = (vec)((mask)((vec *)values)[n] & ~(((const vec *)gate)[n] <= 0));
}

/* Pass errors down through ReLU and dropout. A dropped unit's activation is zero too. */
INLINE void through_relu(float *error, const float *activations, int64_t units, float kept_scale) {
    rectify(error, activations, units);
    if (kept_scale != 1)
        for (int64_t n = 0; n < units * VECS; n++) ((vec *)error)[n] *= kept_scale;
}

/* The masks of `dropout.py`, for the 32 records from `first` on: a hash of each value's place and of `key`. */
static void drop(float *values, int64_t units, int64_t first, uint32_t key, double share) {
    int32_t threshold = (int32_t)((int64_t)(share * 4294967296.0) - 2147483648);
    float scale = 1 / (1 - share);
    for (int v = 0; v < VECS; v++) {
        bits place;
        for (int lane = 0; lane < LANES; lane++) place[lane] = key + (uint32_t)((first + v * LANES + lane) * units);
        for (int64_t r = 0; r < units; r++, place += 1) {
            bits hash = (place ^ (bits)((mask)place >> 16)) * 0x7feb352du;
            hash = (hash ^ (bits)((mask)hash >> 15)) * 0x846ca68bu;
            AT(values) = (vec)((mask)(AT(values) * scale) & ((mask)hash >= threshold));
        }
    }
}

/* Either file defines a dense layer's two passes.
 *   forward    the outputs of 32 records
 *   backward   pass the error of the outputs down to the inputs (unless they are the data), and take any `step`
 * Their `spare` or `by_record` is free space: padded(batch) rows, and twice the widest layer's activations.
 * It also defines products of `Packed` blocks.
 *   pack_row, pack_right   one row of a left operand, and a whole right one
 *   multiply               the sum of `count` products, which it may `add` to what is there */
#if defined(MAY_USE_AMX) && defined(__AMX_BF16__) && defined(__AVX512F__)
#define AMX
#include "kernel_amx.h"
#else
#include "kernel_vectors.h"
#endif

/* Compiled apart, so that plain SGD's products fuse as they would alone: stored figures repeat to the last bit. */
static __attribute__((noinline)) void backward_sgd(const Layer *layer, int first, int64_t records, float *by_record,
                                                   float kept_scale, Step step) {
    backward(0, 0, layer, first, records, by_record, kept_scale, &step);
}

static __attribute__((noinline)) void backward_any(int adam, const Layer *layer, int first, int64_t records,
                                                   float *by_record, float kept_scale, const Step *step) {
    backward(adam, layer->noise != 0, layer, first, records, by_record, kept_scale, step);
}

#include "kernel_window.h"

INLINE float lane_sum(vec x) {
    quad sum = {0};
    UNROLL for (int q = 0; q < LANES / 4; q++) sum += ((const quad *)&x)[q];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* `x` with zeros in the lanes from `used` on. */
INLINE vec only(vec x, int32_t used) {
    mask lane;
    UNROLL for (int n = 0; n < LANES; n++) lane[n] = n;
    return (vec)((mask)x & (lane < used));
}

/* Run over the vectors that hold one unit's values, from record `b` on. */
#define EACH_RECORD for (int64_t b = 0; b < padded(records); b += LANES)
#define OF_UNIT(values) (*(vec *)((values) + b / ROW * ROW * stride + u * ROW + b % ROW))

/* `nn.BatchNorm1d` in training, with its default momentum and epsilon. */
static __attribute__((noinline)) void normalise(const Norm *norm, float *values, int64_t records) {
    int64_t stride = padded(norm->units);
    for (int64_t u = 0; u < norm->units; u++) {
        vec sum = {0}, squares = {0};
        EACH_RECORD sum += only(OF_UNIT(values), records - b);
        float mean = lane_sum(sum) / records;
        EACH_RECORD {
            vec centred = OF_UNIT(norm->standard) = only(OF_UNIT(values) - mean, records - b);
            squares += centred * centred;
        }
        float variance = lane_sum(squares) / records, gain = norm->gain[u] = 1 / sqrtf(variance + 1e-5f);
        norm->running[u] += 0.1f * (mean - norm->running[u]);
        norm->running[stride + u] += 0.1f * (variance * records / (records - 1) - norm->running[stride + u]);
        EACH_RECORD OF_UNIT(values) = (OF_UNIT(norm->standard) *= gain) * norm->w[u] + norm->w[stride + u];
    }
}

/* Pass `error` down through a BatchNorm, and step its scales and shifts. */
static __attribute__((noinline)) void backward_norm(int adam, const Norm *norm, float *error, int64_t records,
                                                    Step step) {
    int64_t stride = padded(norm->units);
    float *restrict gradients = norm->gain + stride, *restrict w = norm->w, *restrict m = norm->m;
    for (int64_t u = 0; u < norm->units; u++) {
        vec of_scale = {0}, of_shift = {0};
        EACH_RECORD of_scale += OF_UNIT(error) * OF_UNIT(norm->standard), of_shift += OF_UNIT(error);
        float slope = (gradients[u] = lane_sum(of_scale)) / records;
        float mean = (gradients[stride + u] = lane_sum(of_shift)) / records, gain = w[u] * norm->gain[u];
        EACH_RECORD
            OF_UNIT(error) = only(gain * (OF_UNIT(error) - mean - slope * OF_UNIT(norm->standard)), records - b);
    }
    for (int64_t r = 0; r < 2 * stride / ROW; r++)
        for (int v = 0; v < VECS; v++)
            if (adam) {
                ADAM_STEP(vec, root, step, AT(w), AT(m), AT(norm->v), AT(gradients));
            } else {
                AT(m) = AT(gradients) + step.decay * AT(w) + step.momentum * AT(m);
                AT(w) -= step.rate * AT(m);
            }
}

/* Each loss below sums over `count` records, and writes the gradient of that sum over `divisor`; 0 in unused lanes.
 * A record of class y puts (1 - smoothing) w[y] on its own class, and smoothing w[c] / classes on each class c. */
static double cross_entropy(const Model *model, const float *logits, float *error, int64_t classes,
                            const int64_t *rows, int64_t count, float divisor) {
    float top[ROW], total[ROW] = {0}, scale[ROW] = {0}, own[ROW] = {0}, mass[ROW] = {0}, spread = 0;
    float each = model->smoothing / classes;
    double loss = 0;
    memcpy(top, logits, sizeof top);
    for (int64_t c = 1; c < classes; c++)
        for (int b = 0; b < ROW; b++) top[b] = logits[c * ROW + b] > top[b] ? logits[c * ROW + b] : top[b];
    for (int64_t c = 0; c < classes; c++) {
        spread += each * model->class_weights[c];
        for (int b = 0; b < ROW; b++) total[b] += error[c * ROW + b] = expf(logits[c * ROW + b] - top[b]);
    }
    for (int b = 0; b < count; b++) {
        int64_t label = model->labels[rows[b]];
        float log_total = logf(total[b]);
        own[b] = (1 - model->smoothing) * model->class_weights[label];
        mass[b] = own[b] + spread;
        scale[b] = 1 / (total[b] * divisor);
        loss += own[b] * (log_total + (top[b] - logits[label * ROW + b]));
        for (int64_t c = 0; c < classes && each; c++)
            loss += each * model->class_weights[c] * (log_total + (top[b] - logits[c * ROW + b]));
    }
    for (int64_t c = 0; c < classes; c++)
        for (int b = 0; b < ROW; b++)
            error[c * ROW + b] = error[c * ROW + b] * mass[b] - total[b] * (each * model->class_weights[c]);
    for (int b = 0; b < count; b++) error[model->labels[rows[b]] * ROW + b] -= total[b] * own[b];
    for (int64_t c = 0; c < classes; c++)
        for (int b = 0; b < ROW; b++) error[c * ROW + b] *= scale[b];
    return loss;
}

/* One output z stands for the logits (0, z). */
static double binary(const Model *model, const float *z, float *error, const int64_t *rows, int64_t count,
                     float divisor) {
    float logits[2 * ROW] = {0}, errors[2 * ROW];
    memcpy(logits + ROW, z, sizeof(float) * ROW);
    double loss = cross_entropy(model, logits, errors, 2, rows, count, divisor);
    memcpy(error, errors + ROW, sizeof(float) * ROW);
    return loss;
}

static double squared_error(const Model *model, const float *z, float *error, const int64_t *rows, int64_t count,
                            float divisor) {
    double loss = 0;
    for (int b = 0; b < ROW; b++) {
        float residual = b < count ? z[b] - model->values[rows[b]] : 0;
        loss += residual * residual;
        error[b] = 2 * residual / divisor;
    }
    return loss;
}

/* Torch's cross-entropy divides a batch's sum by its records' class weights, and the other losses by their count. */
static float divisor_of(const Model *model, const int64_t *rows, int64_t records) {
    double sum = 0;
    for (int64_t b = 0; b < records; b++)
        sum += model->loss == CROSS_ENTROPY ? model->class_weights[model->labels[rows[b]]] : 1;
    return sum;
}

static Step next_step(const Model *model) {
    Step step = {model->rate, model->beta1, model->decay, 1, 1 - model->beta1, model->beta2,
                 1 - model->beta2, 0};
    if (model->optimiser != SGD) {
        double root_share = sqrt(1 - pow(model->beta2, model->steps + 1));
        step.rate = model->rate * root_share / (1 - pow(model->beta1, model->steps + 1));
        step.epsilon = model->epsilon * root_share;
    }
    if (model->optimiser == ADAMW) step.decay = 0, step.shrink = 1 - model->rate * model->decay;
    return step;
}

static void gather(float *to, const float *features, int64_t width, const int64_t *rows, int64_t count, float *tile) {
    for (int64_t p = 0; p < width; p += ROW) {
        if (count < ROW || width - p < ROW) memset(tile, 0, sizeof(float) * ROW * ROW);
        for (int64_t b = 0; b < count; b++) {
            const float *from = features + rows[b] * width + p;
            if (width - p >= ROW) memcpy(tile + b * ROW, from, sizeof(float) * ROW);
            else memcpy(tile + b * ROW, from, sizeof(float) * (width - p));
            __builtin_prefetch(from + 2 * ROW), __builtin_prefetch(from + 2 * ROW + 16);
        }
        transpose(to + p * ROW, tile);
    }
}

/* DP-SGD: scale the error of each of 32 records, so that its whole gradient has at most the norm `max_norm`, and then
 * divide by the expected batch. A record's gradient in a layer is an outer product, so the norms multiply. */
static void clip(const Model *model, const Layer *layers, int64_t first) {
    float total[ROW] = {0};
    const Layer *top = layers + model->depth;
    for (const Layer *layer = layers; layer < top; layer++) {
        const float *a = layer->a + first * padded(layer->inputs), *e = layer[1].error + first * padded(layer->outputs);
        float of_inputs[ROW] = {0}, of_errors[ROW] = {0};
        for (int64_t n = 0; n < layer->inputs; n++, a += ROW)
            for (int b = 0; b < ROW; b++) of_inputs[b] += a[b] * a[b];
        for (int64_t n = 0; n < layer->outputs; n++, e += ROW)
            for (int b = 0; b < ROW; b++) of_errors[b] += e[b] * e[b];
        for (int b = 0; b < ROW; b++) total[b] += (of_inputs[b] + 1) * of_errors[b]; /* the bias's input is 1 */
    }
    float *error = top->error + first * padded(top->inputs);
    for (int b = 0; b < ROW; b++) {
        float scale = fmin(1, model->max_norm / (sqrtf(total[b]) + 1e-6)) / model->expected_batch;
        for (int64_t c = 0; c < top->inputs; c++) error[c * ROW + b] *= scale;
    }
}

/* Blackman and Vigna's xoshiro128++, one generator a lane. */
INLINE bits next_word(bits *s) {
    bits sum = s[0] + s[3], word = (sum << 7 | sum >> 25) + s[0], shifted = s[1] << 9;
    s[2] ^= s[0], s[3] ^= s[1], s[1] ^= s[2], s[0] ^= s[3], s[2] ^= shifted;
    s[3] = s[3] << 11 | s[3] >> 21;
    return word;
}

/* Normal numbers by Box and Muller's method, with series for the logarithm and the sine that are good to 1e-6. It
 * advances all 16 generators in turn, so the numbers are the same whatever the width of a register. */
void draw_noise(uint32_t *generator, float *to, int64_t count, float deviation) {
    for (int lane = 0; lane < 16; lane += LANES) {
        bits state[4];
        for (int n = 0; n < 4; n++) memcpy(state + n, generator + 16 * n + lane, sizeof(bits));
        for (int64_t at = lane; at < count; at += ROW) {
            vec uniform = (__builtin_convertvector((mask)(next_word(state) >> 1), vec) + 0.5f) * 0x1p-31f;
            mask exponent = ((mask)uniform - 0x3f3504f3) >> 23; /* the mantissa then lies within a factor sqrt 2 of 1 */
            vec mantissa = (vec)((bits)uniform - ((bits)exponent << 23));
            vec t = (mantissa - 1) / (mantissa + 1), tt = t * t;
            vec half_log = __builtin_convertvector(exponent, vec) * 0.34657359f
                           + t * (1 + tt * (1 / 3.f + tt * (1 / 5.f + tt * (1 / 7.f))));
            vec radius = deviation * root(-4 * half_log);
            vec h = __builtin_convertvector((mask)next_word(state), vec) * (1.57079633f * 0x1p-31f), hh = h * h;
            vec sine = {0}, cosine = {0};
            UNROLL for (int n = 12; n > 0; n -= 2) { /* Horner's rule */
                sine = 1 - sine * hh * (1.f / (n * (n + 1)));
                cosine = 1 - cosine * hh * (1.f / (n * (n - 1)));
            }
            sine *= h;
            *(vec *)(to + at) = radius * (cosine * cosine - sine * sine); /* h is half of the angle */
            *(vec *)(to + at + 16) = radius * 2 * sine * cosine;
        }
        for (int n = 0; n < 4; n++) memcpy(generator + 16 * n + lane, state + n, sizeof(bits));
    }
}

/* Take `steps` steps on features[order], the nth batch ending at ends[n], and return the summed loss. */
double train_batches(Model *model, const int64_t *order, const int64_t *ends, int64_t steps) {
#ifdef __SSE__
    unsigned control = _mm_getcsr();
    _mm_setcsr(control | 0x8040); /* denormals, which a dead unit's momentum decays into, are many times slower */
#endif
#ifdef AMX
    configure_tiles();
#endif
    const int64_t depth = model->depth, batch = model->batch, *widths = model->widths;
    Layer layers[depth + 1], *top = layers + depth;
    float *next = model->scratch, kept_scale = 1 / (1 - model->dropout);
    int private = model->max_norm > 0, adam = model->optimiser != SGD;
    int64_t at = 0;
    for (int64_t l = 0; l <= depth; l++) {
        int64_t units = padded(widths[l]), outputs = l < depth ? widths[l + 1] : 0;
        layers[l] = (Layer){widths[l], outputs, model->weights + at, model->momentum + at, model->squares + at,
                            private ? model->noise + at : 0, next, next + padded(batch) * units};
        next += 2 * padded(batch) * units;
        at += units * outputs + padded(outputs);
    }
    Norm norms[depth]; /* the lth is on the inputs of layer l */
    float *running = model->running;
    for (int64_t l = 1; l < depth && running; l++) {
        int64_t units = padded(widths[l]);
        norms[l] = (Norm){widths[l], model->weights + at, model->momentum + at, model->squares + at, running, next,
                          next + padded(batch) * units};
        next += 2 * padded(batch) * units, at += 2 * units, running += 2 * units;
    }
    float *by_record = next;
    int delayed = model->window && !adam && !private && batch <= ROW;
    Window window = delayed ? window_of(layers, model->window, next_step(model)) : (Window){0};
    double loss = 0;
    for (int64_t n = 0, start = 0; n < steps; start = ends[n++], model->steps++) {
        int64_t records = ends[n] - start;
        float divisor = private ? 1 : divisor_of(model, order + start, records);
        if (delayed && n % WINDOW == 0) {
            for (int64_t t = n, from = start; t < least(n + WINDOW, steps); from = ends[t++]) {
                gather(layers->a, model->features, widths[0], order + from, ends[t] - from, by_record);
                foresee(&window);
            }
            look_ahead(&window);
        }
        for (int64_t b = 0; b < records && !delayed; b += ROW)
            gather(layers->a + b * padded(widths[0]), model->features, widths[0], order + start + b,
                   least(ROW, records - b), by_record);
        for (int64_t l = 0; l < depth; l++) {
            int64_t units = widths[l + 1];
            float *out = layers[l + 1].a;
            if (delayed && !l) forward_delayed(&window, n % WINDOW, out, by_record);
            else for (int64_t b = 0; b < records; b += ROW)
                forward(layers + l, layers[l].a + b * padded(widths[l]), out + b * padded(units), by_record);
            if (l + 1 == depth) break;
            if (running) normalise(norms + l + 1, out, records);
            uint32_t key = model->dropout_keys[l] + (uint32_t)model->steps * 0x9e3779b9u;
            for (int64_t b = 0; b < records; b += ROW, out += ROW * padded(units)) {
                rectify(out, out, units);
                if (model->dropout) drop(out, units, b, key, model->dropout);
            }
        }
        for (int64_t b = 0; b < records; b += ROW) {
            const int64_t *rows = order + start + b;
            int64_t used = least(ROW, records - b);
            float *z = top->a + b * padded(top->inputs), *error = top->error + b * padded(top->inputs);
            double sum;
            if (model->loss == SQUARED_ERROR) sum = squared_error(model, z, error, rows, used, divisor);
            else if (model->loss == BINARY) sum = binary(model, z, error, rows, used, divisor);
            else sum = cross_entropy(model, z, error, top->inputs, rows, used, divisor);
            loss += private ? sum : sum * (records / (double)divisor);
        }
        if (private) {
            for (int64_t l = depth - 1; l > 0; l--) backward_any(0, layers + l, 0, records, by_record, kept_scale, 0);
            for (int64_t b = 0; b < records; b += ROW) clip(model, layers, b);
            float deviation = model->noise_multiplier * model->max_norm / model->expected_batch;
            draw_noise(model->generator, model->noise, at, deviation);
        }
        Step step = next_step(model);
        for (int64_t l = depth - 1; l >= 0; l--) {
            if (delayed && !l) backward_delayed(&window, n % WINDOW, records, by_record, step);
            else if (adam || private) backward_any(adam, layers + l, l == 0, records, by_record, kept_scale, &step);
            else backward_sgd(layers + l, l == 0, records, by_record, kept_scale, step);
            if (running && l) backward_norm(adam, norms + l, layers[l].error, records, step);
        }
    }
#ifdef AMX
    _tile_release();
#endif
#ifdef __SSE__
    _mm_setcsr(control);
#endif
    return loss;
}
