package cuda

import (
	"reflect"

	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/arraylimit"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/kernarg"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
	"github.com/purecuda/purecuda/internal/ptx/texel"
)

// An Edge says what a [Texture] finds beyond its image, along one axis.
type Edge uint8

const (
	// EdgeClamp repeats the last element.
	EdgeClamp Edge = iota
	// EdgeBorder gives the Sampler's Border.
	EdgeBorder
	// EdgeWrap repeats the image. It needs Normalized coordinates.
	EdgeWrap
	// EdgeMirror repeats the image, reversed every other time. It needs them too.
	EdgeMirror
)

// A Sampler is how a [Texture] reads. Its zero value gives the element that a point falls
// in, where element i reaches from i to i+1, and the nearest one beyond the edges.
type Sampler struct {
	_ struct{}

	Linear       bool       // blend the elements around the point, whose centres are at i+0.5
	LinearLevels bool       // blend the two nearest levels of a mipmap
	Normalized   bool       // coordinates go from 0 to 1; a mipmap needs this
	Edge         [3]Edge    // along x, y and z
	Border       [4]float32 // a value for each channel
}

func (s *Sampler) texels() texel.Sampler {
	return texel.Sampler{
		Linear: s.Linear, LinearLevels: s.LinearLevels, Normalized: s.Normalized, Border: s.Border,
		Edge: [3]texel.Edge{texel.Edge(s.Edge[0]), texel.Edge(s.Edge[1]), texel.Edge(s.Edge[2])},
	}
}

// Texture reads an image through the texture hardware, and gives values of type R. Pass a
// *Texture to a launch where the kernel takes a cudaTextureObject_t, or a kernel.Texture[R].
//
// It keeps its image alive, and work that uses it uses that too. A kernel sees what
// earlier work wrote to the image, but not what it writes itself.
type Texture[R any] struct{ object imageObject }

// imageObject is a texture or a surface.
type imageObject struct {
	kernarg.Object // first, so that a launch finds it
	shape          Shape
}

// noObject stands for a nil Texture or Surface. Nothing writes to it.
var noObject imageObject

func formatOf[T any]() (texel.Format, error) {
	f, err := texel.FormatOf(reflect.TypeFor[T]())
	if err != nil {
		return f, errs.Tag(err, ErrInvalid)
	}
	return f, nil
}

// NewTexture returns a texture of an [Array], or of a 2-D [Pitched] in device memory, as in
// NewTexture[[4]float32](array, sampler).
//
// R has as many channels as T. They are float32, to which 8- and 16-bit integers are scaled
// so that the largest is 1. Or they are T's own integers, which cannot be blended.
func NewTexture[R, T any](src Volume[T], sampler Sampler) (*Texture[R], error) {
	v, t := volumeOf(src), new(Texture[R])
	err := v.err
	if err == nil && v.isSlice() {
		err = errs.Invalid("a texture cannot read a Go slice; copy it to an Array")
	}
	var stored, result texel.Format
	if err == nil {
		stored, err = formatOf[T]()
	}
	if err == nil {
		result, err = formatOf[R]()
	}
	if err == nil {
		err = v.gpu.open(func() error {
			return holding(v.Res, func() error { return t.object.makeTexture(&v, stored, result, sampler.texels()) })
		})
	}
	if err != nil {
		return nil, fail(v.Res.Context(), "create texture", err)
	}
	return t, nil
}

func (o *imageObject) makeTexture(v *volume, stored, result texel.Format, s texel.Sampler) error {
	dims := 2
	if v.array != nil {
		dims = v.array.shape.Dims()
	}
	var resource driver.CUDA_RESOURCE_DESC
	switch a := v.array; {
	case a == nil:
		if err := describePitched(&resource, v, stored); err != nil {
			return err
		}
		o.shape = Shape{Width: v.size.x, Height: v.size.y, Levels: 1}
	case a.mipmap != 0:
		resource.ResType, resource.Res.Mipmap().HMipmappedArray = driver.CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, a.mipmap
		o.shape = shapeOf(a.shape, len(a.levels))
	default:
		resource.ResType, resource.Res.Array().HArray = driver.CU_RESOURCE_TYPE_ARRAY, a.levels[0]
		o.shape = shapeOf(a.shape, 1)
	}
	if err := s.Fit(stored, result, dims, o.shape.Levels); err != nil {
		return errs.Tag(err, ErrInvalid)
	}
	ctx, sampling := v.gpu.ctx, describeSampler(&s)
	var handle driver.CUtexObject
	err := o.adopt(v, track.KindTexture,
		func() error { return ctxcall.TexObjectCreate(ctx, &handle, &resource, &sampling, nil) },
		func() error { return ctxcall.TexObjectDestroy(ctx, handle) })
	o.Handle = uint64(handle)
	return err
}

// adopt makes the driver's object over v, which the caller holds, and has it keep v alive.
func (o *imageObject) adopt(v *volume, kind track.Kind, create, destroy func() error) error {
	engine := v.gpu.engine
	if err := engine.Make(create); err != nil {
		return err
	}
	o.Res = engine.Adopt(new(track.Resource), track.Spec{Kind: kind, Memory: track.DeviceMemory, Free: track.FreeFunc(destroy)})
	err := o.Res.Keep(v.Res, track.AsData)
	if err != nil {
		o.Res.Close()
	}
	return err
}

func describePitched(resource *driver.CUDA_RESOURCE_DESC, v *volume, format texel.Format) error {
	switch {
	case v.size.z != 1 || v.span.size == 0:
		return errs.Invalid("a texture of pitched memory is 2-D and not empty, and this is %v; use an Array", v.size)
	case v.origin == pinned:
		return errs.Invalid("a texture cannot read pinned host memory; copy it to an Array")
	}
	resource.ResType = driver.CU_RESOURCE_TYPE_PITCH2D
	*resource.Res.Pitch2D() = driver.CUDA_RESOURCE_DESC_res_pitch2D{
		DevPtr: v.Ptr, Format: arraylimit.Format(format), NumChannels: uint32(format.Channels),
		Width: uint64(v.size.x), Height: uint64(v.size.y), PitchInBytes: uint64(v.pitch),
	}
	device := &v.gpu.device
	return checkLimits(v.gpu, func() error {
		addressUnit, err := device.attribute(driver.CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)
		if err != nil {
			return err
		}
		pitchUnit, err := device.attribute(driver.CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)
		if err != nil {
			return err
		}
		if uint64(v.Ptr)%uint64(max(addressUnit, 1)) != 0 || v.pitch%max(pitchUnit, 1) != 0 {
			return errs.Invalid("the address %#x and the pitch %d must be multiples of %d and %d bytes; use AllocPitched", uint64(v.Ptr), v.pitch, addressUnit, pitchUnit)
		}
		return arraylimit.CheckPitched(v.size.x, v.size.y, v.pitch, device.attribute)
	})
}

func describeSampler(s *texel.Sampler) driver.CUDA_TEXTURE_DESC {
	d := driver.CUDA_TEXTURE_DESC{BorderColor: s.Border, MaxMipmapLevelClamp: s.MaxLevel}
	for axis, edge := range s.Edge {
		d.AddressMode[axis] = [...]driver.CUaddress_mode{
			texel.Clamp: driver.CU_TR_ADDRESS_MODE_CLAMP, texel.Border: driver.CU_TR_ADDRESS_MODE_BORDER,
			texel.Wrap: driver.CU_TR_ADDRESS_MODE_WRAP, texel.Mirror: driver.CU_TR_ADDRESS_MODE_MIRROR,
		}[edge]
	}
	if s.Linear {
		d.FilterMode = driver.CU_TR_FILTER_MODE_LINEAR
	}
	if s.LinearLevels { // or the hardware would blend only midway between two levels
		d.MipmapFilterMode, d.Flags = driver.CU_TR_FILTER_MODE_LINEAR, driver.CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
	}
	if s.Normalized {
		d.Flags |= driver.CU_TRSF_NORMALIZED_COORDINATES
	}
	if !s.AsFloat {
		d.Flags |= driver.CU_TRSF_READ_AS_INTEGER
	}
	return d
}

func (t *Texture[R]) inner() *imageObject {
	if t == nil {
		return &noObject
	}
	return &t.object
}

func (t *Texture[R]) resource() *track.Resource { return t.inner().Res }

// Shape returns that of the image.
func (t *Texture[R]) Shape() Shape { return t.inner().shape }

// Handle returns the driver's object, to put in a struct or in device memory. Work that
// gets only this does not keep the texture alive; see [Stream.Keep].
func (t *Texture[R]) Handle() driver.CUtexObject { return driver.CUtexObject(t.inner().Handle) }

// Close releases the texture once queued work and graphs no longer use it. It never waits,
// and returns nil.
func (t *Texture[R]) Close() error {
	t.resource().Close()
	return nil
}
