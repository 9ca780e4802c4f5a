package staging

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

const (
	// stageFrom is the size from which staging beats the driver's own copy.
	stageFrom = 8 << 20
	// shareFrom is the size from which it pays to wake more goroutines.
	shareFrom = 2 << 20
	// maxWorkers is about what it takes to fill the bus.
	maxWorkers = 16
)

// plan returns the chunk size and the number of goroutines for a transfer. The
// device spends some microseconds on each chunk, which favours large ones, and
// idles until the first is filled, which favours small ones: the square root
// balances the two.
func (s *Stages) plan(size int) (chunk, workers int) {
	chunk = min(max(int(256*math.Sqrt(float64(size)))&^4095, 4096), s.chunkSize)
	if size < shareFrom {
		return chunk, 1
	}
	return chunk, min(runtime.GOMAXPROCS(0), cap(s.leases), maxWorkers, size/(2*chunk))
}

// transfer is a copy through pinned chunks. One core's memcpy is far slower than
// the bus, so several goroutines each take the next chunk until none is left.
type transfer struct {
	dir  Direction
	ptr  driver.CUdeviceptr
	size int
	// host fills or drains the chunk that starts at offset.
	host func(chunk []byte, offset int) error

	// stream takes every chunk. The device needs some microseconds to turn to another.
	stream driver.CUstream
	chunk  int
	next   atomic.Int64
	err    atomic.Pointer[error]
}

// run does t with the stage first, and with as many others as help and are free.
func (s *Stages) run(ctx context.Context, first *stage, t *transfer) error {
	var workers int
	t.chunk, workers = s.plan(t.size)
	t.stream = first.stream
	var wg sync.WaitGroup
	var help func(more int)
	help = func(more int) {
		// Each helper starts two others, so that nobody spends long on that.
		for _, share := range []int{more / 2, more - more/2} {
			if share > 0 {
				wg.Go(func() {
					st, err := s.tryGet()
					if st != nil {
						help(share - 1)
						s.work(ctx, st, t)
					} else {
						t.abort(err)
					}
				})
			}
		}
	}
	defer wg.Wait() // also if a reader ends this goroutine
	help(workers - 1)
	s.work(ctx, first, t)
	wg.Wait()
	if err := t.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (t *transfer) abort(err error) {
	if err != nil {
		failure := err
		t.err.CompareAndSwap(nil, &failure)
	}
}

// claim returns the offset and size of the next chunk, or size 0 at the end.
func (t *transfer) claim(ctx context.Context) (offset, size int) {
	next := t.next.Add(int64(t.chunk)) - int64(t.chunk)
	if next >= int64(t.size) {
		return 0, 0
	}
	if t.abort(ctx.Err()); t.err.Load() != nil {
		return 0, 0
	}
	return int(next), min(t.chunk, t.size-int(next))
}

var errExited = errors.New("the reader or writer ended its goroutine")

// work moves chunks through st, and gives it back.
func (s *Stages) work(ctx context.Context, st *stage, t *transfer) {
	err := errExited
	defer func() {
		t.abort(err)
		t.abort(s.ctx.Synchronize(t.stream))
		s.put(st)
	}()
	if t.dir == ToDevice {
		err = s.stageUp(ctx, st, t)
	} else {
		err = s.stageDown(ctx, st, t)
	}
}

func (s *Stages) stageUp(ctx context.Context, st *stage, t *transfer) error {
	for n := 0; ; n++ {
		offset, size := t.claim(ctx)
		if size == 0 {
			return nil
		}
		if n >= len(st.chunks) {
			if err := ctxcall.EventSynchronize(s.ctx.Handle(), st.moved[n%2]); err != nil {
				return err
			}
		}
		if err := t.host(st.chunks[n%2][:size:size], offset); err != nil {
			return err
		}
		if err := s.moveChunk(st, n%2, t, offset, size); err != nil {
			return err
		}
	}
}

func (s *Stages) stageDown(ctx context.Context, st *stage, t *transfer) error {
	var pendingOffset, pendingSize int
	for n := 0; ; n++ {
		offset, size := t.claim(ctx)
		if size > 0 {
			if err := s.moveChunk(st, n%2, t, offset, size); err != nil {
				return err
			}
		}
		if pendingSize > 0 {
			other := 1 - n%2
			if err := ctxcall.EventSynchronize(s.ctx.Handle(), st.moved[other]); err != nil {
				return err
			}
			if err := t.host(st.chunks[other][:pendingSize:pendingSize], pendingOffset); err != nil {
				return err
			}
		}
		if size == 0 {
			return nil
		}
		pendingOffset, pendingSize = offset, size
	}
}

// moveChunk has the device start on chunk i of st.
func (s *Stages) moveChunk(st *stage, i int, t *transfer, offset, size int) error {
	if err := s.copyAsync(t.dir, t.ptr+driver.CUdeviceptr(offset), st.chunks[i][:size], t.stream); err != nil {
		return err
	}
	return ctxcall.EventRecord(s.ctx.Handle(), st.moved[i], t.stream)
}
