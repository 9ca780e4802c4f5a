/* The files here stand in for the system headers that NVIDIA's include, with
   only the names those use. */
#pragma once
typedef unsigned long long size_t;
