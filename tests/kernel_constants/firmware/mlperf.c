/* MLPerf Tiny's keyword spotter and anomaly detector, from paramgen's output alone. */
#include "layers.h"
#include "m.h"

static int8_t a[TINY_KWS_OP0_OUTPUT_SIZE], b[TINY_KWS_OP0_OUTPUT_SIZE];

static void spot_keyword(const int8_t *features)
{
    CONV(TINY_KWS_OP0, tiny_kws_op0, features, a);
    DEPTHWISE(TINY_KWS_OP1, tiny_kws_op1, a, b);
    CONV(TINY_KWS_OP2, tiny_kws_op2, b, a);
    DEPTHWISE(TINY_KWS_OP3, tiny_kws_op3, a, b);
    CONV(TINY_KWS_OP4, tiny_kws_op4, b, a);
    DEPTHWISE(TINY_KWS_OP5, tiny_kws_op5, a, b);
    CONV(TINY_KWS_OP6, tiny_kws_op6, b, a);
    DEPTHWISE(TINY_KWS_OP7, tiny_kws_op7, a, b);
    CONV(TINY_KWS_OP8, tiny_kws_op8, b, a);
    POOL(TINY_KWS_OP9, tiny_kws_op9, a, b); /* op10 only reshapes */
    DENSE(TINY_KWS_OP11, tiny_kws_op11, b, a);
    PRINT(a, TINY_KWS_OP11_OUTPUT_SIZE);
    SOFTMAX(TINY_KWS_OP12, tiny_kws_op12, a, b);
    PRINT(b, TINY_KWS_OUTPUT0_SIZE);
}

static void reconstruct_sound(const int8_t *features)
{
    DENSE(TINY_AD_OP0, tiny_ad_op0, features, a);
    DENSE(TINY_AD_OP1, tiny_ad_op1, a, b);
    DENSE(TINY_AD_OP2, tiny_ad_op2, b, a);
    DENSE(TINY_AD_OP3, tiny_ad_op3, a, b);
    DENSE(TINY_AD_OP4, tiny_ad_op4, b, a);
    DENSE(TINY_AD_OP5, tiny_ad_op5, a, b);
    DENSE(TINY_AD_OP6, tiny_ad_op6, b, a);
    DENSE(TINY_AD_OP7, tiny_ad_op7, a, b);
    DENSE(TINY_AD_OP8, tiny_ad_op8, b, a);
    DENSE(TINY_AD_OP9, tiny_ad_op9, a, b);
    PRINT(b, TINY_AD_OUTPUT0_SIZE);
}

int main(void)
{
    for (unsigned i = 0; i < TINY_WORDS_DIM0; i++)
        spot_keyword(tiny_words + i * TINY_KWS_INPUT0_SIZE);
    for (unsigned i = 0; i < TINY_SOUNDS_DIM0; i++)
        reconstruct_sound(tiny_sounds + i * TINY_AD_INPUT0_SIZE);
    return 0;
}
