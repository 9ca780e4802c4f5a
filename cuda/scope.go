package cuda

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/internal/ffi"
)

// A scope is a user's function that this package is running, and in which some
// calls would deadlock. Go has no goroutine identity, so the goroutine is locked
// to its thread, and known by that.
const (
	hostFuncScope = "host function"
	doScope       = "Do function"
	captureScope  = "capture"
	fileScope     = "reader or writer"
)

var (
	scopes           sync.Map // thread → its innermost scope
	runningHostFuncs atomic.Int32
)

var errInHostFunc = invalid("a host function may not call CUDA; it may only close buffers and other resources")

// enterScope locks the goroutine to its thread until leave is called.
func enterScope(scope string) (leave func()) {
	runtime.LockOSThread()
	thread := ffi.ThreadID()
	outer, nested := scopes.Swap(thread, scope)
	if scope == hostFuncScope {
		runningHostFuncs.Add(1)
	}
	return func() {
		if scope == hostFuncScope {
			runningHostFuncs.Add(-1)
		}
		if nested {
			scopes.Store(thread, outer)
		} else {
			scopes.Delete(thread)
		}
		runtime.UnlockOSThread()
	}
}

// threadScope returns the caller's scope, or "".
func threadScope() string {
	runtime.LockOSThread() // or a scope might begin on this thread after we left it
	defer runtime.UnlockOSThread()
	value, _ := scopes.Load(ffi.ThreadID())
	scope, _ := value.(string)
	return scope
}

func inHostFunc() bool { return runningHostFuncs.Load() != 0 && threadScope() == hostFuncScope }
