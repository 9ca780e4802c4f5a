//go:build cbench

package bench

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/internal/testing/bench/native"
)

// A route is one way to copy between src and dst on the host and a buffer.
type route struct {
	up, down side
	dst      []byte
}

// verified sends the data up and down once, which also warms the route.
func (t route) verified(what string, b *cuda.Buffer[byte]) route {
	check(b.Fill(0))
	wipe(t.dst)
	t.up(new(stopwatch))
	t.down(new(stopwatch))
	expectScrambled(what, t.dst)
	return t
}

func (t route) way(direction string) side {
	if direction == "up" {
		return t.up
	}
	return t.down
}

var directions = []string{"up", "down"}

func repeat(n int, f func() error) side {
	return timed(func() {
		for range n {
			check(f())
		}
	})
}

// sliceRoutes are our copy of plain memory, and the driver's.
func (r *rig) sliceRoutes(b *cuda.Buffer[byte], src, dst []byte, n int) (ours, c route) {
	ours = route{repeat(n, func() error { return b.CopyFrom(src) }), repeat(n, func() error { return b.CopyTo(dst) }), dst}
	c = route{
		func(w *stopwatch) { w.set(native.Pageable(r.ctx, b.Ptr(), src, true, n)) },
		func(w *stopwatch) { w.set(native.Pageable(r.ctx, b.Ptr(), dst, false, n)) }, dst,
	}
	return ours.verified("our copy of a slice", b), c.verified("C's pageable copy", b)
}

// pinnedRoutes are our copy of pinned memory, and C's.
func (r *rig) pinnedRoutes(b *cuda.Buffer[byte], n int) (ours, c route) {
	src, dst, raw := must(cuda.AllocHost[byte](r.GPU, b.Len())), must(cuda.AllocHost[byte](r.GPU, b.Len())), r.rawStream()
	scramble(src.Data())
	ours = route{repeat(n, func() error { return cuda.Copy(b, src) }), repeat(n, func() error { return cuda.Copy(dst, b) }), dst.Data()}
	c = route{
		func(w *stopwatch) { w.set(native.Pinned(r.ctx, raw, b.Ptr(), src.Data(), true, n)) },
		func(w *stopwatch) { w.set(native.Pinned(r.ctx, raw, b.Ptr(), dst.Data(), false, n)) }, dst.Data(),
	}
	return ours.verified("our pinned copy", b), c.verified("C's pinned copy", b)
}

// copyPlan gives small copies long batches, and large ones few rounds.
func (s *session) copyPlan(size int) plan {
	return plan{ops: pick(s, min(50, max(1, 8*mib/size)), 2), rounds: min(21, max(3, 2*gib/size/2|1)), warm: true}
}

func pinnedCopies(s *session) {
	r := s.open()
	for _, size := range pick(s, []int{mib, 16 * mib, 256 * mib}, []int{mib}) {
		p := s.copyPlan(size)
		p.rounds = 15
		ours, c := r.pinnedRoutes(must(cuda.Alloc[byte](r.GPU, size)), p.ops)
		for _, d := range directions {
			t := s.compare(p, ours.way(d), c.way(d))
			s.print("pinned/"+label(size)+"/"+d, t[0].rate(size), "C "+t[1].rate(size), s.atLeast(t[1].over(t[0]), 0.98), perOp(p.allocations(ours.way(d))))
		}
	}
}

func stagedCopies(s *session) {
	r, size, p := s.open(), pick(s, 256*mib, 8*mib), plan{ops: 1, rounds: 31, warm: true}
	b, host := must(cuda.Alloc[byte](r.GPU, size)), s.memory(2*size)
	scramble(host[:size])
	ours, pageable := r.sliceRoutes(b, host[:size], host[size:], 1)
	_, pinned := r.pinnedRoutes(b, 1)
	for _, d := range directions {
		t := s.compare(p, ours.way(d), pinned.way(d), pageable.way(d), r.hostLimit(b, host[:size], host[size:], d))
		s.print("staged/"+label(size)+"/"+d, t[0].rate(size), "C pinned "+t[1].rate(size), "host's limit "+t[3].rate(size),
			s.atLeast(max(t[1].over(t[0]), t[3].over(t[0])), 0.9),
			fmt.Sprintf("pageable %s x%.2f", t[2].rate(size), t[2].over(t[0])), perOp(p.allocations(ours.way(d))))
	}
}

// hostLimit does both halves of a staged copy at once, with no order between them: all
// cores copy between plain and pinned memory, while the bus moves as many bytes. Each core
// takes the next piece, and reuses its pinned memory, so that caches help as they do staging.
func (r *rig) hostLimit(b *cuda.Buffer[byte], src, dst []byte, direction string) side {
	const piece = 1 * mib
	cores, stream := runtime.GOMAXPROCS(0), r.stream()
	onBus, stages := must(cuda.AllocHost[byte](r.GPU, b.Len())), must(cuda.AllocHost[byte](r.GPU, cores*piece)).Data()
	scramble(onBus.Data())
	return timed(func() {
		if direction == "up" {
			check(cuda.CopyOn(stream, b, onBus))
		} else {
			check(cuda.CopyOn(stream, onBus, b))
		}
		var taken atomic.Int64
		next := func() int { return int(taken.Add(piece)) - piece }
		spawn(cores, func(core int) {
			stage := stages[core*piece:][:piece]
			for at := next(); at < len(src); at = next() {
				if direction == "up" {
					copy(stage, src[at:])
				} else {
					copy(dst[at:], stage)
				}
			}
		})()
		wait(stream)
	})
}

// sliceCopies runs with the given GOMAXPROCS; 0 leaves it alone.
func sliceCopies(procs int) func(*session) {
	return func(s *session) {
		sizes := pick(s,
			[]int{4, 4 * kib, 64 * kib, 256 * kib, 512 * kib, mib, 2 * mib, 4 * mib, 8 * mib, 16 * mib, 64 * mib, 256 * mib, 2 * gib},
			[]int{4, 256 * kib, 8 * mib})
		largest := sizes[len(sizes)-1]
		host := s.memory(2 * largest)
		scramble(host[:largest])
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		r := s.open()
		s.print("slice", fmt.Sprintf("GOMAXPROCS=%d: up | down, each as ours and C's pageable copy", runtime.GOMAXPROCS(0)))
		for _, size := range sizes {
			b, p := must(cuda.Alloc[byte](r.GPU, size)), s.copyPlan(size)
			ours, c := r.sliceRoutes(b, host[:size], host[largest:][:size], p.ops)
			line := fmt.Sprintf("%5s", label(size))
			for i, d := range directions {
				t := s.compare(p, ours.way(d), c.way(d))
				line += fmt.Sprintf("%s %v %v %s %s", " |"[:2*i], t[0], t[1], s.atMost(t[0].over(t[1]), 1.1), perOp(p.allocations(ours.way(d))))
			}
			fmt.Fprintln(s.out, line)
			check(b.Close())
		}
	}
}
