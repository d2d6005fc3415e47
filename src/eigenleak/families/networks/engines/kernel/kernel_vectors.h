/* Part of `kernel.c`: a dense layer's passes as register-tiled products, for any processor. */

enum { STRIP = 64 /* outputs whose weights and errors share the L1 cache */ };
enum { NEAR = 24 /* rows ahead that are fetched */, PANELS = 2 /* summed before a forward store */ };

/* Over the 32 terms of a sum. With narrower registers a term takes more instructions, and unrolling all is slower. */
#ifdef __AVX512F__
#define UNROLL_TERMS _Pragma("GCC unroll 32")
#else
#define UNROLL_TERMS _Pragma("GCC unroll 8")
#endif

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

/* Run `call` over rows i of [0, n), with `rows` a compile-time constant. */
#define TILED(n, call) do { int64_t i = 0; \
    for (; i + TILE <= (n); i += TILE) { enum { rows = TILE }; call; } \
    for (; i + 2 <= (n); i += 2) { enum { rows = TILE > 1 ? 2 : 1 }; call; } \
    for (; i < (n); i++) { enum { rows = 1 }; call; } } while (0)

#ifdef BF16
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
INLINE vec word(vec a, vec b) { return a; }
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

/* Memory that will be needed soon: `lines` cache lines at each of some places, fetched one by one over 32 terms of a
 * sum. Asked for all at once, they would stall the core. What is needed `later` is left in the L2 cache. */
typedef struct { int lines, places; const float *at[3]; int later; } Soon;

/* sum[r] += sum over k of scalars[r * by_row + k * by_k] * matrix[k] */
INLINE void product(int rows, vec sum[][VECS], const float *scalars, int by_row, int by_k, const float *matrix,
                    int64_t depth, Soon soon) {
    for (; depth >= ROW; depth -= ROW, scalars += ROW * by_k, matrix += ROW * ROW) {
        UNROLL_TERMS for (int k = 0; k < WORDS; k++) {
            UNROLL for (int n = 0; n < soon.places; n++) {
                if (k < soon.lines && soon.later) __builtin_prefetch(soon.at[n] + 16 * k, 0, 2);
                else if (k < soon.lines) __builtin_prefetch(soon.at[n] + 16 * k);
            }
            outer(rows, sum, scalars + k * by_k, by_row, matrix + k * ROW);
        }
        UNROLL for (int n = 0; n < soon.places; n++) soon.at[n] += 16 * soon.lines;
    }
    for (int k = 0; k < least(depth, WORDS); k++) outer(rows, sum, scalars + k * by_k, by_row, matrix + k * ROW);
}

/* Its operands are in the cache, so it fetches `moments` for an update, which would otherwise wait for memory. */
INLINE void accumulate(int rows, float *out, const float *w, const float *in, int64_t depth, const float *moments) {
    vec sum[TILE][VECS];
    EACH(rows) sum[r][v] = AT(out);
    product(rows, sum, w, 1, ROW, in, depth, (Soon){2 * rows, 1, {moments}, .later = 1});
    EACH(rows) AT(out) = sum[r][v];
}

INLINE void update(int rows, int adam, float *w, float *m, float *squares, const float *noise, const float *error,
                   int64_t block_stride, const float *by_record, int64_t records, const Step *step) {
    vec gradient[TILE][VECS];
    Soon soon = {2 * rows, adam ? 3 : 2, {w + STRIP * ROW, m + NEAR * ROW, squares + NEAR * ROW}};
    EACH(rows) gradient[r][v] = noise ? AT(noise) : (vec){0};
    for (int64_t b = 0; b < records; b += ROW, error += block_stride)
        product(rows, gradient, error, ROW, 1, by_record + b * ROW, least(ROW, records - b), soon);
    Step at = *step;
    if (adam) {
        EACH(rows) ADAM_STEP(vec, root, at, AT(w), AT(m), AT(squares), gradient[r][v]);
        return;
    }
    EACH(rows) {
        vec weight = AT(w), velocity = gradient[r][v] + at.decay * weight + at.momentum * AT(m);
        AT(m) = velocity;
        AT(w) = weight - at.rate * velocity;
    }
}

/* Add the products of some outputs' weights with `inputs` rows of `x`, which span up to PANELS panels. */
INLINE void forward_tile(int rows, float *out, const float *w, int64_t outputs, const float *x, int64_t inputs) {
    ALIGNED float tiles[PANELS][TILE * ROW];
    const float *operands[PANELS];
    vec sum[TILE][VECS];
    for (int64_t p = 0; p < inputs; p += ROW) operands[p / ROW] = along(tiles[p / ROW], w + p * outputs, rows);
    EACH(rows) sum[r][v] = AT(out);
    for (int64_t p = 0; p < inputs; p += ROW)
        product(rows, sum, operands[p / ROW], ROW, 1, x + p * ROW, least(ROW, inputs - p),
                (Soon){2 * rows, 1, {w + p * outputs + NEAR * ROW}});
    EACH(rows) AT(out) = sum[r][v];
}

static void forward(const Layer *layer, const float *in, float *out, float *spare) {
    int64_t inputs = layer->inputs, outputs = layer->outputs;
    const float *bias = layer->w + padded(inputs) * outputs;
    ALIGNED float panels[PANELS * ROW * ROW];
    for (int64_t o = 0; o < outputs; o++)
        for (int b = 0; b < ROW; b++) out[o * ROW + b] = bias[o];
    for (int64_t p = 0; p < inputs; p += PANELS * ROW) {
        int64_t span = least(PANELS * ROW, inputs - p);
        const float *w = layer->w + p * outputs, *x = down(panels, in + p * ROW, padded(span));
        TILED(outputs, forward_tile(rows, out + i * ROW, w + i * ROW, outputs, x, span));
    }
}

INLINE void backward(int adam, int noisy, const Layer *layer, int first, int64_t records, float *by_record,
                     float kept_scale, const Step *step) {
    int64_t inputs = layer->inputs, outputs = layer->outputs, in_units = padded(inputs), out_units = padded(outputs);
    int64_t error_rows = padded(records) / ROW * out_units;
    float *spare = by_record + padded(records) * ROW;
    ALIGNED float strip_of_w[STRIP * ROW];
    const float *error = layer[1].error, *to_update = along(spare, error, error_rows);
    const float *to_pass = first ? error : down(spare + error_rows * ROW, error, error_rows);
    for (int64_t p = 0; p < inputs; p += ROW) {
        int64_t units = least(ROW, inputs - p);
        for (int64_t b = 0; b < records; b += ROW) {
            if (step) transpose(by_record + b * ROW, layer->a + b * in_units + p * ROW);
            if (step) down(by_record + b * ROW, by_record + b * ROW, ROW);
            if (!first) memset(layer->error + b * in_units + p * ROW, 0, sizeof(float) * ROW * ROW);
        }
        for (int64_t o = 0; o < outputs; o += STRIP) {
            int64_t strip = least(STRIP, outputs - o);
            float *w = layer->w + p * outputs + o * ROW, *m = layer->m + p * outputs + o * ROW;
            float *squares = layer->v + p * outputs + o * ROW;
            const float *through = first ? w : down(strip_of_w, w, strip);
            for (int64_t b = 0; b < records && !first; b += ROW)
                TILED(units, accumulate(rows, layer->error + b * in_units + (p + i) * ROW, through + i,
                                        to_pass + b * out_units + o * ROW, strip, m + (STRIP + i * STRIP / ROW) * ROW));
            if (!step) continue;
            TILED(strip, update(rows, adam, w + i * ROW, m + i * ROW, squares + i * ROW,
                                noisy ? layer->noise + p * outputs + (o + i) * ROW : 0, to_update + (o + i) * ROW,
                                out_units * ROW, by_record, records, step));
        }
        for (int64_t b = 0; b < records && !first; b += ROW)
            through_relu(layer->error + b * in_units + p * ROW, layer->a + b * in_units + p * ROW, units, kept_scale);
    }
    float *bias = layer->w + in_units * outputs, *velocity = layer->m + in_units * outputs;
    for (int64_t o = 0; o < outputs && step; o++) {
        quad sum = {0};
        for (int64_t b = 0; b < records; b += ROW)
            UNROLL for (int q = 0; q < ROW / 4; q++) sum += ((const quad *)(error + b * out_units + o * ROW))[q];
        float gradient = (sum[0] + sum[1]) + (sum[2] + sum[3]);
        if (noisy) gradient += layer->noise[in_units * outputs + o];
        if (adam) {
            ADAM_STEP(float, sqrtf, (*step), bias[o], velocity[o], layer->v[in_units * outputs + o], gradient);
        } else {
            velocity[o] = gradient + step->decay * bias[o] + step->momentum * velocity[o];
            bias[o] -= step->rate * velocity[o];
        }
    }
}

/* A block as an operand, in WORDS words for each 32 terms of a sum. */
typedef struct { float words[ROW * WORDS]; } Packed;

INLINE void pack_row(Packed *to, int r, const vec *row) {
    UNROLL for (int v = 0; v < WORDS / LANES; v++)
        ((vec *)to)[r * WORDS / LANES + v] = word(row[v], row[v + WORDS % ROW / LANES]);
}

INLINE void pack_right(Packed *to, const float *block, int64_t rows) {
    for (int r = 0; r < WORDS; r++)
        UNROLL for (int v = 0; v < VECS; v++)
            AT(to) = word(half_row(block, r, v, rows), half_row(block, r + WORDS % ROW, v, rows));
}

INLINE void multiply_rows(int rows, int add, float *sums, const float *left, const Packed *right, int64_t count) {
    vec sum[TILE][VECS];
    EACH(rows) sum[r][v] = add ? AT(sums) : (vec){0};
    for (int64_t n = 0; n < count; n++, left += ROW * WORDS)
        product(rows, sum, left, WORDS, 1, right[n].words, ROW, (Soon){0});
    EACH(rows) AT(sums) = sum[r][v];
}

INLINE void multiply(int add, float *sums, const Packed *left, const Packed *right, int64_t count) {
    TILED(ROW, multiply_rows(rows, add, sums + i * ROW, left->words + i * WORDS, right, count));
}
