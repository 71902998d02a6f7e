/* Between the two halves of the stand-in for libcupti.so.13. */
#pragma once
#include "standin.h"

#pragma GCC visibility push(hidden)

extern driver_table *driver;

/* Fails if the driver serves another copy of CUPTI. */
CUptiResult attach(void);

void record_launch(const gpu_work *work, CUcontext context);
void reset_activity(void);
bool traces_kernels(void);

bool sampling_is_enabled(void);
void sampling_see_module(const CUpti_ModuleResourceData *module);
void sampling_see_launch(const gpu_work *work, CUcontext context);
void meters_see_module(const CUpti_ModuleResourceData *module);
void meters_see_launch(const gpu_work *work);

#pragma GCC visibility pop
