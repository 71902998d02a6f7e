#include "tape_support.h"

#include "analysis/kernel_names.h"
#include "tape/operations.h"

static kernel_names names;

static const kernel_name *name_all(const char *const *mangled, size_t count) {
    kernel_names_free(&names);
    for (size_t i = 0; i < count; i++)
        kernel_names_add(&names, mangled[i]);
    kernel_names_finish(&names);
    return names.all.items;
}

/* The names are those of PyTorch, CUTLASS and cuBLAS, or g++'s for declarations like theirs. */
TEST(short_names_show_the_operation) {
    static const char *const cases[][2] = {
        {"_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpIfNS0_14func_wrapper_tIfZNS0_11sum_f"
         "unctorIfffEclERNS_14TensorIteratorEEUlffE_EEjfLi4ELi4EEEEEvT1_",
         "reduce_kernel<512, 1, ReduceOp<func_wrapper_t<sum_functor(float)>>>"},
        {"_ZN2at6native18elementwise_kernelILi128ELi2EZNS0_22gpu_kernel_impl_nocastIZZZNS0_23direc"
         "t_copy_kernel_cudaERNS_18TensorIteratorBaseEENKUlvE_clEvENKUlvE_clEvEUlfE_EEvS4_RKT_EUli"
         "E_EEviT1_",
         "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<direct_copy_kernel_cuda(float)>>"},
        {"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIN3c108BFloat16ES4_S"
         "4_NS0_15binary_internal10MulFunctorIfEEEESt5arrayIPcLm3EEEEviT0_T1_",
         "vectorized_elementwise_kernel<4, BinaryFunctor<BFloat16, MulFunctor<float>>>"},
        {"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3"
         "EEEEviT0_T1_",
         "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>>"},
        {"_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_18GeluCUDAKernelImplERNS_18Tenso"
         "rIteratorBaseENS0_8GeluTypeEENKUlvE_clEvENKUlvE0_clEvEUlN3c108BFloat16EE_St5arrayIPcLm2E"
         "EEEviT0_T1_",
         "vectorized_elementwise_kernel<4, GeluCUDAKernelImpl(BFloat16)>"},
        {"_ZN2at6native12_GLOBAL__N_128vectorized_layer_norm_kernelIffLb0EEEviT0_PKT_",
         "vectorized_layer_norm_kernel<float, float, false>"},
        {"_ZN7cutlass7Kernel2I68cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_256x128_32x3_tn_alig"
         "n8EEvNT_6ParamsE",
         "Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_256x128_32x3_tn_align8>"},
        {"_ZN8internal5gemvx6kernelIifLb0EEENSt9enable_ifIXntT1_EvE4typeET0_",
         "internal::gemvx::kernel<int, float, false>"},
        {"_Z16gemmSN_TN_kernelIfLi128ELi16ELi2ELi4ELi8ELi9ELb0E30cublasGemvTensorStridedBatchedI"
         "KfES2_S0_IfEEv22cublasGemmSmallNParamsIT7_T8_T9_T_E",
         "gemmSN_TN_kernel<float, 128, 16, 2, 4, 8, 9, false, cublasGemvTensorStridedBatched>"},
        {"_ZN8cublasLt19splitKreduce_kernelILi32ELi16EiffffLb0EfffLb1ELb1ELb0ELb0EEEvNS_18cublas"
         "SplitKParamsIT4_EEPKT2_PKT8_PT7_PT3_PKS2_SF_PKT9_S6_PSG_PvlPS2_PiSL_SL_SF_SF_SF_SF_SF_",
         "splitKreduce_kernel<32, 16, int, float, false, true, true, false, false>"},
        {"_ZN2at6native61_GLOBAL__N__538ad94b_28_ForeachBinaryOpScalarList_cu_dda10a6925multi_te"
         "nsor_apply_kernelINS1_28TensorListScalarListMetadataIfLi1EEENS1_25BinaryOpScalarListFu"
         "nctorIfLi1ELi1ELi0EEEJSt7dividesIfEEEEvT_T0_DpT1_",
         "multi_tensor_apply_kernel<BinaryOpScalarListFunctor<float, 1, 1, 0>, divides<float>>"},
        {"_ZN8cublasLt8epilogue4impl12globalKernelILi8ELi32EfffLb1ELb1ELi1EEEviilPT1_18cublasLtE"
         "pilogue_tiPT2_lPvlllPT3_lPi",
         "cublasLt::epilogue::impl::globalKernel<8, 32, float, float, float, true, true, 1>"},
        {"nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT", "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT"},
        {"_Znot a name", "_Znot a name"},
        {"std::enable_if<(((4)>(0)))&&a::fits<float>::value, void>::type a::scale<float, 4>(int)",
         "scale<float, 4>"},
        {"std::enable_if<(4)<(8), void>::type (anonymous namespace)::scan<4>(int)", "scan<4>"},
        {"std::enable_if<1 << 2 >= 3, void>::type shift<2>(int (*)(int))", "shift<2>"},
        {"decltype ((f)({parm#1})) a::apply<int>(int)", "apply<int>"},
        {"saxpy(float*, int) [clone .kd]", "saxpy"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(name_all(cases[i], 1)->short_name, cases[i][1]);
}

TEST(names_that_would_clash_are_told_apart) {
    static const char *const mangled[] = {"_ZN1a3addEv", "_ZN1b3addEv", "_Z3mulPf",
                                          "_Z3mulPd",    "_Z3subv",     "_ZL3subv"};
    const kernel_name *all = name_all(mangled, COUNT_OF(mangled));
    assert_string_equal(all[0].short_name, "a::add");
    assert_string_equal(all[2].short_name, "mul(float*)");
    assert_contains(all[4].short_name, "sub #");
    assert_string_not_equal(all[4].short_name, all[5].short_name);
}

TEST(a_name_of_ten_kilobytes_is_demangled) {
    static char mangled[11000];
    char *end = stpcpy(mangled, "_Z4gemmI");
    for (int i = 0; i < 400; i++)
        end += sprintf(end, "25a_template_argument_%05d", i);
    memcpy(end, "Evv", 4);
    const kernel_name *name = name_all((const char *[]){mangled}, 1);
    assert_contains(name->full, "a_template_argument_00399>()");
    assert_contains(name->short_name, "gemm<a_template_argument_00000");
    assert_in_range(strlen(name->short_name), 40, 90);
}

TEST(a_name_too_deep_or_too_large_stays_as_linked) {
    static char deep[TAPE_MAX_TEXT], doubling[1000];
    memset(stpcpy(deep, "_Z1f"), 'P', sizeof deep - 6);
    deep[sizeof deep - 2] = 'i';
    char *end = stpcpy(doubling, "_Z1f1AIiiE");
    for (int i = 0; i < 35; i++) {
        char earlier = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        end += sprintf(end, "S_IS%c_S%c_E", earlier, earlier);
    }
    const kernel_name *all = name_all((const char *[]){deep, doubling, "_Z5afterv"}, 3);
    assert_string_equal(all[0].full, deep);
    assert_string_equal(all[1].full, doubling);
    assert_string_equal(all[2].full, "after()");
}

TEST(any_text_can_be_shortened) {
    static const char *const parts[] = {
        "<", ">", "(", ")", "{", "}", "::", ", ", ",", " ", "a", "int", "::{lambda(", ")#1}"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char full[400] = "", *end = full;
        for (uint64_t count = next_random(&seed) % 30; count; count--)
            end = stpcpy(end, parts[next_random(&seed) % COUNT_OF(parts)]);
        char *text =
            shorten_name(full, (name_detail){round % 5, round % 3, round % 2 - 1, round / 30 % 3});
        assert_in_range(strlen(text), 0, 2 * strlen(full));
        free(text);
    }
}

TEST(communication_is_told_by_the_function_and_not_its_arguments) {
    static const char *const communicating[] = {
        "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
        "void (anonymous namespace)::multimem_all_reduce_kernel<half, 16>(half*)",
        "void vllm::cross_device_reduce_1stage<__half, 8>(vllm::RankData*)",
        "_ZN4vllm26cross_device_reduce_2stageI6__halfLi8EEEvPNS_8RankDataE",
        "void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 4>(Params)",
        "void deep_ep::intranode::dispatch<8, 768>(int4*)",
        "userbuffers_fp16_sum_inplace_gpu_rr_rs"};
    static const char *const computing[] = {"void softmax<WarpAllReduce<float>>(float*)",
                                            "_Z7softmaxI13WarpAllReduceEvPf",
                                            "small_reduce_kernel",
                                            "SmallGatherKernel(int)",
                                            "triton_poi_fused_all_gather_into_tensor_3",
                                            "all_gather_matmul",
                                            "_Z99a",
                                            ""};
    for (size_t i = 0; i < COUNT_OF(communicating); i++) {
        assert_true(is_communication_kernel(communicating[i]));
        assert_int_equal(is_nccl_kernel(communicating[i]), i == 0);
    }
    for (size_t i = 0; i < COUNT_OF(computing); i++)
        assert_false(is_communication_kernel(computing[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_names_show_the_operation),
        cmocka_unit_test(names_that_would_clash_are_told_apart),
        cmocka_unit_test(a_name_of_ten_kilobytes_is_demangled),
        cmocka_unit_test(a_name_too_deep_or_too_large_stays_as_linked),
        cmocka_unit_test(any_text_can_be_shortened),
        cmocka_unit_test(communication_is_told_by_the_function_and_not_its_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
