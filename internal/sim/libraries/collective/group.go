package collective

import (
	"math"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/sim"
	"github.com/purecuda/purecuda/lib/nccl"
)

// A group is what a thread has called since ncclGroupStart.
type group struct {
	depth   int
	batches map[*comm]*batch
	err     error
}

// A batch is one communicator's part of a group. It runs as one kernel.
type batch struct {
	stream     driver.CUstream
	operations []operation
}

type operation struct {
	header
	src, dst sim.Range // empty where this rank has none
}

func (b *batch) ranges() (list []sim.Range) {
	for _, o := range b.operations {
		list = append(list, o.src, o.dst)
	}
	return list
}

func groupStart(call sim.Call) error {
	groups := stateOf(call).groups
	if groups[call.Thread()] == nil {
		groups[call.Thread()] = &group{batches: map[*comm]*batch{}}
	}
	groups[call.Thread()].depth++
	return nil
}

func groupEnd(call sim.Call) error {
	groups := stateOf(call).groups
	g := groups[call.Thread()]
	if g == nil {
		return sim.Refuse(nccl.NcclInvalidUsage, "this thread has no open group")
	}
	if g.depth--; g.depth > 0 {
		return nil
	}
	delete(groups, call.Thread())
	if g.err != nil || len(g.batches) == 0 {
		return g.err
	}
	for c, b := range g.batches {
		c.waiting = b
		c.connect(b)
	}
	return errInProgress
}

// add puts an operation in the thread's group, or in one of its own.
func add(call sim.Call, handle nccl.NcclComm_t, stream driver.CUstream, h header, src, dst driver.CUdeviceptr) error {
	_ = groupStart(call) // it never fails
	g := stateOf(call).groups[call.Thread()]
	err := g.add(call, handle, stream, h, src, dst)
	if err == nil {
		return groupEnd(call)
	}
	g.err = sim.Refuse(nccl.NcclInvalidUsage, "a call in the group failed")
	_ = groupEnd(call) // it would say the same, less well
	return err
}

func (g *group) add(call sim.Call, handle nccl.NcclComm_t, stream driver.CUstream, h header, src, dst driver.CUdeviceptr) error {
	c, err := sim.FindHandle[comm](call, handle)
	switch {
	case err != nil:
		return err
	case !c.ready || c.waiting != nil:
		return call.Misuse("the communicator's previous call is in progress until ncclCommGetAsyncError says otherwise")
	case h.Type < 0 || h.Type >= nccl.NcclNumTypes || h.Op < 0 || h.Op >= nccl.NcclNumOps || h.Rank < 0 || h.Rank >= c.self.Size:
		return sim.Refuse(nccl.NcclInvalidArgument, "the type, the reduction or the rank is out of range")
	case c.self.Size == 1 && h.Op == nccl.NcclAvg && (h.Type == nccl.NcclFloat8e4m3 || h.Type == nccl.NcclFloat8e5m2):
		return sim.Refuse(nccl.NcclInvalidArgument, "one rank cannot take a mean of 8-bit floats")
	case h.Count > math.MaxInt64/8/uint64(c.self.Size):
		return call.Misuse("the count, %d, overflows", h.Count)
	case h.Count == 0:
		return sim.NotModelled("operations on no elements")
	}
	o := operation{header: h}
	err = call.In(c.ctx, func() (err error) {
		srcBytes, dstBytes := h.sizes(c.self.Rank, c.self.Size)
		if o.src, err = call.Range(src, srcBytes); err == nil {
			o.dst, err = call.Range(dst, dstBytes)
		}
		if size := numbers[h.Type].size; err == nil && (uint64(src)%size != 0 || uint64(dst)%size != 0) {
			return call.Misuse("a buffer is not aligned for %v", h.Type)
		}
		if err == nil && !mayShare(uint64(src), srcBytes, uint64(dst), dstBytes, c.self.Rank) {
			return call.Misuse("the buffers overlap, but not in the way of an operation in place")
		}
		return err
	})
	if err != nil {
		return err
	}
	if g.batches[c] == nil {
		g.batches[c] = &batch{stream: stream}
	}
	b := g.batches[c]
	if b.stream != stream {
		return sim.NotModelled("one communicator on several streams in a group")
	}
	b.operations = append(b.operations, o)
	return nil
}

// mayShare reports whether two buffers are apart, the same, or the rank's part and the whole.
func mayShare(a, aBytes, b, bBytes uint64, rank int32) bool {
	switch {
	case aBytes > bBytes:
		return mayShare(b, bBytes, a, aBytes, rank)
	case aBytes == 0 || a+aBytes <= b || b+bBytes <= a:
		return true
	case aBytes == bBytes:
		return a == b
	}
	return a == b+uint64(rank)*aBytes
}
