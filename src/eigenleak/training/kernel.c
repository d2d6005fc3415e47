/* One epoch of momentum SGD for one ReLU MLP with cross-entropy, on one core.
 *
 * Every operand is a sequence of rows of 32 floats, so one register-tiled product serves the forward pass, the
 * backward pass and the gradient, and the weights stream through the cache in the order in which they are stored:
 *
 *   weights, momentum   per layer [panel of 32 inputs][output][32], then the biases, padded to a whole row
 *   activations, errors per layer [block of 32 records][unit][32]
 *
 * The gradient never reaches memory: it goes from the registers into the momentum and the weights.
 *
 * With -DBF16 the operands of each product are rounded to bf16, and all else stays float32. Where it pays, values
 * k and k + 16 of each 32 share a word, and one instruction multiplies both.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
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
enum { ROW = 32, VECS = ROW / LANES, STRIP = 64 /* outputs whose weights and errors share the L1 cache */ };

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef struct { float rate, momentum, decay; } Recipe;
typedef struct { int64_t inputs, outputs; float *w, *m, *a, *error; } Layer;

/* AMD's cores, the only ones with SSE4a, multiply pairs of bf16 at twice the rate of float32; Intel's at half of it. */
#if defined(BF16) && defined(__AVX512BF16__) && defined(__SSE4A__)
enum { WORDS = ROW / 2 };
#define INSTRUCTION "vdpbf16ps"
#else
enum { WORDS = ROW }; /* that hold 32 terms of a sum */
#define INSTRUCTION "vfmadd231ps"
#endif

/* Left to itself GCC reorders these and spills the accumulators, which costs a third of the speed. */
#ifdef __FMA__
#define MULTIPLY_ADD(sum, a, b) do { vec s = sum; \
    __asm__ volatile(INSTRUCTION " %2, %1, %0" : "+v"(s) : "v"(a), "v"(b) : "memory"); sum = s; } while (0)
#else
#define MULTIPLY_ADD(sum, a, b) sum += a * b
#endif

#define INLINE static inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(64)))
#define UNROLL _Pragma("GCC unroll 16")
#define EACH(rows) UNROLL for (int r = 0; r < (rows); r++) UNROLL for (int v = 0; v < VECS; v++)
#define AT(rows) ((vec *)(rows))[r * VECS + v]
/* Run `call` over rows i of [0, n), with `rows` a compile-time constant. */
#define TILED(n, call) do { int64_t i = 0; \
    for (; i + TILE <= (n); i += TILE) { enum { rows = TILE }; call; } \
    for (; i + 2 <= (n); i += 2) { enum { rows = TILE > 1 ? 2 : 1 }; call; } \
    for (; i < (n); i++) { enum { rows = 1 }; call; } } while (0)

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t padded(int64_t n) { return (n + ROW - 1) / ROW * ROW; }

#ifdef BF16
INLINE bits rounded(vec x) { return ((bits)x + 0x8000) & 0xffff0000; }
INLINE vec word(vec a, vec b) { return (vec)((int)WORDS == ROW ? rounded(a) : rounded(b) | rounded(a) >> 16); }

/* An operand whose sum runs along each row, or down the rows. `to` may be `from`. */
INLINE const float *along(float *to, const float *from, int64_t rows) {
    for (int64_t r = 0; r < rows; r++)
        UNROLL for (int v = 0; v < WORDS / LANES; v++) AT(to) = word(AT(from), AT(from + WORDS % ROW));
    return to;
}

INLINE const float *down(float *to, const float *from, int64_t rows) {
    for (int64_t r = 0; r < rows; r++)
        UNROLL for (int v = 0; v < VECS; v++)
            if (r % ROW < WORDS) AT(to) = word(AT(from), r + WORDS < rows ? AT(from + WORDS * ROW) : (vec){0});
    return to;
}
#else
INLINE const float *along(float *to, const float *from, int64_t rows) { return from; }
INLINE const float *down(float *to, const float *from, int64_t rows) { return from; }
#endif

INLINE void outer(int rows, vec sum[][VECS], const float *scalars, int by_row, const float *row) {
    vec spread[TILE];
    UNROLL for (int r = 0; r < rows; r++) spread[r] = scalars[r * by_row] - (vec){0};
    UNROLL for (int v = 0; v < VECS; v++) {
        vec x = ((const vec *)row)[v];
        UNROLL for (int r = 0; r < rows; r++) MULTIPLY_ADD(sum[r][v], spread[r], x);
    }
}

/* sum[r] += sum over k of scalars[r * by_row + k * by_k] * matrix[k] */
INLINE void product(int rows, vec sum[][VECS], const float *scalars, int by_row, int by_k, const float *matrix,
                    int64_t depth) {
    for (; depth >= ROW; depth -= ROW, scalars += ROW * by_k, matrix += ROW * ROW)
        _Pragma("GCC unroll 8") for (int k = 0; k < WORDS; k++)
            outer(rows, sum, scalars + k * by_k, by_row, matrix + k * ROW);
    for (int k = 0; k < least(depth, WORDS); k++) outer(rows, sum, scalars + k * by_k, by_row, matrix + k * ROW);
}

INLINE void prefetch(const float *from, int rows) {
    UNROLL for (int line = 0; line < 2 * rows; line++) __builtin_prefetch(from + 16 * line);
}

INLINE void accumulate(int rows, float *out, const float *w, int by_row, int by_k, const float *in, int64_t depth) {
    vec sum[TILE][VECS];
    EACH(rows) sum[r][v] = AT(out);
    product(rows, sum, w, by_row, by_k, in, depth);
    EACH(rows) AT(out) = sum[r][v];
}

INLINE void update(int rows, float *w, float *m, const float *error, int64_t block_stride, const float *by_record,
                   int64_t records, const Recipe *recipe) {
    vec gradient[TILE][VECS];
    prefetch(w + STRIP * ROW, rows);
    prefetch(m + STRIP * ROW, rows);
    EACH(rows) gradient[r][v] = (vec){0};
    for (int64_t b = 0; b < records; b += ROW, error += block_stride)
        product(rows, gradient, error, ROW, 1, by_record + b * ROW, least(ROW, records - b));
    Recipe at = *recipe;
    EACH(rows) {
        vec weight = AT(w), velocity = gradient[r][v] + at.decay * weight + at.momentum * AT(m);
        AT(m) = velocity;
        AT(w) = weight - at.rate * velocity;
    }
}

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

/* Zero `values` wherever `gate` is at or below zero. A NaN passes, so that divergence shows. */
INLINE void rectify(float *values, const float *gate, int64_t units) {
    for (int64_t n = 0; n < units * VECS; n++)
        ((vec *)values)[n] = (vec)((mask)((vec *)values)[n] & ~(((const vec *)gate)[n] <= 0));
}

static void forward(const Layer *layer, const float *in, float *out) {
    int64_t inputs = layer->inputs, outputs = layer->outputs;
    const float *bias = layer->w + padded(inputs) * outputs;
    ALIGNED float panel[ROW * ROW], tile[TILE * ROW];
    for (int64_t o = 0; o < outputs; o++)
        for (int b = 0; b < ROW; b++) out[o * ROW + b] = bias[o];
    for (int64_t p = 0; p < inputs; p += ROW) {
        const float *w = layer->w + p * outputs, *x = down(panel, in + p * ROW, ROW);
        TILED(outputs, (prefetch(w + (i + STRIP) * ROW, rows),
                        accumulate(rows, out + i * ROW, along(tile, w + i * ROW, rows), ROW, 1, x,
                                   least(ROW, inputs - p))));
    }
}

/* Pass the error of `layer`'s outputs down to its inputs (unless they are the data), and take the SGD step. */
static void backward(const Layer *layer, int first, int64_t records, float *by_record, const Recipe *recipe) {
    int64_t inputs = layer->inputs, outputs = layer->outputs, in_units = padded(inputs), out_units = padded(outputs);
    int64_t error_rows = padded(records) / ROW * out_units;
    float *spare = by_record + padded(records) * ROW;
    ALIGNED float strip_of_w[STRIP * ROW];
    const float *error = layer[1].error, *to_update = along(spare, error, error_rows);
    const float *to_pass = first ? error : down(spare + error_rows * ROW, error, error_rows);
    for (int64_t p = 0; p < inputs; p += ROW) {
        int64_t units = least(ROW, inputs - p);
        for (int64_t b = 0; b < records; b += ROW) {
            transpose(by_record + b * ROW, layer->a + b * in_units + p * ROW);
            down(by_record + b * ROW, by_record + b * ROW, ROW);
            if (!first) memset(layer->error + b * in_units + p * ROW, 0, sizeof(float) * ROW * ROW);
        }
        for (int64_t o = 0; o < outputs; o += STRIP) {
            int64_t strip = least(STRIP, outputs - o);
            float *w = layer->w + p * outputs + o * ROW, *m = layer->m + p * outputs + o * ROW;
            const float *through = first ? w : down(strip_of_w, w, strip);
            for (int64_t b = 0; b < records && !first; b += ROW)
                TILED(units, accumulate(rows, layer->error + b * in_units + (p + i) * ROW, through + i, 1, ROW,
                                        to_pass + b * out_units + o * ROW, strip));
            TILED(strip, update(rows, w + i * ROW, m + i * ROW, to_update + (o + i) * ROW, out_units * ROW, by_record,
                                records, recipe));
        }
        for (int64_t b = 0; b < records && !first; b += ROW)
            rectify(layer->error + b * in_units + p * ROW, layer->a + b * in_units + p * ROW, units);
    }
    float *bias = layer->w + in_units * outputs, *velocity = layer->m + in_units * outputs;
    for (int64_t o = 0; o < outputs; o++) {
        quad sum = {0};
        for (int64_t b = 0; b < records; b += ROW)
            UNROLL for (int q = 0; q < ROW / 4; q++) sum += ((const quad *)(error + b * out_units + o * ROW))[q];
        velocity[o] = (sum[0] + sum[1]) + (sum[2] + sum[3]) + recipe->decay * bias[o] + recipe->momentum * velocity[o];
        bias[o] -= recipe->rate * velocity[o];
    }
}

/* Sum the cross-entropy of `count` records, and write its gradient over a batch of `records`; 0 in unused lanes. */
static double cross_entropy(const float *logits, float *error, int64_t classes, const int64_t *labels,
                            const int64_t *rows, int64_t count, int64_t records) {
    float top[ROW], total[ROW] = {0}, scale[ROW] = {0};
    double loss = 0;
    memcpy(top, logits, sizeof top);
    for (int64_t c = 1; c < classes; c++)
        for (int b = 0; b < ROW; b++) top[b] = logits[c * ROW + b] > top[b] ? logits[c * ROW + b] : top[b];
    for (int64_t c = 0; c < classes; c++)
        for (int b = 0; b < ROW; b++) total[b] += error[c * ROW + b] = expf(logits[c * ROW + b] - top[b]);
    for (int b = 0; b < count; b++) {
        int64_t at = labels[rows[b]] * ROW + b;
        loss += logf(total[b]) + (top[b] - logits[at]);
        error[at] -= total[b];
        scale[b] = 1 / (total[b] * records);
    }
    for (int64_t c = 0; c < classes; c++)
        for (int b = 0; b < ROW; b++) error[c * ROW + b] *= scale[b];
    return loss;
}

static void gather(float *to, const float *features, int64_t width, const int64_t *rows, int64_t count, float *tile) {
    for (int64_t p = 0; p < width; p += ROW) {
        if (count < ROW || width - p < ROW) memset(tile, 0, sizeof(float) * ROW * ROW);
        for (int64_t b = 0; b < count; b++) {
            const float *from = features + rows[b] * width + p;
            if (width - p >= ROW) memcpy(tile + b * ROW, from, sizeof(float) * ROW);
            else memcpy(tile + b * ROW, from, sizeof(float) * (width - p));
            prefetch(from + ROW, 1);
        }
        transpose(to + p * ROW, tile);
    }
}

/* Train on features[order] in batches and return the mean loss. `scratch` holds
 * padded(batch) * (32 + 4 * sum(padded(widths))) zeros. */
double train_epoch(int64_t depth, const int64_t *widths, float *weights, float *momentum, const float *features,
                   const int64_t *labels, const int64_t *order, int64_t count, int64_t batch, float rate, float mu,
                   float decay, float *scratch) {
#ifdef __SSE__
    unsigned control = _mm_getcsr();
    _mm_setcsr(control | 0x8040); /* denormals, which a dead unit's momentum decays into, are many times slower */
#endif
    Recipe recipe = {rate, mu, decay};
    Layer layers[depth + 1], *top = layers + depth;
    float *next = scratch;
    for (int64_t l = 0; l <= depth; l++) {
        int64_t units = padded(widths[l]), outputs = l < depth ? widths[l + 1] : 0;
        layers[l] = (Layer){widths[l], outputs, weights, momentum, next, next + padded(batch) * units};
        next += 2 * padded(batch) * units;
        weights += units * outputs + padded(outputs);
        momentum += units * outputs + padded(outputs);
    }
    float *by_record = next;
    double loss = 0;
    for (int64_t start = 0; start < count; start += batch) {
        int64_t records = least(batch, count - start);
        for (int64_t b = 0; b < records; b += ROW) {
            const int64_t *rows = order + start + b;
            int64_t used = least(ROW, records - b), at = b * padded(top->inputs);
            gather(layers->a + b * padded(widths[0]), features, widths[0], rows, used, by_record);
            for (Layer *layer = layers; layer < top; layer++) {
                float *out = layer[1].a + b * padded(layer->outputs);
                forward(layer, layer->a + b * padded(layer->inputs), out);
                if (layer + 1 < top) rectify(out, out, layer->outputs);
            }
            loss += cross_entropy(top->a + at, top->error + at, top->inputs, labels, rows, used, records);
        }
        for (int64_t l = depth - 1; l >= 0; l--) backward(layers + l, l == 0, records, by_record, &recipe);
    }
#ifdef __SSE__
    _mm_setcsr(control);
#endif
    return loss / count;
}
