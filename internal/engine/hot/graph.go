package hot

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A graph is one kernel's node, for one queue.
type graph struct {
	state  atomic.Int32
	table  *Table
	module *track.Resource
	params driver.CUDA_KERNEL_NODE_PARAMS // that it is made with

	// These are set before the state leaves making.
	exec driver.CUgraphExec
	node driver.CUgraphNode
	uses [1]*track.Resource // g itself
}

// The states of a graph.
const (
	making = iota
	used   // since the latest sweep
	idle
	dropped
)

// newGraph copies the shape of a launch. Every replay gets arguments of its own, so the
// node starts with zeros.
func newGraph(t *Table, module *track.Resource, shape *driver.CUDA_KERNEL_NODE_PARAMS, arguments, bytes int) *graph {
	g := &graph{table: t, module: module, params: *shape}
	g.params.KernelParams, g.params.Extra = nil, nil
	if arguments > 0 {
		zeros, list := make([]uint64, bytes/8+1), make([]unsafe.Pointer, arguments)
		for i := range list {
			list[i] = unsafe.Pointer(&zeros[0])
		}
		g.params.KernelParams = &list[0]
	}
	return g
}

// make reports whether g is ready. It reclaims no memory: a graph is not worth that.
func (g *graph) make(c *track.Context) bool {
	if g.state.Load() == dropped || g.module.Hold() != nil {
		return false
	}
	defer g.module.Drop()
	ctx := c.Handle()
	// A call that fails may still write a handle, which is not valid.
	var source driver.CUgraph
	if ctxcall.GraphCreate(ctx, &source, 0) != nil {
		return false
	}
	var exec driver.CUgraphExec
	if ctxcall.GraphAddKernelNode(ctx, &g.node, source, nil, 0, &g.params) != nil || ctxcall.GraphInstantiate(ctx, &exec, source, 0) != nil {
		c.Report(ctxcall.GraphDestroy(ctx, source))
		return false
	}
	r := c.Adopt(new(track.Resource), track.Spec{Kind: track.KindGraph, Memory: track.DeviceMemory, Free: track.FreeFunc(func() error {
		return errors.Join(ctxcall.GraphExecDestroy(ctx, exec), ctxcall.GraphDestroy(ctx, source))
	})})
	g.exec, g.uses[0] = exec, r
	if r.Keep(g.module, track.AsCode) != nil || !g.state.CompareAndSwap(making, used) {
		r.Close()
		return false
	}
	return true
}

// drop makes no driver call. If g is still being made, its maker closes it.
func (g *graph) drop() {
	if was := g.state.Swap(dropped); was == used || was == idle {
		g.uses[0].Close()
	}
}
