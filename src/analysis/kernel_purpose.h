/* What a kernel is for, as far as its name tells. */
#pragma once
#include <stdbool.h>

bool is_optimizer(const char *kernel);
bool is_backward(
    const char *kernel); /* also true of some in inference, which run convolutions so */
bool is_attention(const char *kernel);
bool only_moves_data(const char *kernel); /* it copies, converts or fills */
