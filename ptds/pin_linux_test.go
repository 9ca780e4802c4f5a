package ptds_test

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/purecuda/purecuda/ptds"
)

func TestPinnedStaysOnOneThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			assert.NoError(t, ptds.Pinned(func() error {
				thread := syscall.Gettid()
				// Neither a nested call nor its panic may undo the outer pin.
				assert.ErrorIs(t, ptds.Pinned(func() error { return io.EOF }), io.EOF)
				assert.Panics(t, func() { _ = ptds.Pinned(func() error { panic("inner") }) })
				for range 100 {
					time.Sleep(50 * time.Microsecond)
					if syscall.Gettid() != thread {
						return errors.New("the goroutine changed thread")
					}
				}
				return nil
			}))
		})
	}
	wg.Wait()
}

// A goroutine that ends while locked takes its thread with it, so a missed
// unlock shows as a new thread for every goroutine.
func TestPinnedReleasesTheThreadAfterAPanic(t *testing.T) {
	const goroutines = 200
	threads := map[int]bool{}
	for range goroutines {
		var wg sync.WaitGroup
		wg.Go(func() {
			defer func() { _ = recover() }()
			_ = ptds.Pinned(func() error {
				threads[syscall.Gettid()] = true
				panic("f")
			})
		})
		wg.Wait()
	}
	assert.Less(t, len(threads), goroutines/2)
}
