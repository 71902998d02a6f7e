/* Two kernels for programs that load a module. Each takes the address of a 64-bit state. */
#pragma once

#define MIXING_ENTRY(name, salt)                        \
    ".visible .entry " name "(.param .u64 address) {\n" \
    "  .reg .u64 %at, %state;\n"                        \
    "  ld.param.u64 %at, [address];\n"                  \
    "  cvta.to.global.u64 %at, %at;\n"                  \
    "  ld.global.u64 %state, [%at];\n"                  \
    "  mad.lo.u64 %state, %state, 48271, " salt ";\n"   \
    "  st.global.u64 [%at], %state;\n"                  \
    "  ret;\n"                                          \
    "}\n"

enum { MIXING_FACTOR = 48271 };

static const char MIXING_PTX[] = ".version 7.0\n.target sm_70\n.address_size 64\n" //
    MIXING_ENTRY("loaded_one", "1") MIXING_ENTRY("loaded_two", "2");
