package ptds

import "runtime"

// Pinned runs f on the calling goroutine, kept on one OS thread until f ends,
// and returns f's error. Everything f does therefore sees one per-thread
// default stream and one current context. Goroutines that f starts are not
// pinned. Calls may nest, and a panic in f releases the thread.
//
// The next call may get another thread: f should make its context current
// first, and wait for the work it queued before it returns.
func Pinned(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return f()
}
