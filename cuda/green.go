package cuda

import (
	"fmt"
	"sync"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
)

// A greenContext is the driver's side of a Partition. Destroying one does not give back the
// 4 MiB of the device that it takes, so each is made once, for all partitions of that place.
type greenContext struct {
	ctx    driver.CUcontext
	handle driver.CUgreenCtx
	mu     sync.Mutex // only one thread at a time may use the handle
}

// greenContext returns the one for multiprocessors that come after splits of those sizes.
func (g *GPU) greenContext(after []int, of *driver.CUdevResource) (*greenContext, error) {
	return track.Shared(g.engine, fmt.Sprint("green context ", after, multiprocessorsOf(of)), func() (*greenContext, error) {
		c := &greenContext{ctx: g.ctx}
		return c, g.engine.Make(func() error {
			var description driver.CUdevResourceDesc
			if err := ctxcall.DevResourceGenerateDesc(g.ctx, &description, of, 1); err != nil {
				return err
			}
			return ctxcall.GreenCtxCreate(g.ctx, &c.handle, description, g.device.handle, driver.CU_GREEN_CTX_DEFAULT_STREAM)
		})
	})
}

func (c *greenContext) createStream(stream *driver.CUstream, priority int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ctxcall.GreenCtxStreamCreate(c.ctx, stream, c.handle, driver.CU_STREAM_NON_BLOCKING, int32(priority))
}

func (c *greenContext) multiprocessors(into *driver.CUdevResource) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ctxcall.GreenCtxGetDevResource(c.ctx, c.handle, into, driver.CU_DEV_RESOURCE_TYPE_SM)
}

func (c *greenContext) Destroy() error { return ctxcall.GreenCtxDestroy(c.ctx, c.handle) }
