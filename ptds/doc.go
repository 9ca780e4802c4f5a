// Package ptds selects CUDA's default stream: the one that work runs on when a
// call names no stream.
//
// In [Legacy] mode the whole context shares one default stream, so work from
// different goroutines runs one piece after another. In [PerThread] mode each
// OS thread has its own, and the work overlaps. C programs choose when they are
// compiled; purecuda chooses when the driver is loaded, from [EnvVar].
//
// # The hazard
//
// A per-thread stream belongs to an OS thread, and Go moves a goroutine between
// threads whenever it likes. A goroutine that launches a kernel and then copies
// the result back may do the two on different threads, so on different streams.
// The copy then does not wait for the kernel: it reads stale data, and no call
// reports an error.
//
// Code that uses package driver must run each such sequence inside [Pinned],
// and wait for its work before it returns. Package cuda is safe in both modes
// without pinning.
package ptds
