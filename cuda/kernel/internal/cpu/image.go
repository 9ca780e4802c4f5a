package cpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/ptx/texel"
)

// A Texture reads Go slices.
type Texture struct {
	texture texel.Texture
	result  texel.Format
}

func invalid(op string, err error) error {
	if err == nil {
		return nil
	}
	return &cuda.Error{Op: op, Err: errs.Tag(err, cuda.ErrInvalid)}
}

// CheckPitched refuses a size that does not have exactly n elements.
func CheckPitched(n int, size cuda.Dim) error {
	// In floating point the product cannot overflow, and is exact if it can be a length.
	if x, y, z := size.XYZ(); min(x, y, z) < 0 || float64(x)*float64(y)*float64(z) != float64(n) {
		return invalid("view pitched slice", fmt.Errorf("the slice has %d elements, and the size is %v", n, size))
	}
	return nil
}

// CheckSurface refuses data that is not the one level of an array of that shape.
func CheckSurface[T any](shape cuda.Shape, data []T) error {
	_, err := imagesOf(shape, [][]T{data})
	return invalid("create surface", err)
}

func imagesOf[T any](s cuda.Shape, levels [][]T) (images []texel.Image, err error) {
	shape := texel.Shape{Width: s.Width, Height: s.Height, Depth: s.Depth, Layers: s.Layers}
	format, err := texel.FormatOf(reflect.TypeFor[T]())
	if err = cmp.Or(err, shape.Check(s.Levels)); err != nil {
		return nil, err
	}
	if len(levels) != max(s.Levels, 1) {
		return nil, fmt.Errorf("the shape has %d levels, and %d were given", max(s.Levels, 1), len(levels))
	}
	for i, data := range levels {
		level := shape.Level(i)
		if len(data) != level.Texels() {
			return nil, fmt.Errorf("level %d is %v, which is %d elements, and its slice has %d", i, level, level.Texels(), len(data))
		}
		// A T is the numbers of its format, and nothing else.
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), len(data)*format.Size())
		images = append(images, texel.Image{Format: format, Shape: level, Pitch: level.Width * format.Size(), Data: bytes})
	}
	return images, nil
}

// NewTexture returns a texture that gives values of type R.
func NewTexture[R, T any](shape cuda.Shape, s cuda.Sampler, levels [][]T) (*Texture, error) {
	sampler := texel.Sampler{Linear: s.Linear, LinearLevels: s.LinearLevels, Normalized: s.Normalized, Border: s.Border}
	for axis, edge := range s.Edge {
		sampler.Edge[axis] = texel.Edge(edge)
	}
	images, err := imagesOf(shape, levels)
	result, resultErr := texel.FormatOf(reflect.TypeFor[R]())
	if err = cmp.Or(err, resultErr); err == nil {
		err = sampler.Fit(images[0].Format, result, images[0].Shape.Dims(), len(images))
	}
	return &Texture{texel.Texture{Sampler: sampler, Levels: images}, result}, invalid("create texture", err)
}

// Sample reads a texture that was made for the same R.
func Sample[R any](t *Texture, at [3]float32, layer int, level float32) (r R) {
	// An R is the numbers of t.result, and nothing else.
	bytes, value := unsafe.Slice((*byte)(unsafe.Pointer(&r)), t.result.Size()), t.texture.Sample(at, layer, level)
	for c, bits := range value[:t.result.Channels] {
		var word [4]byte
		binary.LittleEndian.PutUint32(word[:], bits)
		copy(bytes[c*t.result.Bytes:], word[:t.result.Bytes])
	}
	return r
}
