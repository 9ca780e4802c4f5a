package sim

import "sync/atomic"

var wantDirect atomic.Bool

// UseDirect makes machines installed before undo is called serve calls without
// the crossing into C, which the race detector takes for synchronisation. It
// reports whether it has an effect, which is in race builds alone.
//
// Two goroutines that call such a machine are then not ordered by it, with one
// exception that CUDA promises: a host function comes after the call that queued
// it, and before any call that returns later. Kernels are ordered with nobody, so
// they share variables with a test through atomics or channels. Machine's own
// methods do order their callers.
func UseDirect() (undo func(), effective bool) {
	previous := wantDirect.Swap(true)
	return func() { wantDirect.Store(previous) }, raceEnabled
}
