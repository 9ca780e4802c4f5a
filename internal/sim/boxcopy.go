package sim

import (
	"cmp"

	"github.com/purecuda/purecuda/driver"
)

// A boxEnd is one half of a CUDA_MEMCPY3D, with integers in place of its pointers.
type boxEnd struct {
	x, y, z, level uint64 // x is in bytes
	kind           driver.CUmemorytype
	_              uint32
	host, device   uint64
	array, context uint64 // only a copy between peers has a context
	pitch, height  uint64
}

// memcpy3D has the layout of CUDA_MEMCPY3D. Every other copy of a box is turned into one.
type memcpy3D struct {
	src, dst             boxEnd
	width, height, depth uint64 // the width is in bytes
}

type memcpy3DPeer memcpy3D

// memcpy2D has the layout of CUDA_MEMCPY2D.
type memcpy2D struct {
	src, dst      rectangleEnd
	width, height uint64
}

type rectangleEnd struct {
	x, y                       uint64
	kind                       driver.CUmemorytype
	_                          uint32
	host, device, array, pitch uint64
}

func (p memcpy3D) box(*call) (memcpy3D, error) {
	if p.src.context|p.dst.context != 0 {
		return p, failf(invalidValue, "a reserved member is not NULL")
	}
	return p, nil
}

func (p memcpy3DPeer) box(c *call) (memcpy3D, error) {
	for _, e := range []boxEnd{p.src, p.dst} {
		if e.kind == driver.CU_MEMORYTYPE_DEVICE {
			if _, err := c.findContext(e.context); err != nil {
				return memcpy3D{}, err
			}
		}
	}
	return memcpy3D(p), nil
}

func (p memcpy2D) box(*call) (memcpy3D, error) {
	end := func(e rectangleEnd) boxEnd {
		return boxEnd{x: e.x, y: e.y, kind: e.kind, host: e.host, device: e.device, array: e.array, pitch: e.pitch}
	}
	return memcpy3D{end(p.src), end(p.dst), p.width, p.height, 1}, nil
}

// copyModel is the model of a copy with so many arguments, and a stream after them if it is async.
func copyModel(arity int, async bool, read func(*call) (memcpy3D, error)) model {
	return bindWide(arity+int(truth(async)), func(c *call) error {
		p, err := read(c)
		if err != nil {
			return err
		}
		var stream uint64
		if async {
			stream = arg[uint64](c, arity)
		}
		return c.copyBox(p, stream, async)
	}).with(currentContext)
}

func boxCopyModel[P interface {
	box(*call) (memcpy3D, error)
}](async bool) model {
	return copyModel(1, async, func(c *call) (memcpy3D, error) {
		p := arg[in[P]](c, 0)
		if c.err != nil {
			return memcpy3D{}, c.err
		}
		return p.get().box(c)
	})
}

const hostEnd, deviceEnd = driver.CU_MEMORYTYPE_HOST, driver.CU_MEMORYTYPE_DEVICE

func inArray(handle, offset uint64) boxEnd {
	return boxEnd{kind: driver.CU_MEMORYTYPE_ARRAY, array: handle, x: offset}
}

// toArrayModel and fromArrayModel are the copies of a part of a 1-D array.
func toArrayModel(from driver.CUmemorytype, async bool) model {
	return copyModel(4, async, func(c *call) (memcpy3D, error) {
		src := boxEnd{kind: from, host: arg[uint64](c, 2), device: arg[uint64](c, 2)}
		return memcpy3D{src, inArray(arg[uint64](c, 0), arg[uint64](c, 1)), arg[uint64](c, 3), 1, 1}, nil
	})
}

func fromArrayModel(to driver.CUmemorytype, async bool) model {
	return copyModel(4, async, func(c *call) (memcpy3D, error) {
		dst := boxEnd{kind: to, host: arg[uint64](c, 0), device: arg[uint64](c, 0)}
		return memcpy3D{inArray(arg[uint64](c, 1), arg[uint64](c, 2)), dst, arg[uint64](c, 3), 1, 1}, nil
	})
}

func (c *call) memcpyAtoA(dst, dstOffset, src, srcOffset, n uint64) error {
	return c.copyBox(memcpy3D{inArray(src, srcOffset), inArray(dst, dstOffset), n, 1, 1}, 0, false)
}

// strided is the memory from a box's first byte to its last, and the steps through it.
type strided struct {
	span
	pitch, slicePitch uint64
	oneDimensional    bool // it is in an array that has no height
}

func (c *call) copyBox(p memcpy3D, handle uint64, async bool) error {
	s, err := c.findStream(handle)
	if err != nil || p.width == 0 || p.height == 0 || p.depth == 0 {
		return err
	}
	dst, err := c.locateBox(&p, p.dst, "destination")
	if err != nil {
		return err
	}
	src, err := c.locateBox(&p, p.src, "source")
	if err != nil {
		return err
	}
	if dst.oneDimensional || src.oneDimensional { // the driver takes their layers for rows
		dst.slicePitch, src.slicePitch = dst.pitch, src.pitch
	}
	return c.copySpans(s, dst.span, src.span, handle, async, func(to, from []byte) {
		for z := range p.depth {
			for y := range p.height {
				move(to[z*dst.slicePitch+y*dst.pitch:][:p.width], from[z*src.slicePitch+y*src.pitch:][:p.width])
			}
		}
	})
}

// locateBox checks one end of a copy.
func (c *call) locateBox(p *memcpy3D, e boxEnd, role string) (s strided, err error) {
	const most = 1 << 31 // keeps the products below from overflowing
	if e.level != 0 || max(e.x, p.width) > maxAllocation || max(e.y, e.z, e.height, p.height, p.depth) >= most {
		return s, failf(invalidValue, "the %s has a level of detail, or an offset or a size that fits no memory", role)
	}
	addr, find := e.device, side((*call).deviceSpan)
	switch e.kind {
	case driver.CU_MEMORYTYPE_DEVICE:
	case driver.CU_MEMORYTYPE_UNIFIED:
		find = (*call).anySpan
	case driver.CU_MEMORYTYPE_HOST:
		addr, find = e.host, (*call).hostSpan
	case driver.CU_MEMORYTYPE_ARRAY:
		a, err := c.arrays.find(c, e.array)
		if err != nil {
			return s, err
		}
		extent, size := a.shape.Extent(), uint64(a.format.Size())
		addr, e.pitch, e.height = a.memory.addr, uint64(a.pitch), uint64(extent[1])
		s.oneDimensional = a.shape.Dims() == 1
		if e.x%size != 0 || p.width%size != 0 || e.x+p.width > e.pitch || e.y+p.height > e.height || e.z+p.depth > uint64(extent[2]) {
			return s, failf(invalidValue, "%d bytes by %d by %d at byte %d, %d, %d are not whole texels within the %s, an array of %v of %v",
				p.width, p.height, p.depth, e.x, e.y, e.z, role, a.shape, a.format)
		}
	default:
		return s, failf(invalidValue, "the %s's memory type, %d, is not valid", role, e.kind)
	}
	// What no step is taken along may be left out.
	if e.z+p.depth == 1 {
		if e.height = cmp.Or(e.height, e.y+p.height); e.y+p.height == 1 {
			e.pitch = cmp.Or(e.pitch, e.x+p.width)
		}
	}
	switch limit := uint64(c.ctx.dev.attributes[driver.CU_DEVICE_ATTRIBUTE_MAX_PITCH]); {
	case e.pitch < e.x+p.width || e.pitch > limit:
		return s, failf(invalidValue, "the %s's pitch is %d, not from %d to %d", role, e.pitch, e.x+p.width, limit)
	case e.height < e.y+p.height:
		return s, failf(invalidValue, "the %s's height is %d, and the copy needs %d", role, e.height, e.y+p.height)
	case addr == 0:
		return s, failf(invalidValue, "the %s is NULL", role)
	}
	s.pitch, s.slicePitch = e.pitch, e.pitch*e.height
	if e.z+p.depth > maxAllocation/s.slicePitch {
		return s, failf(invalidValue, "the %s fits no memory", role)
	}
	s.span, err = find(c, addr+e.z*s.slicePitch+e.y*s.pitch+e.x, (p.depth-1)*s.slicePitch+(p.height-1)*s.pitch+p.width)
	return s, err
}
