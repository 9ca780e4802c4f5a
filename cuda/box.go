package cuda

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
	"github.com/purecuda/purecuda/internal/native/ffi"
)

// Volume is elements of T in rows and slices: a *[Pitched], an *[Array], or a Go slice
// from [ViewSlice].
type Volume[T any] interface {
	// Size returns the width, the height and the depth, in elements.
	Size() Dim

	volume() volume
	holds(T)
}

// volume is what a copy or a texture needs to know of a Volume.
type volume struct {
	span               // of an array, only its resource and GPU; of a Go slice, nothing
	host  []byte       // of a Go slice
	array *arrayLevels // of an array
	size  Dim
	pitch int
	err   error // why it cannot be used
}

func volumeOf[T any](v Volume[T]) volume {
	if v == nil {
		return volume{err: errs.ErrNotMade}
	}
	return v.volume()
}

func (v *volume) isSlice() bool { return v.Res == nil }

// ViewSlice returns a Go slice as a Volume for [CopyBox], in rows that start pitch bytes
// apart, or with no padding if that is 0. The copy reports a slice that is too short.
func ViewSlice[T any](data []T, size Dim, pitch int) Volume[T] {
	return sliceVolume[T]{data, size, pitch}
}

type sliceVolume[T any] struct {
	data  []T
	size  Dim
	pitch int
}

func (s sliceVolume[T]) Size() Dim { return s.size }
func (sliceVolume[T]) holds(T)     {}

func (s sliceVolume[T]) volume() volume {
	v := volume{host: bytesOf(s.data), size: s.size}
	v.pitch, _, v.err = fitRows[T](s.size, s.pitch, len(v.host))
	return v
}

// A Box is the part that [CopyBox] copies, in elements. Its zero value is all of the
// source, to the destination's first corner.
type Box struct {
	_ struct{}

	From, To [3]int // x, y and z of its first corner, in the source and in the destination
	Size     Dim    // the zero Dim is the source's size
}

// CopyBox copies a rectangle or a box, and returns when that is complete. It must lie
// within both volumes, and not overlap itself. They are on one GPU, or on the host.
func CopyBox[T any](dst, src Volume[T], box Box) error {
	c, err := newBoxCopy(volumeOf(dst), volumeOf(src), box, sizeOf[T]())
	if err == nil {
		err = c.run()
	}
	return fail(c.gpu.tracker(), opCopyBox, err)
}

// CopyBoxOn queues a [CopyBox] on a stream. With a Go slice, or between two buffers from
// [AllocHost], it waits for the stream to be idle and returns when the copy is complete. A
// graph cannot capture a copy of a Go slice.
func CopyBoxOn[T any](s *Stream, dst, src Volume[T], box Box) error {
	c, err := newBoxCopy(volumeOf(dst), volumeOf(src), box, sizeOf[T]())
	if err = cmp.Or(s.resource().Check(), err); err == nil {
		err = c.queue(s)
	}
	return s.fail(opCopyBox, err)
}

const opCopyBox = "copy box"

// copyWhole copies between v and a slice that has exactly its elements.
func copyWhole[T any](v Volume[T], data []T, toVolume bool) error {
	whole := v.volume()
	size, n := whole.size, whole.size.x*whole.size.y*whole.size.z
	if whole.err == nil && len(data) != n {
		whole.err = errs.Invalid("the slice has %d elements, and %v has %d; copy a part with CopyBox", len(data), size, n)
	}
	switch {
	case whole.err != nil:
		return fail(whole.Res.Context(), "copy slice", whole.err)
	case toVolume:
		return CopyBox(v, ViewSlice(data, size, 0), Box{})
	}
	return CopyBox(ViewSlice(data, size, 0), v, Box{})
}

func downloadWhole[T any](v Volume[T]) ([]T, error) {
	whole := v.volume()
	if whole.err != nil {
		return nil, fail(whole.Res.Context(), "copy slice", whole.err)
	}
	data := make([]T, whole.size.x*whole.size.y*whole.size.z)
	if err := copyWhole(v, data, false); err != nil {
		return nil, err
	}
	return data, nil
}

// boxCopy is a copy that has been checked, and that gpu makes.
type boxCopy struct {
	gpu      *GPU
	to, from volume
	uses     []*track.Resource
	params   driver.CUDA_MEMCPY3D
}

func newBoxCopy(to, from volume, box Box, elemSize int) (*boxCopy, error) {
	c := &boxCopy{to: to, from: from}
	if err := cmp.Or(to.err, from.err); err != nil {
		return c, err
	}
	if !box.Size.set {
		box.Size = from.size
	}
	size := [3]int{box.Size.x, box.Size.y, box.Size.z}
	if err := cmp.Or(from.contains(box.From, size, "source"), to.contains(box.To, size, "destination")); err != nil {
		return c, err
	}
	for _, v := range []*volume{&to, &from} {
		if !v.isSlice() {
			if c.uses = append(c.uses, v.Res); c.gpu == nil || c.uses[0].Is(track.OnHost) {
				c.gpu = v.gpu
			}
		}
	}
	if c.gpu == nil {
		return c, errs.Invalid("both volumes are Go slices; use Go's copy")
	}
	d, s := to.corner(box.To, elemSize), from.corner(box.From, elemSize)
	c.params = driver.CUDA_MEMCPY3D{
		DstMemoryType: d.kind, DstHost: d.host, DstDevice: d.device, DstArray: d.array, DstXInBytes: d.x, DstY: d.y, DstZ: d.z, DstPitch: d.pitch, DstHeight: d.height,
		SrcMemoryType: s.kind, SrcHost: s.host, SrcDevice: s.device, SrcArray: s.array, SrcXInBytes: s.x, SrcY: s.y, SrcZ: s.z, SrcPitch: s.pitch, SrcHeight: s.height,
		WidthInBytes: uint64(size[0] * elemSize), Height: uint64(size[1]), Depth: uint64(size[2]),
	}
	if !c.isEmpty() && overlap(&d, &s, &c.params) {
		return c, errs.Invalid("the source and the destination overlap")
	}
	return c, nil
}

func (v *volume) contains(at, size [3]int, role string) error {
	for axis, extent := range [3]int{v.size.x, v.size.y, v.size.z} {
		if at[axis] < 0 || size[axis] < 0 || at[axis] > extent || size[axis] > extent-at[axis] {
			return errs.Invalid("a box of %v at %v does not lie within the %s, which is %v", Dim3(size[0], size[1], size[2]), at, role, v.size)
		}
	}
	return nil
}

// A corner is where a box starts, as the driver wants to hear of it.
type corner struct {
	kind                   driver.CUmemorytype
	host                   unsafe.Pointer
	device                 driver.CUdeviceptr
	array                  driver.CUarray
	x, y, z, pitch, height uint64
}

func (v *volume) corner(at [3]int, elemSize int) corner {
	c := corner{x: uint64(at[0] * elemSize), y: uint64(at[1]), z: uint64(at[2]), pitch: uint64(v.pitch), height: uint64(v.size.y)}
	switch {
	case v.array != nil:
		c.kind, c.array, c.height = driver.CU_MEMORYTYPE_ARRAY, v.array.levels[0], 0
	case v.isSlice():
		c.kind, c.host = driver.CU_MEMORYTYPE_HOST, unsafe.Pointer(unsafe.SliceData(v.host)) // the box lies within it
	case v.origin == pinned:
		c.kind, c.host = driver.CU_MEMORYTYPE_HOST, ffi.Pointer(uintptr(v.Ptr))
	default:
		c.kind, c.device = driver.CU_MEMORYTYPE_DEVICE, v.Ptr
	}
	return c
}

// row returns the address of a box's row, counting through its slices, which have so many.
func (c *corner) row(i, rows uint64) uint64 {
	return uint64(c.device) + uint64(uintptr(c.host)) + ((c.z+i/rows)*c.height+c.y+i%rows)*c.pitch + c.x
}

// overlap reports whether two boxes of a size, which is not empty, share a byte.
func overlap(a, b *corner, size *driver.CUDA_MEMCPY3D) bool {
	width, height := size.WidthInBytes, size.Height
	meet := func(x, y, length uint64) bool { return x < y+length && y < x+length }
	if a.array != 0 || b.array != 0 {
		return a.array == b.array && meet(a.x, b.x, width) && meet(a.y, b.y, height) && meet(a.z, b.z, size.Depth)
	}
	rows := height * size.Depth
	if a.row(rows-1, height)+width <= b.row(0, height) || b.row(rows-1, height)+width <= a.row(0, height) {
		return false
	}
	// The rows of each rise, so one walk through both finds any two that meet.
	for i, j := uint64(0), uint64(0); i < rows && j < rows; {
		switch x, y := a.row(i, height), b.row(j, height); {
		case meet(x, y, width):
			return true
		case x < y:
			i++
		default:
			j++
		}
	}
	return false
}

func (c *boxCopy) isEmpty() bool {
	return min(c.params.WidthInBytes, c.params.Height, c.params.Depth) == 0
}

// blocksInDriver reports whether the driver would make the copy on the caller's thread.
func (c *boxCopy) blocksInDriver() bool {
	return c.to.isSlice() || c.from.isSlice() || c.to.origin == pinned && c.from.origin == pinned
}

// checkOwner refuses device memory that is not g's.
func (c *boxCopy) checkOwner(g *GPU) error {
	for _, r := range c.uses {
		if r.Is(track.OnHost) {
			continue
		}
		if err := g.engine.Owns(r); err != nil {
			return fmt.Errorf("%w; a box stays on one device, and Copy moves a whole Pitched to another", err)
		}
	}
	return nil
}

func (c *boxCopy) run() error {
	if err := c.checkOwner(c.gpu); err != nil {
		return err
	}
	return c.gpu.engine.OnLane(c.uses, func(q *track.Queue) error {
		if !c.from.isSlice() {
			if err := track.CheckResults(c.from.Res); err != nil {
				return err
			}
		}
		if c.blocksInDriver() {
			return c.runAlone(q)
		}
		q.ExpectCopy(c.bytes())
		return q.Run(c.uses, c.cost(), c.start)
	})
}

func (c *boxCopy) queue(s *Stream) error {
	c.gpu = s.gpu
	if err := c.checkOwner(s.gpu); err != nil {
		return err
	}
	switch {
	case s.capture != nil && (c.to.isSlice() || c.from.isSlice()):
		return s.checkLive("a copy of a Go slice; use a ViewPitched of a HostBuffer")
	case s.capture != nil && (c.to.array != nil || c.from.array != nil):
		return s.submit(c.uses, c.cost(), func(stream driver.CUstream) error {
			if err := s.capture.keepOutOfBodies(s, "a copy of an Array"); err != nil {
				return err
			}
			return c.start(stream)
		})
	case s.capture != nil:
	case c.blocksInDriver():
		return s.block(c.uses, func() error {
			if c.to.isSlice() && s.queue.MayFail() {
				if err := s.wait(context.Background()); err != nil {
					return err
				}
			}
			return c.runAlone(s.queue)
		})
	default:
		s.queue.ExpectCopy(c.bytes())
	}
	return s.submit(c.uses, c.cost(), c.start)
}

// runAlone makes a copy that blocks in the driver, after waiting for the stream in Go.
func (c *boxCopy) runAlone(q *track.Queue) error {
	defer runtime.KeepAlive(c) // and with it a Go slice, until the copy is complete
	return holding(c.uses[0], func() error {
		return holding(c.uses[len(c.uses)-1], func() error { return c.gpu.staging.CopyPinned(q, c.start) })
	})
}

func (c *boxCopy) bytes() int { return int(c.params.WidthInBytes * c.params.Height * c.params.Depth) }

// goesByLayer reports whether each slice needs a copy of its own. The driver takes the
// layers of a 1-D array for rows, and so steps through the other volume by rows too.
func (c *boxCopy) goesByLayer() bool {
	layeredRows := func(v *volume) bool { return v.array != nil && v.array.shape.Dims() == 1 }
	other := &c.to
	if layeredRows(other) {
		other = &c.from
	}
	return c.params.Depth > 1 && layeredRows(&c.to) != layeredRows(&c.from) && (other.array != nil || other.size.y > 1)
}

// cost allows for a driver that copies slice by slice.
func (c *boxCopy) cost() track.Cost {
	if c.goesByLayer() {
		return track.OneSlot.Times(int(c.params.Depth))
	}
	const most = 256 // slots; a quarter of a stream
	return track.OneSlot.Times(int(min(c.params.Depth+1, most)))
}

func (c *boxCopy) start(stream driver.CUstream) error {
	if c.isEmpty() {
		return nil
	}
	if !c.goesByLayer() {
		return ctxcall.Memcpy3DAsync(c.gpu.ctx, &c.params, stream)
	}
	layer := c.params
	layer.Depth = 1
	for z := range c.params.Depth {
		layer.DstZ, layer.SrcZ = c.params.DstZ+z, c.params.SrcZ+z
		if err := ctxcall.Memcpy3DAsync(c.gpu.ctx, &layer, stream); err != nil {
			return err
		}
	}
	return nil
}
