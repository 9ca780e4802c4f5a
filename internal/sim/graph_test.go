package sim_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
)

const relaxed = driver.CU_STREAM_CAPTURE_MODE_RELAXED

func (r *rig) capture(s driver.CUstream, f func()) driver.CUgraph {
	r.Helper()
	r.NoError(driver.StreamBeginCapture(s, relaxed))
	f()
	g := get(r, func(g *driver.CUgraph) error { return driver.StreamEndCapture(s, g) })
	r.Cleanup(func() { _ = driver.GraphDestroy(g) })
	return g
}

func (r *rig) instantiate(g driver.CUgraph) driver.CUgraphExec {
	x := get(r, func(x *driver.CUgraphExec) error { return driver.GraphInstantiate(x, g, 0) })
	r.Cleanup(func() { _ = driver.GraphExecDestroy(x) })
	return x
}

func (r *rig) status(s driver.CUstream) driver.CUstreamCaptureStatus {
	return get(r, func(status *driver.CUstreamCaptureStatus) error { return driver.StreamIsCapturing(s, status) })
}

// follow makes s wait for what has been given to earlier.
func (r *rig) follow(s, earlier driver.CUstream) error {
	e := r.event(driver.CU_EVENT_DISABLE_TIMING)
	return errors.Join(driver.EventRecord(e, earlier), driver.StreamWaitEvent(s, e, 0))
}

func graphReplay(r *rig) {
	s, side, p := r.nonBlocking(), r.nonBlocking(), r.word()
	word, _ := r.pinned()
	var sum atomic.Uint32
	var during driver.CUgraph
	g := r.capture(s, func() {
		r.ok(driver.MemsetD32Async(p, 1, 1, s))
		r.ok(r.follow(side, s))
		same(r, driver.CU_STREAM_CAPTURE_STATUS_ACTIVE, r.status(side))
		r.ok(r.add(s, p, 2))
		r.ok(r.add(side, p, 4))
		r.ok(r.follow(s, side))
		var tail *driver.CUgraphNode
		var count uint64
		r.ok(driver.StreamGetCaptureInfo(s, new(driver.CUstreamCaptureStatus), nil, &during, &tail, nil, &count))
		same(r, 2, count)
		same(r, driver.CU_GRAPH_NODE_TYPE_KERNEL, get(r, func(t *driver.CUgraphNodeType) error { return driver.GraphNodeGetType(*tail, t) }))
		r.ok(driver.MemcpyDtoHAsync(unsafe.Pointer(word), p, 4, s))
		r.ok(r.hostFunc(s, func() { sum.Add(word.Load()) }))
	})
	same(r, g, during)
	same(r, driver.CU_STREAM_CAPTURE_STATUS_NONE, r.status(side))
	same(r, 0, r.read(p), "capturing runs nothing")
	same(r, 5, get(r, func(n *uint64) error { return driver.GraphGetNodes(g, nil, n) }))

	path := filepath.Join(r.TempDir(), "graph.dot")
	r.ok(driver.GraphDebugDotPrint(g, path, 0))
	dot, err := os.ReadFile(path)
	r.NoError(err)
	r.Regexp(`(?s)^digraph.*add.*->`, string(dot))

	x := r.instantiate(g)
	r.ok(driver.GraphUpload(x, s))
	for i := range 100 {
		r.ok(driver.GraphLaunch(x, []driver.CUstream{s, side}[i%2]), "launches of one graph do not overlap")
	}
	r.ok(driver.CtxSynchronize())
	same(r, 700, sum.Load())
}

func graphUpdate(r *rig) {
	s, p := r.nonBlocking(), r.word()
	x := r.instantiate(r.capture(s, func() { r.ok(r.add(s, p, 1)) }))
	var info driver.CUgraphExecUpdateResultInfo
	update := func(f func()) error { return driver.GraphExecUpdate(x, r.capture(s, f), &info) }
	open := r.block(s)
	r.ok(driver.GraphLaunch(x, s))
	r.ok(update(func() { r.ok(r.add(s, p, 10)) }))
	open()
	r.is(update(func() { r.ok(errors.Join(r.add(s, p, 100), r.add(s, p, 100))) }), driver.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
	same(r, driver.CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, info.Result)
	r.is(update(func() { r.ok(driver.MemsetD32Async(p, 0, 1, s)) }), driver.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
	same(r, driver.CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, info.Result)
	r.ok(driver.GraphLaunch(x, s))
	r.ok(driver.StreamSynchronize(s))
	same(r, 11, r.read(p), "an update leaves earlier launches alone, and a failed one changes nothing")
}

func graphUpdateOfACopy(r *rig) {
	s, a, b := r.nonBlocking(), r.word(), r.word()
	_, host := r.pinned()
	copyTo := func(dst driver.CUdeviceptr) driver.CUgraph {
		return r.capture(s, func() { r.ok(driver.MemcpyAsync(dst, a, 4, s)) })
	}
	x, info := r.instantiate(copyTo(b)), new(driver.CUgraphExecUpdateResultInfo)
	r.ok(driver.GraphExecUpdate(x, copyTo(r.word()), info))
	r.ok(driver.GraphExecUpdate(x, copyTo(host), info))
}

func captureViolations(r *rig) {
	const unsupported, invalidated = driver.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, driver.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
	s, side, empty, e := r.stream(0), r.nonBlocking(), r.function("empty"), r.event(0)
	var g driver.CUgraph
	r.is(driver.StreamBeginCapture(driver.CU_STREAM_LEGACY, relaxed), unsupported)
	r.is(driver.StreamEndCapture(s, &g), driver.CUDA_ERROR_ILLEGAL_STATE)
	for _, c := range []struct {
		name string
		code driver.CUresult
		call func() error
	}{
		{"stream query", unsupported, func() error { return driver.StreamQuery(s) }},
		{"stream wait", unsupported, func() error { return driver.StreamSynchronize(s) }},
		{"context wait", unsupported, driver.CtxSynchronize},
		{"stream callback", unsupported, func() error { return r.callback(s, func(driver.CUstream, driver.CUresult) {}) }},
		{"legacy stream", driver.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, func() error { return launch(empty, driver.CU_STREAM_LEGACY) }},
		{"captured event", driver.CUDA_ERROR_CAPTURED_EVENT, func() error { return errors.Join(driver.EventRecord(e, s), driver.EventQuery(e)) }},
		{"outside event", driver.CUDA_ERROR_STREAM_CAPTURE_ISOLATION, func() error { return errors.Join(launch(empty, side), r.follow(s, side)) }},
	} {
		r.NoError(driver.StreamBeginCapture(s, relaxed), c.name)
		r.is(c.call(), c.code, c.name)
		same(r, driver.CU_STREAM_CAPTURE_STATUS_INVALIDATED, r.status(s), c.name)
		r.is(launch(empty, s), invalidated, c.name)
		r.is(driver.StreamEndCapture(s, &g), invalidated, c.name)
		same(r, 0, g, c.name)
	}

	r.NoError(driver.StreamBeginCapture(s, relaxed))
	r.is(driver.StreamBeginCapture(s, relaxed), driver.CUDA_ERROR_ILLEGAL_STATE)
	r.ok(r.follow(side, s))
	r.ok(launch(empty, side))
	r.is(driver.StreamEndCapture(s, &g), driver.CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
	same(r, driver.CU_STREAM_CAPTURE_STATUS_NONE, r.status(s))
	same(r, driver.CU_STREAM_CAPTURE_STATUS_NONE, r.status(side))
}

func captureModes(r *rig) {
	const global, local = driver.CU_STREAM_CAPTURE_MODE_GLOBAL, driver.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
	s := r.nonBlocking()
	for _, c := range []struct {
		capture, thread     driver.CUstreamCaptureMode
		sameThread, refused bool
	}{
		{global, global, false, true},
		{global, local, false, false},
		{global, local, true, true},
		{global, relaxed, true, false},
		{local, global, false, false},
		{local, global, true, true},
		{relaxed, global, true, false},
		{relaxed, global, false, false},
	} {
		allocate := func() error {
			mode := c.thread
			exchange := func() error { return driver.ThreadExchangeStreamCaptureMode(&mode) }
			return errors.Join(exchange(), driver.MemAlloc(new(driver.CUdeviceptr), 4), exchange())
		}
		r.NoError(driver.StreamBeginCapture(s, c.capture))
		var err error
		if c.sameThread {
			err = allocate()
		} else {
			err = <-r.elsewhere(allocate)
		}
		var g driver.CUgraph
		if end := driver.StreamEndCapture(s, &g); c.refused {
			r.is(err, driver.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "%+v", c)
			r.is(end, driver.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "%+v", c)
		} else {
			r.ok(errors.Join(err, end, driver.GraphDestroy(g)), "%+v", c)
		}
	}
	r.NoError(driver.StreamBeginCapture(s, local))
	r.is(<-r.elsewhere(func() error { return driver.StreamEndCapture(s, new(driver.CUgraph)) }), driver.CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
	same(r, driver.CU_STREAM_CAPTURE_STATUS_NONE, r.status(s), "that ended it all the same")
}
