package texel

import (
	"errors"
	"fmt"
	"math"
)

// Edge says what lies beyond an image, along one axis.
type Edge uint8

// The edges, numbered as package cuda's.
const (
	Clamp Edge = iota
	Border
	Wrap
	Mirror
)

// A Sampler is how a texture reads its image.
type Sampler struct {
	Linear, LinearLevels bool
	Normalized           bool // coordinates go from 0 to 1
	AsFloat              bool // the results are float32, whatever the format
	Edge                 [3]Edge
	Border               [4]float32

	Bias, MinLevel, MaxLevel float32
}

// Fit sets what follows from reading so many levels of one format as another, and refuses
// what the hardware cannot do, or would silently do otherwise.
func (s *Sampler) Fit(stored, result Format, dims, levels int) error {
	asFloat := Format{Float, 4, stored.Channels}
	s.AsFloat, s.MaxLevel = result == asFloat, float32(levels-1)
	switch {
	case s.AsFloat && stored.CanBeFloat(), result == stored && stored.Kind != Float:
	case stored.Kind == Float:
		return fmt.Errorf("%v cannot be read as %v; read it as %v", stored, result, asFloat)
	case stored.CanBeFloat():
		return fmt.Errorf("%v cannot be read as %v; read it as itself, or as %v", stored, result, asFloat)
	default:
		return fmt.Errorf("%v cannot be read as %v; read it as itself", stored, result)
	}
	for _, e := range s.Edge {
		if e > Mirror {
			return fmt.Errorf("%d is not an Edge", e)
		}
		if e >= Wrap && !s.Normalized {
			return errors.New("only coordinates from 0 to 1 can wrap or mirror; set Normalized")
		}
	}
	clear(s.Edge[dims:]) // an axis that the image lacks would show; see blend
	switch {
	case levels > 1 && !s.Normalized:
		return errors.New("an image with levels is sampled with coordinates from 0 to 1; set Normalized")
	case !s.AsFloat && (s.Linear || s.LinearLevels):
		return fmt.Errorf("%v cannot be interpolated; read float32, or clear Linear and LinearLevels", result)
	case !s.AsFloat && s.Border != [4]float32{}:
		return fmt.Errorf("the border of a texture that gives %v is zero; read float32, or clear Border", result)
	}
	return nil
}

// A Texture is an image, or the levels of a mipmap, and the way that it is read.
type Texture struct {
	Sampler
	Levels []Image

	Flat       bool // it is plain memory, which is only fetched by index
	Gatherable bool
}

// A Value is the bits of four channels: float32, or integers extended to 32 bits.
// Those that the format lacks are 0.
type Value [4]uint32

// weightOne is the weight 1. The hardware keeps 8 bits of a weight's fraction.
const weightOne = 256

// Sample reads at a point, in a layer that exists, and at a level of detail. The formulas
// are those of the CUDA programming guide's appendix on texture fetching.
func (t *Texture) Sample(at [3]float32, layer int, level float32) Value {
	if level += t.Bias; level != level {
		level = 0
	}
	level = max(0, min(max(level, t.MinLevel), t.MaxLevel, float32(len(t.Levels)-1)))
	fine, weight := int(level+0.5), 0
	if t.LinearLevels {
		fine, weight = split(float64(level))
	}
	m := &t.Levels[fine]
	if !t.Linear && weight == 0 {
		var index [3]int
		for axis := range m.Shape.Dims() {
			index[axis], _ = t.locate(m, axis, at[axis], false)
		}
		return t.texel(m, index, layer)
	}
	var sum [4]float64
	t.blend(&sum, m, at, layer, weightOne-weight)
	if weight != 0 {
		t.blend(&sum, &t.Levels[fine+1], at, layer, weight)
	}
	var v Value
	for c := range v {
		v[c] = math.Float32bits(float32(sum[c]))
	}
	return v
}

// Fetch reads texel i of a flat texture, which is 0 beyond its ends.
func (t *Texture) Fetch(i int) Value {
	if m := &t.Levels[0]; i >= 0 && i < m.Shape.Width {
		return t.texel(m, [3]int{i}, 0)
	}
	return Value{}
}

// Gather returns one channel of the four texels that linear filtering would blend: the
// two of the second row, and then those of the first, backwards.
func (t *Texture) Gather(at [3]float32, channel int) (v Value) {
	m := &t.Levels[0]
	x, _ := t.locate(m, 0, at[0], true)
	y, _ := t.locate(m, 1, at[1], true)
	for i, index := range [...][3]int{{x, y + 1}, {x + 1, y + 1}, {x + 1, y}, {x, y}} {
		v[i] = t.texel(m, index, 0)[channel]
	}
	return v
}

// blend adds to sum the texels around a point, which together have the weight share.
func (t *Texture) blend(sum *[4]float64, m *Image, at [3]float32, layer, share int) {
	var first, weights [3]int
	dims := m.Shape.Dims()
	// The hardware reads a 1-D image as one row, along its upper edge: half way to a border.
	halfBorder := dims == 1 && m.Shape.Layers == 0 && t.Linear && t.Edge[1] == Border
	for axis := range dims {
		first[axis], weights[axis] = t.locate(m, axis, at[axis], t.Linear)
	}
	for corner := range 1 << dims {
		index, weight := first, float64(share)/weightOne
		for axis := range dims {
			w := weightOne - weights[axis]
			if corner>>axis&1 != 0 {
				index[axis], w = index[axis]+1, weights[axis]
			}
			weight *= float64(w) / weightOne
		}
		if weight != 0 {
			for c, bits := range t.texel(m, index, layer) {
				v := math.Float32frombits(bits)
				if halfBorder && c < m.Format.Channels {
					v = (v + t.Border[c]) / 2
				}
				sum[c] += float64(weight * float64(v)) // unfused, so the same everywhere
			}
		}
	}
}

// split rounds x to the hardware's fixed point, and returns its whole part and its fraction.
func split(x float64) (whole, weight int) {
	fixed := int64(math.Floor(x*weightOne + 0.5))
	return int(fixed >> 8), int(fixed & (weightOne - 1))
}

// locate returns the texel that a coordinate falls in or, if linear, the last whose centre
// is not past it, with the weight of the next. The texel may lie beyond an edge.
func (t *Texture) locate(m *Image, axis int, coordinate float32, linear bool) (index, weight int) {
	x, n := float64(coordinate), float64(m.Shape.Extent()[axis])
	if t.Normalized {
		x *= n
	}
	if t.edge(axis) >= Wrap {
		x = math.Mod(x, 2*n)
	} else {
		x = min(max(x, -1), n+1)
	}
	if x != x {
		x = 0
	}
	if linear {
		return split(x - 0.5)
	}
	return int(math.Floor(x)), 0
}

// edge is the one in force: only normalized coordinates wrap or mirror.
func (t *Texture) edge(axis int) Edge {
	if e := t.Edge[axis]; e < Wrap || t.Normalized {
		return e
	}
	return Clamp
}

// texel reads the texel at an index, or what stands for it beyond an edge.
func (t *Texture) texel(m *Image, index [3]int, layer int) (v Value) {
	extent, f := m.Shape.Extent(), m.Format
	for axis := range m.Shape.Dims() {
		i, n := index[axis], extent[axis]
		if i >= 0 && i < n {
			continue
		}
		switch cycle := (i%(2*n) + 2*n) % (2 * n); t.edge(axis) {
		case Clamp:
			index[axis] = min(max(i, 0), n-1)
		case Wrap:
			index[axis] = cycle % n
		case Mirror:
			index[axis] = min(cycle, 2*n-1-cycle)
		case Border:
			for c := range f.Channels {
				v[c] = math.Float32bits(t.Border[c])
			}
			return v
		}
	}
	b := m.Row(index[1], index[2]+layer)[index[0]*f.Size():]
	for c := range f.Channels {
		if v[c] = f.bits(b, c); t.AsFloat {
			v[c] = math.Float32bits(f.float(v[c]))
		}
	}
	return v
}
