#pragma once
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
