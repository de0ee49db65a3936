// What all reductions share. A team folds each output's elements, and merges its members' results.
//
// Where there are too few outputs to fill the GPU, several blocks each fold a part of one, and a
// second launch merges the parts. No step is atomic, so a result is the same on every run.
#pragma once

#include "lanes.cuh"
#include "team.cuh"

enum class Fold : u32 { Sum, Prod, Mean, Min, Max, ArgMin, ArgMax, Any, All, Variance, Deviation };
