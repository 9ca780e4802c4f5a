package cuda_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/internal/testing/suite"
)

func TestBoxes(t *testing.T)    { boxCases.Simulated(t) }
func TestGPUBoxes(t *testing.T) { boxCases.Real(t) }

// A boxVolume is a volume, and what it must hold.
type boxVolume struct {
	cuda.Volume[uint16]
	name string
	want []uint16
}

// boxVolumes makes one of each kind, with numbers that no other has. The first two are Go slices.
func boxVolumes(e *suite.Env) (list []*boxVolume) {
	size := cuda.Dim3(7, 5, 3)
	add := func(name string, v cuda.Volume[uint16]) {
		x, y, z := v.Size().XYZ()
		want := make([]uint16, x*y*z)
		for i := range want {
			want[i] = uint16(1000*len(list) + i)
		}
		if len(list) >= 2 {
			require.NoError(e, cuda.CopyBox(v, cuda.ViewSlice(want, v.Size(), 0), cuda.Box{}), "filling %s", name)
		}
		list = append(list, &boxVolume{v, name, want})
	}
	array := func(s cuda.Shape) *cuda.Array[uint16] { return suite.Must(cuda.AllocArray[uint16](e.GPU, s))(e) }
	view := func(m cuda.Memory[uint16], pitch int) cuda.Volume[uint16] {
		return suite.Must(cuda.ViewPitched(m, size, pitch))(e)
	}
	for _, stride := range []int{7, 9} {
		data := make([]uint16, 14*stride+7)
		add(fmt.Sprint("a slice with rows of ", stride), cuda.ViewSlice(data, size, 2*stride))
		for row := range 15 {
			copy(data[row*stride:], list[len(list)-1].want[7*row:][:7])
		}
	}
	add("pitched", suite.Must(cuda.AllocPitched[uint16](e.GPU, cuda.Dim3(9, 4, 4)))(e))
	add("a view of a buffer", view(suite.Must(cuda.Alloc[uint16](e.GPU, 14*11+7))(e), 22))
	add("a view of pinned memory", view(suite.Must(cuda.AllocHost[uint16](e.GPU, 105))(e), 0))
	add("another view of pinned memory", view(suite.Must(cuda.AllocHost[uint16](e.GPU, 120))(e), 16))
	add("a view of managed memory", view(suite.Must(cuda.AllocManaged[uint16](e.GPU, 120))(e), 16))
	add("a 1-D array", array(cuda.Shape{Width: 9}))
	add("a 2-D array", array(cuda.Shape{Width: 6, Height: 7}))
	add("a 3-D array", array(cuda.Shape{Width: 5, Height: 4, Depth: 3}))
	add("1-D layers", array(cuda.Shape{Width: 5, Layers: 3}))
	add("other 1-D layers", array(cuda.Shape{Width: 6, Layers: 4}))
	add("pitched slices of one row", suite.Must(cuda.AllocPitched[uint16](e.GPU, cuda.Dim3(9, 1, 4)))(e))
	add("a level of 2-D layers", suite.Must(array(cuda.Shape{Width: 12, Height: 8, Layers: 3, Levels: 3}).Level(1))(e))
	return list
}

// anyBox picks a box that both have, and copies it between what they must hold.
func anyBox(random *rand.Rand, dst, src *boxVolume) (box cuda.Box) {
	var to, from, size [3]int
	to[0], to[1], to[2] = dst.Size().XYZ()
	from[0], from[1], from[2] = src.Size().XYZ()
	for axis := range size {
		size[axis] = 1 + random.IntN(min(to[axis], from[axis]))
		size[axis] = max(size[axis], min(2, to[axis], from[axis])) // so that every step is taken
		box.To[axis], box.From[axis] = random.IntN(to[axis]-size[axis]+1), random.IntN(from[axis]-size[axis]+1)
	}
	for z := range size[2] {
		for y := range size[1] {
			row := func(at, extent [3]int) int { return ((at[2]+z)*extent[1]+at[1]+y)*extent[0] + at[0] }
			copy(dst.want[row(box.To, to):][:size[0]], src.want[row(box.From, from):])
		}
	}
	box.Size = cuda.Dim3(size[0], size[1], size[2])
	return box
}

var boxCases = suite.Cases{
	"boxes between every two kinds of volume": func(e *suite.Env) {
		list, s, random := boxVolumes(e), e.Stream(), rand.New(rand.NewPCG(5, 6))
		between := suite.Must(cuda.AllocPitched[uint16](e.GPU, list[0].Size()))(e)
		for i, dst := range list {
			for j, src := range list {
				if i == j || i < 2 && j < 2 {
					continue
				}
				box, way := anyBox(random, dst, src), random.IntN(3)
				queue := func(s *cuda.Stream) error { return cuda.CopyBoxOn(s, dst.Volume, src.Volume, box) }
				what := fmt.Sprintf("%+v from %s to %s, way %d (0 blocking, 1 on a stream, 2 in a graph)", box, src.name, dst.name, way)
				switch {
				case way == 0:
					assert.NoError(e, cuda.CopyBox(dst.Volume, src.Volume, box), what)
				case way == 1 || min(i, j) < 2:
					assert.NoError(e, queue(s), what)
				default:
					graph, err := e.GPU.Capture(queue)
					assert.NoError(e, cmp.Or(err, s.Replay(graph), graph.Close()), what)
				}
				got, from := make([]uint16, len(dst.want)), dst.Volume
				if i < 2 {
					e.OK(cuda.CopyBox(between, from, cuda.Box{}))
					from = between
				}
				e.OK(cuda.CopyBox(cuda.ViewSlice(got, dst.Size(), 0), from, cuda.Box{}))
				if !assert.Equal(e, dst.want, got, what) {
					dst.want = got // so that each failure is its own
				}
			}
		}
	},
	"a copy of pinned memory does not wait, and keeps what it uses": func(e *suite.Env) {
		s, size, host := e.Stream(), cuda.Dim2(2, 2), suite.Must(cuda.AllocHost[float32](e.GPU, 8))(e)
		array, got := suite.Must(cuda.AllocArray[float32](e.GPU, cuda.Shape{Width: 2, Height: 2}))(e), make([]float32, 4)
		pitched, rows := suite.Must(cuda.AllocPitched[float32](e.GPU, size))(e), suite.Must(cuda.ViewPitched(host, size, 24))(e)
		copy(host.Data(), []float32{1, 2, 0, 0, 0, 0, 3, 4})
		// The first of each kind may load a kernel of the driver's, which waits for the device.
		e.OK(cmp.Or(cuda.CopyBox(array, rows, cuda.Box{}), cuda.CopyBox(pitched, array, cuda.Box{}), array.CopyFrom(got), pitched.Fill(0)))
		open := e.Gate(s)
		e.OK(e.Await(suite.Go(func() error {
			return cmp.Or(cuda.CopyBoxOn(s, array, rows, cuda.Box{}), cuda.CopyBoxOn(s, pitched, array, cuda.Box{}), host.Close(), array.Close())
		})))
		read := suite.Go(func() error { return pitched.CopyTo(got) })
		e.Pending(read)
		open()
		e.OK(e.Await(read))
		assert.Equal(e, []float32{1, 2, 3, 4}, got)
	},
	"boxes of one volume may interleave but not overlap": func(e *suite.Env) {
		p := suite.Must(cuda.AllocPitched[uint8](e.GPU, cuda.Dim2(4, 2)))(e)
		array := suite.Must(cuda.AllocArray[uint8](e.GPU, cuda.Shape{Width: 4, Height: 2}))(e)
		for _, v := range []cuda.Volume[uint8]{p, array} {
			data := []uint8{1, 2, 3, 4, 5, 6, 7, 8}
			whole := cuda.ViewSlice(data, v.Size(), 0)
			e.OK(cmp.Or(cuda.CopyBox(v, whole, cuda.Box{}), cuda.CopyBox(v, v, cuda.Box{To: [3]int{2}, Size: cuda.Dim2(2, 2)}), cuda.CopyBox(whole, v, cuda.Box{})))
			assert.Equal(e, []uint8{1, 2, 1, 2, 5, 6, 5, 6}, data, "%T", v)
			assert.ErrorContains(e, cuda.CopyBox(v, v, cuda.Box{To: [3]int{1}, Size: cuda.Dim2(2, 2)}), "overlap")
			assert.NoError(e, cuda.CopyBox(v, v, cuda.Box{From: [3]int{4}, Size: cuda.Dim2(0, 2)}), "an empty box")
		}
	},
	"rows are aligned, and whole elements apart": func(e *suite.Env) {
		p := suite.Must(cuda.AllocPitched[[3]float32](e.GPU, cuda.Dim3(129, 2, 2)))(e)
		assert.Equal(e, []int{3072, 0, 3*256 + 129}, []int{p.Pitch(), int(p.Ptr() % 512), p.Flat().Len()})
		twin, got := suite.Must(cuda.AllocPitched[[3]float32](e.GPU, p.Size()))(e), make([][3]float32, 129*4)
		e.OK(cmp.Or(p.FillOn(e.Stream(), [3]float32{1, 2, 3}), cuda.Copy(twin.Flat(), p.Flat()), twin.CopyTo(got)))
		assert.Equal(e, slices.Repeat([][3]float32{{1, 2, 3}}, len(got)), got)
		assert.Equal(e, got, suite.Must(twin.Download())(e))
		assert.ErrorIs(e, twin.Flat().Close(), cuda.ErrInvalid, "it is a view")
		assert.NotImplements(e, (*cuda.Memory[[3]float32])(nil), twin, "its padding would be taken for elements")
		empty := suite.Must(cuda.AllocPitched[byte](e.GPU, cuda.Dim2(0, 3)))(e)
		e.OK(cmp.Or(empty.CopyFrom(nil), empty.Fill(1), empty.Close()))
	},
	"mistakes": func(e *suite.Env) {
		size := cuda.Dim2(4, 2)
		p, closed := suite.Must(cuda.AllocPitched[uint32](e.GPU, size))(e), suite.Must(cuda.AllocPitched[uint32](e.GPU, size))(e)
		slice, words := cuda.ViewSlice(make([]uint32, 8), size, 0), e.Words(1, 2, 3, 4, 5, 6, 7, 8)
		for _, m := range []struct {
			err  error
			want string
		}{
			{errorOf(cuda.AllocPitched[byte](nil, size)), "nil"},
			{errorOf(cuda.AllocPitched[byte](e.GPU, cuda.Dim{})), "zero Dim"},
			{errorOf(cuda.AllocPitched[byte](e.GPU, cuda.Dim2(1, -1))), "negative"},
			{errorOf(cuda.AllocPitched[byte](e.GPU, cuda.Dim3(1, math.MaxInt32, math.MaxInt32))), "overflows"},
			{errorOf(cuda.AllocPitched[uint64](e.GPU, cuda.Dim1(math.MaxInt32))), "overflows"},
			{errorOf(cuda.AllocPitched[byte](e.GPU, cuda.Dim1(math.MaxInt32))), "cannot be padded"},
			{errorOf(cuda.AllocPitched[*byte](e.GPU, size)), "Go pointer"},
			{errorOf(cuda.ViewPitched[byte](nil, size, 0)), "nil"},
			{errorOf(cuda.ViewPitched(words, size, 20)), "needs 9 elements, and there are 8"},
			{errorOf(cuda.ViewPitched(words, size, 12)), "the pitch is 12"},
			{errorOf(cuda.ViewPitched(words, cuda.Dim2(1, 2), 6)), "whole elements"},
			{suite.Must(cuda.ViewPitched(words, size, 0))(e).Close(), "view"},
			{p.CopyFrom(make([]uint32, 9)), "the slice has 9 elements, and 4x2x1 has 8"},
			{new(cuda.Pitched[byte]).CopyTo(nil), "not made"},
			{(*cuda.Array[byte])(nil).CopyTo(nil), "nil"},
			{cuda.CopyBox(p, nil, cuda.Box{}), "nil"},
			{cuda.CopyBoxOn(nil, p, slice, cuda.Box{}), "nil"},
			{cuda.CopyBox(slice, slice, cuda.Box{}), "both volumes are Go slices"},
			{cuda.CopyBox(p, cuda.ViewSlice(make([]uint32, 7), size, 0), cuda.Box{}), "needs 8 elements, and there are 7"},
			{cuda.CopyBox(p, slice, cuda.Box{To: [3]int{1}}), "within the destination"},
			{cuda.CopyBox(p, slice, cuda.Box{From: [3]int{0, -1}, Size: cuda.Dim1(1)}), "within the source"},
			{cuda.CopyBox(p, slice, cuda.Box{From: [3]int{math.MaxInt}, Size: cuda.Dim1(math.MaxInt)}), "within the source"},
		} {
			assert.ErrorIs(e, m.err, cuda.ErrInvalid, m.want)
			assert.ErrorContains(e, m.err, m.want)
		}
		e.OK(closed.Close())
		assert.ErrorIs(e, cuda.CopyBox(p, closed, cuda.Box{}), cuda.ErrClosed)
		assert.ErrorIs(e, errorOf(e.GPU.Capture(func(s *cuda.Stream) error { return cuda.CopyBoxOn(s, p, slice, cuda.Box{}) })), errors.ErrUnsupported)
	},
}
