//go:build cbench

package bench

import (
	"fmt"
	"runtime"
	"time"

	"github.com/purecuda/purecuda/cuda"
)

// flatLimit is how much slower an operation may get and still count as flat.
const flatLimit = 1.2

// flat prints the cost at 10 times n beside that at n. Each scale has a GPU
// value of its own, so that the two can be interleaved.
func (s *session) flat(name string, n int, p plan, build func(r *rig, n int) side) {
	// The side with fewer streams would otherwise be the first to get hot.
	small, large := s.open(cuda.WithPlainLaunches()), s.open(cuda.WithPlainLaunches())
	many := build(large, 10*n)
	t := s.compare(p, many, build(small, n))
	s.print("flat/"+name, fmt.Sprintf("%d: %v", 10*n, t[0]), fmt.Sprintf("%d: %v", n, t[1]),
		s.atMost(t[0].over(t[1]), flatLimit), perOp(p.allocations(many)))
	check(small.Close())
	check(large.Close())
}

// rotate launches on the streams and counters in turn, and checks the first counter.
func rotate(r *rig, ops int, streams []*cuda.Stream, totals []*cuda.Buffer[uint32]) side {
	k, next := r.kernel("add2"), 0
	return func(w *stopwatch) {
		w.start()
		for range ops {
			check(streams[next%len(streams)].Launch(k, single, totals[next%len(totals)], step))
			next++
		}
		w.stop()
		wait(streams...)
		expect("the first counter", read(totals[0]), uint32((next+len(totals)-1)/len(totals))*step)
	}
}

func flatBuffers(s *session) {
	n, p := pick(s, 1000, 4), plan{ops: 2 * s.batch(), rounds: 31}
	live := func(r *rig, n int) []*cuda.Buffer[uint32] {
		return append(several(n-1, func() *cuda.Buffer[uint32] { return must(cuda.Alloc[uint32](r.GPU, 1)) }), r.counter())
	}
	s.flat("buffers", n, p, func(r *rig, n int) side {
		totals := live(r, n)
		totals[0], totals[n-1] = totals[n-1], totals[0]
		return rotate(r, p.ops, several(1, r.stream), totals)
	})
	s.flat("alloc", n, p, func(r *rig, n int) side {
		live(r, n)
		return timed(func() {
			for i := range p.ops {
				check(must(cuda.Alloc[byte](r.GPU, (1+i%2)*kib)).Close())
			}
		})
	})
}

func flatStreams(s *session) {
	n, p := pick(s, 20, 2), plan{ops: pick(s, 800, 20), rounds: 15}
	s.flat("streams", n, p, func(r *rig, n int) side { return rotate(r, p.ops, several(n, r.stream), several(n, r.counter)) })
	s.flat("one-buffer", n, p, func(r *rig, n int) side { return rotate(r, p.ops, several(n, r.stream), several(1, r.counter)) })
	// The driver's own cost may grow with the streams too.
	r := s.open()
	c, raw := r.inC(r.kernel("add2"), uint64(r.counter().Ptr()), uint64(step)), several(10*n, r.rawStream)
	t := s.compare(p, func(w *stopwatch) { w.set(c.Queue(p.ops, raw...)) }, func(w *stopwatch) { w.set(c.Queue(p.ops, raw[:n]...)) })
	s.print("flat/streams in C", fmt.Sprintf("%d: %v  %d: %v  x%.3f", 10*n, t[0], n, t[1], t[0].over(t[1])))
}

// Each goroutine launches and waits, on one of 8 streams.
func flatGoroutines(s *session) {
	p := plan{ops: pick(s, 4000, 40), rounds: 7}
	s.flat("goroutines", pick(s, 100, 2), p, func(r *rig, n int) side {
		k, streams, totals := r.kernel("add2"), several(8, r.stream), several(8, r.counter)
		launched := 0
		return func(w *stopwatch) {
			w.start()
			spawn(n, func(i int) {
				for range p.ops / n {
					check(streams[i%8].Launch(k, single, totals[i%8], step))
					wait(streams[i%8])
				}
			})()
			w.stop()
			launched += p.ops
			expect("the counters' sum", read(totals...), uint32(launched)*step)
		}
	})
}

func flatHeap(s *session) {
	r, n := s.open(), pick(s, 1_000_000, 200)
	if s.Long {
		n *= 10
	}
	k, total, stream := r.kernel("add2"), r.counter(), r.stream()
	launch := func(n int) {
		for range n {
			check(stream.Launch(k, single, total, step))
		}
	}
	heap := func() int64 {
		runtime.GC()
		runtime.GC() // the first only moves what sync.Pools hold to their victim caches
		return int64(memStats().HeapAlloc)
	}
	launch(s.batch())
	before, began := heap(), time.Now()
	launch(n)
	took, after := time.Since(began), heap()
	wait(stream)
	expect("the counter", read(total), uint32(s.batch()+n)*step)
	s.print("flat/heap", fmt.Sprintf("%d launches of %s", n, duration(float64(took)/float64(n))),
		fmt.Sprintf("heap %d to %d KiB %s", before/kib, after/kib, s.verdict("<=+64KiB", after-before <= 64*kib)))
}
